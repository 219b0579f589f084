// Package etcdtest runs the etcd that tools/etcd pins, for tests.
//
// Each member is a child process on a loopback address of its own, at the usual
// ports, and ends with its test. That takes Linux, but no root.
package etcdtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// Cluster is machines that are meant to be members, and their store.
type Cluster struct {
	Bundle    *pki.Bundle
	Store     store.Store
	Machines  []*Machine
	Addresses []netip.Addr

	t *testing.T
}

var settings = spec.Certificates{Key: spec.ECDSAP256, Lifetime: spec.Duration{Duration: time.Hour}}

// New returns a cluster in which nothing runs, and nobody is named.
func New(t *testing.T, machines int) *Cluster {
	t.Helper()
	program, err := build()
	must(t, err)
	bundle, err := pki.NewBundle("test", settings, time.Now())
	must(t, err)
	c := &Cluster{Bundle: bundle, Store: store.Dir(t.TempDir()), t: t}
	for i := range machines {
		c.add(program, provider.Machine{ID: fmt.Sprint("i-", i), Name: fmt.Sprint("etcd-", i), Role: spec.RoleEtcd, Address: freeAddress(t)})
	}
	return c
}

// Founded returns a cluster that its first machine has founded.
func Founded(t *testing.T, machines int) *Cluster {
	t.Helper()
	c := New(t, machines)
	c.Name(c.Machines[0])
	Eventually(t, "the founding", c.Machines[0].Join)
	Eventually(t, "the founder to serve", c.Machines[0].Serving)
	return c
}

// Name gives a machine the right to found.
func (c *Cluster) Name(m *Machine) {
	must(c.t, store.PutJSON(c.t.Context(), c.Store, api.FoundingKey, api.Founding{Version: 1, Generation: 1, State: api.Named, Machine: m.Self.ID}))
}

// Client returns a client of one member.
func (c *Cluster) Client(m *Machine) *clientv3.Client {
	client, err := m.Dial(m.Self.Address)
	must(c.t, err)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *Cluster) add(program string, self provider.Machine) {
	dir := c.t.TempDir()
	keep := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		must(c.t, os.WriteFile(path, data, 0o600))
		return path
	}
	pair := func(purpose pki.Purpose, hosts ...string) string {
		profile := pki.ProfileOf(purpose, &spec.Spec{Certificates: settings}, self)
		profile.Hosts = append(profile.Hosts, hosts...)
		certificate, key, err := c.Bundle.Issue(profile, time.Now())
		must(c.t, err)
		return keep(string(purpose), append(certificate, key...))
	}
	// etcd checks a peer's source address, which on loopback is always this one.
	peer, server, client := pair(pki.EtcdMember, "127.0.0.1"), pair(pki.EtcdServer), pair(pki.AgentEtcd)
	url := func(port uint16) string { return "https://" + netip.AddrPortFrom(self.Address, port).String() }

	m := &Machine{log: filepath.Join(dir, "log"), Member: etcd.Member{
		Dialer:  etcd.Dialer{CA: c.Bundle.Trust(pki.Etcd), PairPath: client},
		Cluster: c.Bundle.Cluster, Self: self, Store: c.Store,
		Planned: func(context.Context) ([]netip.Addr, error) { return c.Addresses, nil },
		DataDir: filepath.Join(dir, "data"), FirstStartPath: filepath.Join(dir, "first-start"), MembershipPath: filepath.Join(dir, "membership"),
	}}
	m.Start = m.Run
	m.command = []string{
		program, "--name", self.Name, "--data-dir", m.DataDir, "--max-learners=8", "--unsafe-no-fsync",
		"--listen-client-urls", url(api.EtcdClientPort), "--advertise-client-urls", url(api.EtcdClientPort),
		"--listen-peer-urls", url(api.EtcdPeerPort), "--initial-advertise-peer-urls", url(api.EtcdPeerPort),
		"--client-cert-auth", "--trusted-ca-file", keep("ca", []byte(m.CA)), "--cert-file", server, "--key-file", server,
		"--client-cert-file", client, "--client-key-file", client,
		"--peer-client-cert-auth", "--peer-trusted-ca-file", keep("peer-ca", []byte(c.Bundle.Trust(pki.EtcdPeer))),
		"--peer-cert-file", peer, "--peer-key-file", peer,
	}
	c.t.Cleanup(func() {
		m.Kill()
		if log, err := os.ReadFile(m.log); err == nil && c.t.Failed() {
			c.t.Logf("the log of %s ends with:\n%s", self.Name, log[max(0, len(log)-4000):])
		}
	})
	c.Machines, c.Addresses = append(c.Machines, m), append(c.Addresses, self.Address)
}

// freeAddress is one of millions, since the ports are fixed and tests run side by side.
// It fails the test if the ports are taken, so that no test dials somebody else's etcd.
func freeAddress(t *testing.T) netip.Addr {
	octet := func() byte { return byte(1 + rand.N(254)) }
	address := netip.AddrFrom4([4]byte{127, octet(), octet(), octet()})
	for _, port := range []uint16{api.EtcdClientPort, api.EtcdPeerPort} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
		must(t, err)
		must(t, listener.Close())
	}
	return address
}

// Eventually repeats an attempt, as the agent does, until it succeeds.
func Eventually(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	must(t, wait.For(t.Context(), what, 2*time.Minute, try))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
