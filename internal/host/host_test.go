package host_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func program(name string) host.Plan {
	return host.Plan{
		Links: []host.Link{{Path: "/bin/" + name, Target: "/cache/1/" + name}},
		Files: []host.File{{Path: "/etc/" + name + "/config", Mode: 0o644, Data: "one"}},
		Unit:  host.Unit{Name: name + ".service", Text: "[Service]\n"},
	}
}

// running returns a machine on which programs a and b run.
func running(t *testing.T) (m *machine, a, b host.Plan) {
	m, a, b = newMachine(t), program("a"), program("b")
	m.apply("enable a, start a, enable b, start b", a, b)
	return m, a, b
}

func download(t *testing.T, promised, served string) artifact.Item {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, served) }))
	t.Cleanup(server.Close)
	return artifact.Item{Name: "a", Artifact: spec.Artifact{URL: server.URL, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(promised)))}}
}

func TestASecondApplyChangesNothing(t *testing.T) {
	m, plan := newMachine(t), program("a")
	m.write("/proc/sys/net/forward", "0\n", 0o644)
	plan.Sysctls = []host.Sysctl{{Name: "net/forward", Value: "1"}}
	plan.Artifacts = []artifact.Item{download(t, "binary", "binary")}
	plan.Certificates = []host.Certificate{m.certificate()}
	plan.Files = append(plan.Files, host.File{Path: "/etc/a/secret", Mode: 0o600, Data: "hush"})
	m.apply("enable a, start a", plan)
	for _, file := range append(plan.Files,
		host.File{Path: "/proc/sys/net/forward", Mode: 0o644, Data: "1"},
		host.File{Path: "/cache/" + plan.Artifacts[0].Artifact.SHA256 + "/a", Mode: 0o755, Data: "binary"},
		host.File{Path: "/etc/systemd/system/a.service", Mode: 0o644, Data: plan.Unit.Text},
	) {
		m.wantFile(file)
	}
	// The kernel adds a newline.
	m.write("/proc/sys/net/forward", "1\n", 0o644)
	m.settled(plan)
}

func TestOnlyItsOwnFilesRestartAUnit(t *testing.T) {
	const restart, config = "reread, restart a", "/etc/a/config"
	tests := []struct {
		name   string
		change func(m *machine, a *host.Plan)
		want   string
	}{
		{"a file changes", func(_ *machine, a *host.Plan) { a.Files[0].Data = "two" }, restart},
		{"a file is added", func(_ *machine, a *host.Plan) { a.Files = append(a.Files, host.File{Path: "/etc/a/more", Mode: 0o644}) }, restart},
		{"a file becomes secret", func(_ *machine, a *host.Plan) { a.Files[0].Data, a.Files[0].Mode = "hush", 0o600 }, restart},
		{"the unit changes", func(_ *machine, a *host.Plan) { a.Unit.Text += "Nice=1\n" }, restart},
		{"somebody edited a file", func(m *machine, _ *host.Plan) { m.write(config, "mine", 0o666) }, restart},
		{"somebody deleted a file", func(m *machine, _ *host.Plan) { must(m.t, os.Remove(m.path(config))) }, restart},
		{"somebody changed a mode", func(m *machine, _ *host.Plan) { m.write(config, "one", 0o666) }, ""},
		{"a link changes", func(_ *machine, a *host.Plan) { a.Links[0].Target = "/cache/2/a" }, ""},
		{"somebody disabled it", func(m *machine, _ *host.Plan) { must(m.t, os.Remove(m.path(host.WantsDir+"/a.service"))) }, "enable a"},
		{"somebody stopped it", func(m *machine, _ *host.Plan) { m.active["a.service"] = false }, "start a"},
		{"the unit changes while it is stopped", func(m *machine, a *host.Plan) { m.active["a.service"], a.Unit.Text = false, "[Unit]\n" }, "reread, start a"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, a, b := running(t)
			tt.change(m, &a)
			m.apply(tt.want, a, b)
			for _, file := range a.Files {
				m.wantFile(file)
			}
			if target, err := os.Readlink(m.path("/bin/a")); target != a.Links[0].Target {
				t.Errorf("the link leads to %q, %v", target, err)
			}
			m.settled(a, b)
		})
	}
}

