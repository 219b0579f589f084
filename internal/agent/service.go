package agent

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/control"
	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// controlSteps returns the step that holds once the control service has its etcd.
// It listens before that, so that the operator can ask a machine that has no quorum.
func (a *Agent) controlSteps(p *pass, in roles.Input, base *step, servers func() []netip.Addr, etcdReady ...*step) *step {
	listening := p.step("control port", func(context.Context) error { return a.serve(p.lifetime, in) }, base)
	return p.step("control service", func(context.Context) (err error) {
		if a.serviceEtcd == nil {
			if a.serviceEtcd, err = etcdDialer(in).Dial(servers()...); err != nil {
				return err
			}
			a.service.Load().Connect(a.serviceEtcd)
		}
		if want := etcd.Endpoints(servers()); !slices.Equal(want, a.serviceEtcd.Endpoints()) {
			a.serviceEtcd.SetEndpoints(want...)
		}
		return nil
	}, append(etcdReady, listening)...)
}

// serve starts the control service, unless it runs.
func (a *Agent) serve(ctx context.Context, in roles.Input) error {
	if a.service.Load() != nil {
		return nil
	}
	config := control.Config{
		Bundle: in.Bundle, Provider: a.provider, Self: in.Machine, Log: a.log,
		PairPath: roles.CertificatePath(pki.ControlService),
		Revision: func() (*spec.Revision, pki.SignedRevision, <-chan struct{}) {
			known := a.disk.snapshot()
			return known.revision, known.signed, known.revised
		},
		Accept: func(signed pki.SignedRevision) error {
			defer a.Wake()
			_, err := a.disk.accept(signed)
			return err
		},
		Overview: a.overview, Journal: journal,
		Reported: func() { nudge(a.steps.changed) },
	}
	if in.Machine.Role == spec.RoleMaster {
		client, err := a.kubeClient(in)
		if err != nil {
			return err
		}
		config.DeleteNode = client.DeleteNode
		config.CompleteNode = func(ctx context.Context, name string, pool spec.Pool, pods netip.Prefix) error {
			return client.CompleteNode(ctx, name, roles.NodeLabels(pool), pods)
		}
	}
	host := in.Machine.Address.String()
	if in.Spec.Provider == spec.ProviderNone {
		host = "" // none.servers may name another of the machine's addresses, such as a public one
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", api.ControlAddress(host))
	if err != nil {
		return fmt.Errorf("%w; stop what else uses that port", err)
	}
	service := control.New(config)
	a.service.Store(service)
	go func() {
		if err := service.Serve(ctx, listener); ctx.Err() == nil {
			a.stop(fmt.Errorf("the control service has stopped: %w", err))
		}
	}()
	return nil
}

func (a *Agent) overview(ctx context.Context) api.Overview {
	known := a.disk.snapshot()
	// One that cannot be read shows as not founded.
	founding, _ := api.ReadFounding(ctx, a.store)
	return api.Overview{Machine: known.Machine, Revision: known.signed, Founding: founding, Peers: known.Peers, Report: a.report()}
}

// journal returns the newest of the machine's logs, or why it cannot.
func journal(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	words := append(api.JournalCommand(), "--lines=10000")
	out, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput()
	if err != nil {
		out = fmt.Appendf(out, "journalctl: %v\n", err)
	}
	if len(out) > api.MaxJournal {
		_, out, _ = bytes.Cut(out[len(out)-api.MaxJournal:], []byte("\n"))
	}
	return out
}
