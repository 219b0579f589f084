package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
)

const (
	// maxSkew allows for a slow answer, and is still within what new certificates are backdated by.
	maxSkew = time.Minute
	// steadyAfter is how long a restarted unit must have run to count as recovered.
	steadyAfter = 10 * time.Second
	crashLoop   = 3

	fixClock = "set the clock, and keep it so with `timedatectl set-ntp true`"
)

// Health is how a machine that has joined is doing.
type Health struct {
	Now   time.Time
	Units []Unit
	// Report is the running agent's, unless ReportError says why there is none.
	Report       api.Report
	ReportError  error
	Servers      []Server
	Certificates []Certificate
}

// Unit is one of ours that is meant to run.
type Unit struct {
	Name           string
	Active, Exited bool
	Restarts       int
	Uptime         time.Duration
	LastWords      string
}

// Failing reports whether the unit has exited, or is only between two exits.
func (u Unit) Failing() bool {
	return u.Exited || u.Active && u.Restarts >= crashLoop && u.Uptime < steadyAfter
}

// Server is another machine's control service.
type Server struct {
	Name string
	// Error says why it does not answer.
	Error error
	// Ahead is how far its clock is ahead of this machine's.
	Ahead time.Duration
}

// Certificate is a file's validity.
type Certificate struct {
	Path                string
	NotBefore, NotAfter time.Time
}

// Diagnose returns what ails a machine, causes before their effects.
func Diagnose(h Health) (p Problems) {
	p.servers(h.Servers)
	var expired, early []string
	for _, c := range h.Certificates {
		if h.Now.After(c.NotAfter) {
			expired = append(expired, c.Path+" expired at "+c.NotAfter.UTC().Format(time.RFC3339))
		} else if h.Now.Before(c.NotBefore) {
			early = append(early, c.Path+" is valid only from "+c.NotBefore.UTC().Format(time.RFC3339))
		}
	}
	now := h.Now.UTC().Format(time.RFC3339)
	if len(early) > 0 {
		p.add("this machine's clock, at "+now+", is behind", strings.Join(early, "\n"), fixClock)
	}
	if len(expired) > 0 {
		p.add("certificates have expired", strings.Join(expired, "\n"),
			"if it is not "+now+", set the clock; the agent renews them once it runs and reaches a server")
	}
	agentRuns := false
	for _, u := range h.Units {
		switch {
		case u.Failing():
			p.add(u.Name+" keeps exiting", u.LastWords, "mend what it says; `journalctl -u "+u.Name+"` has more")
		case !u.Active:
			p.add(u.Name+" is not running", "it was stopped, or has not been started", "run `systemctl start "+u.Name+"`")
		case u.Name == "nodeagent.service":
			agentRuns = true
		}
	}
	switch {
	case !agentRuns: // its last report is stale
	case h.ReportError != nil:
		p.add("the agent runs, but does not report", h.ReportError.Error(), "run `systemctl restart nodeagent`")
	case !h.Report.Ready:
		p.add("this machine is not ready", h.Report.Story(), "mend the first cause named; the agent goes on by itself")
	}
	return p
}

// servers lets a machine be well while one answers. The others' trouble is their own.
func (p *Problems) servers(servers []Server) {
	var silent []string
	for _, s := range servers {
		if s.Error != nil {
			silent = append(silent, s.Name+": "+s.Error.Error())
		}
	}
	answering := slices.DeleteFunc(slices.Clone(servers), func(s Server) bool { return s.Error != nil })
	switch {
	case len(servers) == 0:
	case len(answering) == 0:
		p.add("no server answers", strings.Join(silent, "\n"),
			fmt.Sprintf("run `nodeagent doctor` there, and let this machine reach their TCP port %d", api.ControlPort))
	case !slices.ContainsFunc(answering, func(s Server) bool { return s.Ahead.Abs() <= maxSkew }):
		p.add("this machine's clock is wrong", fmt.Sprintf("it differs from that of %s by %s", answering[0].Name, answering[0].Ahead.Abs().Round(time.Second)), fixClock)
	}
}
