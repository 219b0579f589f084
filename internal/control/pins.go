package control

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

const (
	pinFormat = 1
	// pinPrefix is followed by a machine's name.
	pinPrefix = "/nodeagent/pins/"
	// spentPrefix is followed by the id of a token. That outlasts its pin.
	spentPrefix = "/nodeagent/spent/"
)

// errRefused marks an answer that trying again will not change.
var errRefused = errors.New("refused")

// pin ties a machine to its key and its share of the pod range.
type pin struct {
	Version int              `json:"version"`
	Machine provider.Machine `json:"machine"`
	Key     string           `json:"key"`
	PodCIDR netip.Prefix     `json:"podCIDR"`
}

// pins keeps pins in etcd, which all servers share.
type pins struct {
	etcd *clientv3.Client
	// adding spares this server's own enrolments from racing each other.
	adding sync.Mutex
}

// read returns the pins at key, and the etcd revision that they are from.
func (p *pins) read(ctx context.Context, key string, options ...clientv3.OpOption) ([]pin, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := p.etcd.Get(ctx, key, options...)
	if err != nil {
		return nil, 0, fmt.Errorf("etcd does not answer: %w", err)
	}
	found := make([]pin, len(response.Kvs))
	for i, entry := range response.Kvs {
		if err := json.Unmarshal(entry.Value, &found[i]); err != nil {
			return nil, 0, fmt.Errorf("%s in etcd is damaged: %w", entry.Key, err)
		}
		if err := version.CheckFormat(string(entry.Key)+" in etcd", found[i].Version, pinFormat); err != nil {
			return nil, 0, err
		}
	}
	return found, response.Header.Revision, nil
}

func (p *pins) all(ctx context.Context) ([]pin, int64, error) {
	return p.read(ctx, pinPrefix, clientv3.WithPrefix())
}

// holder returns the pin of that name, if it is to that key.
func (p *pins) holder(ctx context.Context, name, key string) (pin, error) {
	found, _, err := p.read(ctx, pinPrefix+name)
	if err != nil {
		return pin{}, err
	}
	if len(found) == 0 || found[0].Key != key {
		return pin{}, fmt.Errorf("%w: no machine %q is enrolled with this key", errRefused, name)
	}
	return found[0], nil
}

// add pins a verified machine to its key, unless it is pinned to another, and returns all pins.
func (p *pins) add(ctx context.Context, added pin, s *spec.Spec, preview bool) ([]pin, error) {
	p.adding.Lock()
	defer p.adding.Unlock()
	byToken := s.Provider == spec.ProviderNone
	for {
		existing, revision, err := p.all(ctx)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(existing, func(old pin) bool { return old.Machine == added.Machine && old.Key == added.Key }) {
			return existing, nil
		}
		if byToken {
			err = p.checkToken(ctx, added.Machine, existing)
		}
		if err == nil {
			added.PodCIDR, err = placeAmong(existing, added.Machine, s)
		}
		if err != nil || preview {
			return existing, err
		}
		value, err := json.Marshal(added)
		if err != nil {
			return nil, err
		}
		writes := []clientv3.Op{clientv3.OpPut(pinPrefix+added.Machine.Name, string(value))}
		if byToken {
			writes = append(writes, clientv3.OpPut(spentPrefix+added.Machine.ID, added.Machine.Name))
		}
		unchanged := func(prefix string) clientv3.Cmp {
			return clientv3.Compare(clientv3.ModRevision(prefix), "<", revision+1).WithPrefix()
		}
		// Won or lost, the next round reads what there is now.
		if _, err := p.etcd.Txn(ctx).If(unchanged(pinPrefix), unchanged(spentPrefix)).Then(writes...).Commit(); err != nil {
			return nil, err
		}
	}
}

// checkToken refuses a spent token, and a name or address that no provider has freed.
func (p *pins) checkToken(ctx context.Context, machine provider.Machine, existing []pin) error {
	spent, err := p.etcd.Get(ctx, spentPrefix+machine.ID)
	if err != nil {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	if len(spent.Kvs) > 0 {
		return fmt.Errorf("%w: the token was used by %s: get a new one from `ignitegen token`; a machine that was removed needs `nodeagent reset` first", errRefused, spent.Kvs[0].Value)
	}
	for _, old := range existing {
		if m := old.Machine; m.Name == machine.Name || m.Address == machine.Address {
			return fmt.Errorf("%w: %s at %s has that name or address: give another --name or --address; or, if it is gone, run `ignitegen remove %[2]s`", errRefused, m.Name, m.Address)
		}
	}
	return nil
}

// placeAmong returns a new machine's pod range.
func placeAmong(existing []pin, machine provider.Machine, s *spec.Spec) (netip.Prefix, error) {
	if slices.ContainsFunc(existing, func(old pin) bool { return old.Machine.ID == machine.ID }) {
		return netip.Prefix{}, fmt.Errorf("%w: %s is enrolled with another key; put its /var/lib/nodeagent back, or replace the machine", errRefused, machine.Name)
	}
	// The provider has given the name to a new machine, and a Node's range cannot change.
	if i := slices.IndexFunc(existing, func(old pin) bool { return old.Machine.Name == machine.Name }); i >= 0 {
		return existing[i].PodCIDR, nil
	}
	if !machine.Role.Node() {
		return netip.Prefix{}, nil
	}
	return freeRange(s.Kubernetes.PodCIDR, existing)
}

func (p *pins) delete(ctx context.Context, old pin) error {
	_, err := p.etcd.Delete(ctx, pinPrefix+old.Machine.Name)
	return err
}

func freeRange(pods netip.Prefix, existing []pin) (netip.Prefix, error) {
	taken := make(map[netip.Addr]bool, len(existing))
	for _, p := range existing {
		taken[p.PodCIDR.Addr()] = true
	}
	first := binary.BigEndian.Uint32(pods.Addr().AsSlice())
	for i := range uint32(1) << (spec.NodePodBits - pods.Bits()) {
		start, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first+i<<(32-spec.NodePodBits)))
		if !taken[start] {
			return netip.PrefixFrom(start, spec.NodePodBits), nil
		}
	}
	return netip.Prefix{}, fmt.Errorf("%w: kubernetes.podCIDR %s has no /%d left for another machine", errRefused, pods, spec.NodePodBits)
}
