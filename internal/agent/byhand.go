package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// enrolPatience is for servers that are restarting, and replies that get lost.
const enrolPatience = 20 * time.Second

// ByHand is what a person tells `nodeagent join` on provider none.
type ByHand struct {
	Role spec.Role
	// Name and Address default to the host's name, and the address by which it reaches the servers.
	Name    string
	Address netip.Addr
	Servers []string
	Limit   time.Duration
}

// JoinWithToken enrols the machine with one of the servers, and returns when it serves.
func (a *Agent) JoinWithToken(ctx context.Context, how ByHand, text string) error {
	token, err := pki.ParseToken(text)
	if err != nil {
		return err
	}
	if joined, err := a.joinedAlready(how, token.Root); err != nil {
		return err
	} else if joined {
		return a.Join(ctx, how.Role, how.Limit)
	}
	if err := how.fillIn(ctx); err != nil {
		return err
	}
	if err := a.enrolByHand(ctx, how, token, strings.TrimSpace(text)); err != nil {
		return err
	}
	return a.settle(ctx, how.Limit)
}

// joinedAlready refuses what contradicts the machine's user_data, or an earlier join.
func (a *Agent) joinedAlready(how ByHand, rootDigest string) (bool, error) {
	const remedy = "run `nodeagent reset` first"
	if a.boot.Version == 0 {
		return false, nil
	}
	self := a.disk.snapshot().Machine
	root, err := pki.ParseCertificate([]byte(a.boot.Root))
	switch {
	case a.boot.Provider != spec.ProviderNone && !a.boot.Kubeadm:
		return false, fmt.Errorf("this machine's user_data is for provider %s, where it joins by itself: run `nodeagent join --role %s` alone", a.boot.Provider, how.Role)
	case self.ID == "" && !a.boot.Kubeadm:
		return false, nil
	case err != nil || pki.KeyDigest(root) != rootDigest:
		return false, errors.New("this machine is in another cluster: " + remedy)
	case how.Name != "" && how.Name != self.Name || how.Address.IsValid() && how.Address != self.Address:
		return false, fmt.Errorf("this machine has joined as %s at %s: to change that, %s", self.Name, self.Address, remedy)
	}
	return true, nil
}

func (h *ByHand) fillIn(ctx context.Context) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	h.Name = cmp.Or(h.Name, strings.ToLower(hostname))
	if h.Address.IsValid() {
		if !isOwnAddress(h.Address) {
			return fmt.Errorf("no link of this machine has the address %s: give --address one that `ip address` shows", h.Address)
		}
		return nil
	}
	var failures []error
	for _, server := range h.Servers {
		// This sends nothing: it only has the kernel choose a route.
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "udp4", api.ControlAddress(server))
		if err == nil {
			h.Address = conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
			if _ = conn.Close(); !h.Address.IsLoopback() {
				return nil
			}
			err = fmt.Errorf("%s is this machine's loopback address here", server) // as Debian's /etc/hosts has it
		}
		failures = append(failures, err)
	}
	return fmt.Errorf("no route to a server shows this machine's address: check the servers and the network, or give --address\n%w", errors.Join(failures...))
}

func isOwnAddress(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), address.String()+"/") })
}

// enrolByHand checks the machine against a preview first, so that a machine that cannot join spends no token.
func (a *Agent) enrolByHand(ctx context.Context, how ByHand, token pki.Token, text string) error {
	proof := provider.Proof{Token: text, Name: how.Name, Address: how.Address}
	welcome, err := a.askServers(ctx, how, token.Root, proof, (*api.Client).Preview)
	if err != nil {
		return err
	}
	revision, err := welcome.Revision.Open(a.boot.Root)
	if err != nil {
		return err
	}
	if err := a.checkNewcomer(ctx, how, known{state: state{Machine: welcome.Machine, KubernetesCA: welcome.KubernetesCA}, revision: revision}); err != nil {
		return err
	}
	if err := a.disk.keepKey(); err != nil {
		return err
	}
	if welcome, err = a.askServers(ctx, how, token.Root, proof, (*api.Client).Enrol); err != nil {
		return err
	}
	return a.keepWelcome(ctx, revision.Lock.ID, welcome)
}

func (a *Agent) askServers(ctx context.Context, how ByHand, rootDigest string, proof provider.Proof,
	ask func(*api.Client, context.Context, provider.Proof) (api.Welcome, error),
) (welcome api.Welcome, err error) {
	askOne := func(ctx context.Context, server string) (err error) {
		if a.boot.Root, err = api.FindRoot(ctx, api.ControlAddress(server), rootDigest); err != nil {
			return err
		}
		client, err := a.controlClient(server, how.Name)
		if err != nil {
			return err
		}
		defer client.Close()
		welcome, err = ask(client, ctx, proof)
		return err
	}
	what := fmt.Sprintf("a server to answer on port %d (check --server, firewalls, and `ignitegen status`)", api.ControlPort)
	err = wait.For(ctx, what, enrolPatience, func(ctx context.Context) error {
		var failures []error
		for _, server := range how.Servers {
			err := askOne(ctx, server)
			if err == nil {
				return nil
			} else if errors.Is(err, api.ErrRefused) {
				return wait.Stop(err)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
	return welcome, err
}

// checkNewcomer changes nothing.
func (a *Agent) checkNewcomer(ctx context.Context, how ByHand, would known) error {
	in, err := a.inputOf(would)
	if err != nil {
		return err
	}
	if in.Machine.Role != how.Role {
		return wrongRole(in.Pool.Name, in.Pool.Role, how.Role)
	}
	if string(in.Pool.Arch) != runtime.GOARCH {
		return fmt.Errorf("pool %q is %s, and this machine is %s: add a pool with `arch: %[3]s`, and run `ignitegen up`", in.Pool.Name, in.Pool.Arch, runtime.GOARCH)
	}
	program, err := os.ReadFile(a.executable)
	if err != nil {
		return err
	}
	if got, want := fmt.Sprintf("%x", sha256.Sum256(program)), in.Lock.Agent.SHA256[in.Pool.Arch]; got != want {
		return fmt.Errorf("this nodeagent has sha256 %s, but the cluster's lock pins %s: copy nodeagent-linux-%s from beside the ignitegen that made the lock", got, want, in.Pool.Arch)
	}
	return a.checkMachine(ctx, in)
}

// keepWelcome writes the machine's record last: until then, the join is simply made again.
func (a *Agent) keepWelcome(ctx context.Context, cluster string, welcome api.Welcome) error {
	boot := api.Boot{Version: api.BootFormat, Cluster: cluster, Root: a.boot.Root, Provider: spec.ProviderNone, Pool: welcome.Machine.Pool}
	if err := a.keepBoot(boot); err != nil {
		return err
	}
	if welcome.Bundle != nil {
		if err := a.disk.keepBundle(welcome.Bundle); err != nil {
			return err
		}
		if err := welcome.Founding.Replace(ctx, a.store); err != nil {
			return err
		}
	}
	if _, err := a.disk.accept(welcome.Revision); err != nil {
		return err
	}
	return a.disk.update(func(s *state) {
		s.Machine, s.Peers, s.KubernetesCA, s.Checked = welcome.Machine, welcome.Peers, welcome.KubernetesCA, true
	})
}