func TestARestartOutlivesTheAgent(t *testing.T) {
	for _, tt := range []struct{ name, refuse, want string }{
		{"killed between write and restart", "", "reread, restart a"},
		{"killed while systemd reads its units", "reread", "reread, restart a"},
		{"killed before the restart is queued", "restart", "reread, reread, restart a"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m, a, b := running(t)
			a.Files[0].Data = "two"
			must(t, m.agent().Prepare(t.Context(), a))
			m.wantFile(a.Files[0])
			if m.refuse = tt.refuse; tt.refuse != "" && m.agent().Start(t.Context(), a) == nil {
				t.Error("the failure was not reported")
			}
			m.refuse = ""
			m.apply(tt.want, b, a)
			m.settled(a, b)
		})
	}
}

func TestAFileIsNotWrittenUnlessItsRestartIsRemembered(t *testing.T) {
	m, a, _ := running(t)
	old := a.Files[0]
	a.Files[0].Data = "two"
	must(t, os.RemoveAll(m.path("/run")))
	m.write("/run", "in the way", 0o644)
	if m.agent().Prepare(t.Context(), a) == nil {
		t.Error("the failure was not reported")
	}
	m.wantFile(old)
}

func TestARebootStandsInForARestart(t *testing.T) {
	m, a, _ := running(t)
	a.Files[0].Data = "two"
	must(t, m.agent().Prepare(t.Context(), a))
	must(t, os.RemoveAll(m.path("/run")))
	m.settled(a)
}

func TestABadDownloadLeavesTheUnitAsItWas(t *testing.T) {
	m, a, _ := running(t)
	next := program("a")
	next.Artifacts, next.Unit.Text = []artifact.Item{download(t, "binary", "<html>")}, "[Service]\nExecStart=/cache/2/a\n"
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	h := m.agent()
	h.Artifacts.OnRetry = func(string, error) { giveUp() }
	if err := h.Apply(ctx, next); !errors.Is(err, artifact.ErrChecksum) {
		t.Errorf("got %v; want a checksum mismatch", err)
	}
	m.settled(a)
}

func TestTheSystemsOwnUnitIsRestartedButNotInstalled(t *testing.T) {
	m, plan := newMachine(t), program("resolved")
	m.active[plan.Unit.Name], plan.Unit.Text = true, ""
	m.apply("reread, restart resolved", plan)
	if _, err := os.Stat(m.path("/etc/systemd")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("something was put in /etc/systemd: %v", err)
	}
	m.settled(plan)
}

func TestALinkInAFilesPlaceIsReplacedNotFollowed(t *testing.T) {
	m := newMachine(t)
	theirs := host.File{Path: "/stub", Mode: 0o644, Data: "nameserver 127.0.0.53\n"}
	ours := host.File{Path: "/resolv.conf", Mode: 0o644, Data: "nameserver 192.0.2.53\n"}
	m.write(theirs.Path, theirs.Data, theirs.Mode)
	must(t, os.Symlink("stub", m.path(ours.Path)))
	m.apply("", host.Plan{Files: []host.File{ours}})
	m.wantFile(ours)
	m.wantFile(theirs)
}

func TestAMissingSysctlLoadsItsModule(t *testing.T) {
	m := newMachine(t)
	plan := host.Plan{Sysctls: []host.Sysctl{{Name: "bridge", Value: "1", Module: "br_netfilter"}}}
	must(t, os.MkdirAll(m.path("/proc/sys"), 0o755))
	// The host's own modprobe must be out of reach.
	t.Setenv("PATH", m.path("/sbin"))

	m.write("/sbin/modprobe", "#!/bin/sh\necho no such module; exit 1\n", 0o755)
	if err := m.agent().Apply(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "br_netfilter: exit status 1: no such module") {
		t.Errorf("got %v; want the module, and what modprobe said", err)
	}

	m.write("/sbin/modprobe", "#!/bin/sh\necho \"$@\" >>\"$0.log\"\n", 0o755)
	m.apply("", plan)
	m.settled(plan)
	value, _ := m.read("/proc/sys/bridge")
	if loaded, _ := m.read("/sbin/modprobe.log"); loaded != "br_netfilter\n" || value != "1" {
		t.Errorf("loaded %q, and set %q", loaded, value)
	}
}
