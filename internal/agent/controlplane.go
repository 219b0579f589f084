package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/control"
	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/kube"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const etcdStep = "etcd"

func etcdDialer(in roles.Input) etcd.Dialer {
	return etcd.Dialer{CA: in.Bundle.Trust(pki.Etcd), PairPath: roles.CertificatePath(pki.AgentEtcd)}
}

func (a *Agent) plannedMembers(ctx context.Context, in roles.Input) ([]netip.Addr, error) {
	machines, err := a.provider.Machines(ctx)
	return provider.Addresses(machines, in.Spec.EtcdRole()), err
}

// etcdSteps returns the step that holds once this machine's member serves.
func (a *Agent) etcdSteps(p *pass, in roles.Input, base *step) *step {
	plan := roles.Etcd(in)
	member := &etcd.Member{
		Dialer: etcdDialer(in), Cluster: in.Lock.ID, Self: in.Machine, Store: a.store,
		Planned: func(ctx context.Context) ([]netip.Addr, error) { return a.plannedMembers(ctx, in) },
		Start:   func(ctx context.Context) error { return a.host.Start(ctx, plan) },
		DataDir: roles.EtcdDataDir, FirstStartPath: roles.EtcdFirstStartPath, MembershipPath: a.disk.path(membershipFile),
	}
	files := p.step("etcd's files", func(ctx context.Context) error { return a.host.Prepare(ctx, plan) }, base)
	joined := p.step("etcd membership", a.watching(plan.Unit.Name, func(ctx context.Context) error {
		err := member.Join(ctx)
		if errors.Is(err, etcd.ErrDataLost) {
			return brokenError{err}
		}
		return err
	}), files)
	serving := p.step(etcdStep, a.watching(plan.Unit.Name, member.Serving), joined)
	p.step("etcd's voters", func(ctx context.Context) error { return member.Promote(ctx, in.Spec.Count(in.Machine.Role)) }, serving)
	return serving
}

// masterSteps returns the steps that hold once the control service, and the API, answer.
// ownEtcd is nil where etcd has a pool of its own.
func (a *Agent) masterSteps(p *pass, in roles.Input, base, ownEtcd *step) (control, apiReady *step) {
	servers, located := []netip.Addr{in.Machine.Address}, base
	if ownEtcd == nil {
		located = p.step("the etcd pool", func(ctx context.Context) (err error) {
			servers, err = a.etcdServers(ctx, in)
			return err
		}, base)
	}
	control = p.step("control service", func(context.Context) error { return a.serve(p.lifetime, in, servers) }, located, ownEtcd)
	apiReady = a.program(p, in, "kube-apiserver", func() (host.Plan, error) { return roles.APIServer(in, servers) }, located, ownEtcd)
	a.program(p, in, "kube-controller-manager", fixed(roles.ControllerManager(in)), base, apiReady)
	a.program(p, in, "kube-scheduler", fixed(roles.Scheduler(in)), base, apiReady)
	p.step("kubectl", a.apply(roles.Kubectl(in)), base)
	p.step("addons", once(&a.addonsApplied, in, func(ctx context.Context) error {
		client, err := a.kubeClient(in)
		if err != nil {
			return err
		}
		return client.Apply(ctx, roles.Addons(in.Revision))
	}), apiReady)
	return control, apiReady
}

// etcdServers waits for all members to vote, since a learner cannot serve the API server.
func (a *Agent) etcdServers(ctx context.Context, in roles.Input) ([]netip.Addr, error) {
	if servers := a.disk.snapshot().EtcdServers; len(servers) > 0 {
		return servers, nil
	}
	planned, err := a.plannedMembers(ctx, in)
	if err != nil {
		return nil, err
	}
	servers, err := etcdDialer(in).Voters(ctx, a.store, planned, in.Spec.Count(spec.RoleEtcd))
	if err != nil {
		return nil, err
	}
	return servers, a.disk.update(func(s *state) { s.EtcdServers = servers })
}

// serve starts the control service, unless it runs.
func (a *Agent) serve(ctx context.Context, in roles.Input, etcdServers []netip.Addr) error {
	if a.service.Load() != nil {
		return nil
	}
	kubeClient, err := a.kubeClient(in)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(in.Machine.Address, api.ControlPort).String())
	if err != nil {
		return fmt.Errorf("%w; stop what else uses that port", err)
	}
	etcdClient, err := etcdDialer(in).Dial(etcdServers...)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	service := control.New(control.Config{
		Bundle: in.Bundle, Provider: a.provider, Etcd: etcdClient, Log: a.log,
		PairPath: roles.CertificatePath(pki.ControlService),
		Revision: func() (*spec.Revision, pki.SignedRevision, <-chan struct{}) {
			known := a.disk.snapshot()
			return known.revision, known.signed, known.revised
		},
		CompleteNode: func(ctx context.Context, name string, pool spec.Pool, pods netip.Prefix) error {
			return kubeClient.CompleteNode(ctx, name, roles.NodeLabels(pool), pods)
		},
		Reported: func() { nudge(a.steps.changed) },
	})
	a.service.Store(service)
	go func() {
		defer a.service.Store(nil)
		defer func() { _ = etcdClient.Close() }()
		a.log.Info("the control service has stopped", "cause", service.Serve(ctx, listener))
	}()
	return nil
}

// kubeClient is an administrator on a master, and the kubelet on a worker.
func (a *Agent) kubeClient(in roles.Input) (*kube.Client, error) {
	if client := a.kube.Load(); client != nil {
		return client, nil
	}
	identity := pki.KubeletClient
	if in.Machine.Role == spec.RoleMaster {
		identity = pki.MasterAdmin
	}
	client, err := kube.New(in.APIURL(), roles.KubernetesCAPath, roles.CertificatePath(identity))
	a.kube.Store(client)
	return client, err
}
