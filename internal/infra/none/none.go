// Package none is provider none on the operator's side. It makes nothing: the
// user brings the machines, and their control services stand in for a store.
package none

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// Cluster implements infra.Infra. It is for one goroutine.
type Cluster struct {
	spec        *spec.Spec
	bundle      *pki.Bundle
	certificate tls.Certificate
	// records keeps the founding record among the operator's secrets.
	records store.Store
	clients map[string]*api.Client
	last    *survey
}

// New reaches the cluster as the holder of its bundle.
func New(s *spec.Spec, bundle *pki.Bundle, records store.Store) (*Cluster, error) {
	certificate, err := bundle.OperatorCertificate()
	return &Cluster{spec: s, bundle: bundle, certificate: certificate, records: records, clients: map[string]*api.Client{}}, err
}

// Check implements infra.Infra.
func (c *Cluster) Check() error {
	if mirror := c.spec.Mirror; mirror != "" && !strings.Contains(mirror, "://") {
		return errors.New("mirror is a directory, which your machines cannot read: serve it over HTTP(S), and give its URL")
	}
	return nil
}

// Store implements infra.Infra.
func (c *Cluster) Store() store.Store { return serverStore{c} }

// MirrorURL implements infra.Infra.
func (c *Cluster) MirrorURL() string { return c.spec.Mirror }

// Machines returns those that have enrolled. Only their reports tell whether they run.
func (c *Cluster) Machines(ctx context.Context) (machines []infra.Machine, err error) {
	found, err := c.answering(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range found.machines() {
		machines = append(machines, infra.Machine{Machine: m, Running: true})
	}
	return machines, nil
}

// Endpoints implements infra.Infra. API is that of a master that is ready, if any is.
func (c *Cluster) Endpoints(ctx context.Context) (endpoints infra.Endpoints, err error) {
	found := c.ask(ctx)
	if len(found.servers) == 0 {
		return endpoints, c.noAnswer(found)
	}
	best := -1
	for _, m := range found.machines() {
		url := func(host string, port int) string { return "https://" + net.JoinHostPort(host, strconv.Itoa(port)) }
		if m.Role == c.spec.EtcdRole() {
			endpoints.Etcd = append(endpoints.Etcd, url(m.Address.String(), api.EtcdClientPort))
		}
		if m.Role != spec.RoleMaster {
			continue
		}
		host, fitness := m.Address.String(), 0
		if server, answered := found.server(m.Name); answered {
			if host, fitness = server.host, 1; slices.Contains(server.Report.Steps, api.Step{Name: "kube-apiserver", Done: true}) {
				fitness = 2
			}
		}
		endpoints.Masters = append(endpoints.Masters, pki.Server{Name: m.Name, URL: url(host, api.APIServerPort)})
		if fitness > best {
			best, endpoints.API = fitness, url(host, api.APIServerPort)
		}
	}
	return endpoints, nil
}

// Spread gives the newest revision to each server that lacks it. Workers get it from them.
func (c *Cluster) Spread(ctx context.Context) error {
	found := c.ask(ctx)
	record, err := c.record(ctx)
	if err == nil && record.State != "" && len(found.servers) == 0 {
		return fmt.Errorf("the cluster may exist, or %s may not have joined yet; %w", c.spec.None.Servers[0], c.noAnswer(found))
	}
	for _, server := range found.servers {
		if newest := found.newest(); server.revision < newest.revision {
			err = errors.Join(err, server.client.Revise(ctx, newest.Revision))
		}
	}
	return err
}

// Diagnose implements infra.Infra.
func (c *Cluster) Diagnose(_ context.Context, m infra.Machine) string {
	return fmt.Sprintf("run `nodeagent doctor` on %s; if it is gone for good, run `ignitegen remove %s`", m.Address, m.Name)
}

// Logs implements infra.Infra.
func (c *Cluster) Logs(ctx context.Context, m infra.Machine) ([]byte, error) {
	var source *server
	var heard time.Time
	found := c.ask(ctx)
	for i, server := range found.servers {
		for _, report := range append(server.Report.Workers, server.Report) {
			if report.Machine == m.ID && report.Time.After(heard) {
				source, heard = &found.servers[i], report.Time
			}
		}
	}
	if source == nil {
		return nil, fmt.Errorf("%s does not answer, so run `journalctl -u nodeagent` on %s", m.Name, m.Address)
	}
	return source.client.Logs(ctx, m.Name)
}

// Expel takes the user's word that a machine is gone.
func (c *Cluster) Expel(ctx context.Context, m infra.Machine) error {
	return wait.For(ctx, "the cluster to let "+m.Name+" go", api.LeavePatience, func(ctx context.Context) error {
		found := c.ask(ctx)
		failures := []error{errors.New("no server that has a quorum answers")}
		for _, candidate := range provider.ServersFor(found.machines(), m.Machine) {
			server, answered := found.server(candidate.Name)
			if !answered {
				continue
			}
			err := server.client.Remove(ctx, m.Name)
			if err == nil {
				return nil
			} else if errors.Is(err, api.ErrRefused) {
				return wait.Stop(err)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}
