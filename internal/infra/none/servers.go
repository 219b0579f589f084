package none

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/provider"
)

// surveyLife spares the servers a call for each question of one command.
const surveyLife = 400 * time.Millisecond

// server is a control-plane machine that has answered.
type server struct {
	api.Overview
	// host is how the operator reached it.
	host     string
	client   *api.Client
	revision int
}

// survey is what the servers said at one time.
type survey struct {
	servers []server
	// silence says why the others did not answer.
	silence map[string]error
	at      time.Time
}

// ask asks the spec's servers, then any other control-plane machine that they know.
func (c *Cluster) ask(ctx context.Context) *survey {
	if c.last != nil && time.Since(c.last.at) < surveyLife {
		return c.last
	}
	s := &survey{silence: map[string]error{}}
	c.askAll(ctx, s, c.spec.None.Servers)
	var more []string
	for _, m := range s.machines() {
		if _, answered := s.server(m.Name); m.Role.ControlPlane() && !answered && s.silence[m.Address.String()] == nil {
			more = append(more, m.Address.String())
		}
	}
	c.askAll(ctx, s, more)
	s.at, c.last = time.Now(), s
	return s
}

func (c *Cluster) askAll(ctx context.Context, s *survey, hosts []string) {
	answers, failures := make([]server, len(hosts)), make([]error, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		if c.clients[host] == nil {
			c.clients[host] = api.NewClient(api.ControlAddress(host), c.bundle.Root.Certificate, c.certificate)
		}
		answers[i] = server{host: host, client: c.clients[host]}
		asking.Go(func() { failures[i] = answers[i].ask(ctx, c.bundle.Root.Certificate) })
	}
	asking.Wait()
	for i, host := range hosts {
		if failures[i] != nil {
			s.silence[host] = failures[i]
		} else {
			s.servers = append(s.servers, answers[i])
		}
	}
}

func (s *server) ask(ctx context.Context, root string) (err error) {
	if s.Overview, err = s.client.Overview(ctx); err != nil {
		return err
	}
	revision, err := s.Revision.Open(root)
	if err != nil {
		return err
	}
	s.revision = revision.Number
	// Ages must not depend on how far the server's clock is from this one.
	skew := time.Since(s.Report.Time)
	s.Report.Time = s.Report.Time.Add(skew)
	for i := range s.Report.Workers {
		s.Report.Workers[i].Time = s.Report.Workers[i].Time.Add(skew)
	}
	return nil
}

func (s *survey) server(name string) (server, bool) {
	i := slices.IndexFunc(s.servers, func(server server) bool { return server.Machine.Name == name })
	if i < 0 {
		return server{}, false
	}
	return s.servers[i], true
}

// machines goes by a server that is ready, if there is one: the others' lists may be old.
func (s *survey) machines() (machines []provider.Machine) {
	if len(s.servers) == 0 {
		return nil
	}
	source := s.servers[max(0, slices.IndexFunc(s.servers, func(server server) bool { return server.Report.Ready }))]
	for _, peer := range source.Peers {
		machines = append(machines, peer.Machine())
	}
	if len(machines) == 0 { // a founder enrols once its etcd serves
		machines = append(machines, source.Machine)
	}
	return machines
}

// newest returns the first server that has the highest revision. There must be a server.
func (s *survey) newest() server {
	return slices.MaxFunc(s.servers, func(a, b server) int { return cmp.Compare(a.revision, b.revision) })
}

func (c *Cluster) noAnswer(s *survey) error {
	var causes []error
	for _, host := range c.spec.None.Servers {
		causes = append(causes, s.silence[host])
	}
	return fmt.Errorf("none of none.servers answers on port %d: check the network, and run `nodeagent doctor` on them\n%w", api.ControlPort, errors.Join(causes...))
}
