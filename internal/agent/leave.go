package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// leave gives up this machine's etcd membership, Node and pin. It refuses for etcd's
// last voter. The resident agent must be stopped first, or it may enrol again.
func (a *Agent) leave(ctx context.Context) error {
	known := a.disk.snapshot()
	if known.Machine.ID == "" || a.boot.Kubeadm {
		return nil
	}
	machines := []provider.Machine{known.Machine}
	for _, peer := range known.Peers {
		if peer.Name != known.Machine.Name {
			machines = append(machines, peer.Machine())
		}
	}
	servers := provider.ServersFor(machines, known.Machine)
	if len(servers) == 0 {
		return nil // it never enrolled
	}
	return wait.For(ctx, "the cluster to let "+known.Machine.Name+" go", api.LeavePatience, func(ctx context.Context) error {
		var failures []error
		for _, server := range servers {
			client, err := a.controlClient(server.Address.String(), known.Machine.Name)
			if err != nil {
				return wait.Stop(err)
			}
			err = client.Leave(ctx)
			if client.Close(); err == nil {
				return nil
			} else if errors.Is(err, api.ErrRefused) {
				return wait.Stop(err)
			}
			failures = append(failures, fmt.Errorf("%s: %w", server.Name, err))
		}
		return errors.Join(failures...)
	})
}

// unlessRemoved explains a member that keeps exiting because the cluster has let it go.
func (a *Agent) unlessRemoved(try func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := try(ctx)
		if _, broken := errors.AsType[brokenError](err); !broken || a.boot.Provider != spec.ProviderNone {
			return err
		}
		known := a.disk.snapshot()
		for _, server := range known.addresses(known.Machine.Role) {
			client, _ := a.controlClient(server.String(), known.Machine.Name)
			if client == nil || server == known.Machine.Address {
				continue
			}
			_, answer := client.Preview(ctx, provider.Proof{})
			if client.Close(); errors.Is(answer, api.ErrRefused) {
				return brokenError{errors.New("this machine was removed from the cluster: run `nodeagent reset`, and join it with a new token")}
			}
		}
		return err
	}
}
