package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/provider/none"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// JoinWithBundle makes this a control-plane machine from the file that `ignitegen bundle`
// prints, and deletes the file. It founds the cluster only if no other server has it.
func (a *Agent) JoinWithBundle(ctx context.Context, how ByHand, path, pool string) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && a.disk.snapshot().bundle != nil {
		return a.Join(ctx, how.Role, how.Limit) // the same command, a second time
	}
	if err != nil {
		return fmt.Errorf("%w; copy what `ignitegen bundle` prints to this machine", err)
	}
	starter, err := api.ParseStarter(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := a.start(ctx, how, starter, pool); err != nil {
		return fmt.Errorf("%w\n%s holds the cluster's keys: delete it unless you try again here", err, path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A pipe, such as /dev/stdin, leaves nothing to delete.
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		if err := os.Remove(path); err != nil {
			return fmt.Errorf("%w; it holds the cluster's keys, so delete it yourself, and run this again", err)
		}
	}
	return a.Join(ctx, how.Role, how.Limit)
}

func (a *Agent) start(ctx context.Context, how ByHand, starter *api.Starter, poolName string) error {
	bundle, err := pki.ParseBundle(starter.Bundle)
	if err != nil {
		return err
	}
	revision, err := starter.Revision.Open(bundle.Root.Certificate)
	if err != nil {
		return err
	}
	rootDigest, err := bundle.RootDigest()
	if err != nil {
		return err
	}
	if joined, err := a.joinedAlready(how, rootDigest); err != nil || joined {
		return err
	}
	s := &revision.Spec
	i := slices.IndexFunc(s.Pools, func(p spec.Pool) bool { return p.Role == how.Role && (poolName == "" || p.Name == poolName) })
	if i < 0 || !how.Role.ControlPlane() {
		return fmt.Errorf("the cluster has no such control-plane pool: its first machine takes `--role %s`, and workers take a token", s.EtcdRole())
	}
	how.Servers = append(slices.Clone(s.None.Servers), how.Servers...)
	if err := how.fillIn(ctx); err != nil {
		return err
	}
	text, err := bundle.NewToken(s.Pools[i].Name, pki.NewMachineID(), time.Now().Add(time.Hour))
	if err != nil {
		return err
	}

	if slices.ContainsFunc(how.Servers, func(server string) bool { return holdsCluster(ctx, server, bundle) }) {
		return a.enrolByHand(ctx, how, pki.Token{Root: rootDigest}, text)
	}
	machine, err := none.Admit(bundle, s, provider.Proof{Token: text, Name: how.Name, Address: how.Address}, time.Now())
	if err != nil {
		return err
	}
	if err := mayFound(ctx, starter.Grant, machine, s); err != nil {
		return err
	}
	if err := a.checkNewcomer(ctx, how, known{state: state{Machine: machine}, revision: revision, bundle: bundle}); err != nil {
		return err
	}
	if err := spendGrant(bundle.Cluster, starter.Grant); err != nil {
		return err
	}
	a.boot.Root = bundle.Root.Certificate
	return a.keepWelcome(ctx, revision.Lock.ID, api.Welcome{
		View: api.View{Revision: starter.Revision}, Machine: machine, Bundle: starter.Bundle,
		Founding: api.Founding{Generation: starter.Grant.Generation, State: api.Named, Machine: machine.ID},
	})
}

// spendGrant leaves a mark that outlasts a reset and a reboot, since the cluster
// may live on where this machine cannot see it, and a copy of the file may too.
func spendGrant(cluster string, grant *api.Grant) error {
	mark := fmt.Sprintf("/var/tmp/nodeagent-founded-%s-%d", cluster, grant.Generation)
	if _, err := os.Lstat(mark); err == nil {
		return errors.New("no server of this cluster answers, and this machine has used this right to found before: " +
			"join it with a token; or, if nothing is left of the cluster, run `ignitegen bundle --anew`")
	}
	return host.WriteFile(mark, nil, 0o600)
}

// holdsCluster asks the server's agent, and its etcd too, which may run while the agent does not.
func holdsCluster(ctx context.Context, server string, bundle *pki.Bundle) bool {
	rootDigest, _ := bundle.RootDigest()
	if _, err := api.FindRoot(ctx, api.ControlAddress(server), rootDigest); err == nil {
		return true
	}
	return etcd.ServesFor(ctx, server, bundle.Trust(pki.Etcd))
}

func mayFound(ctx context.Context, grant *api.Grant, m provider.Machine, s *spec.Spec) error {
	const silence = "no server of this cluster answers, and "
	switch {
	case grant == nil:
		return errors.New(silence + "this file gives no right to found it, since it has been founded before: " +
			"start one of its servers; or, if all its data is lost, run `ignitegen bundle --anew`")
	case time.Now().After(grant.Until):
		return fmt.Errorf(silence+"this file's right to found it ended at %s: check this machine's clock, or run `ignitegen bundle --anew`", grant.Until.UTC().Format(time.RFC3339))
	case m.Role != s.EtcdRole():
		return fmt.Errorf(silence+"its first machine must run etcd: give `--role %s`", s.EtcdRole())
	case etcd.HasData(roles.EtcdDataDir):
		return errors.New(roles.EtcdDataDir + " holds another etcd's data: move it away")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", grant.Server)
	if err != nil {
		return fmt.Errorf("look up %s, the first of none.servers: %w", grant.Server, err)
	}
	for _, address := range addresses {
		if isOwnAddress(address.Unmap()) || address.IsLoopback() { // Debian maps a host's own name to 127.0.1.1
			return nil
		}
	}
	return fmt.Errorf(silence+"only %s, the first of none.servers, may found it: join that machine first", grant.Server)
}
