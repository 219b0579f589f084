package control

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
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

// pins keeps pins in etcd, which all masters share.
type pins struct {
	etcd *clientv3.Client
	// adding spares this master's own enrolments from racing each other.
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

// add pins a verified machine to key, unless it is pinned to another.
func (p *pins) add(ctx context.Context, machine provider.Machine, key string, pods netip.Prefix) error {
	p.adding.Lock()
	defer p.adding.Unlock()
	for {
		existing, revision, err := p.all(ctx)
		if err != nil {
			return err
		}
		added := pin{Version: pinFormat, Machine: machine, Key: key}
		for _, old := range existing {
			switch {
			case old.Machine.ID == machine.ID && old.Key == key:
				return nil
			case old.Machine.ID == machine.ID:
				return fmt.Errorf("%w: %s is enrolled with another key; put its /var/lib/nodeagent back, or replace the machine", errRefused, machine.Name)
			case old.Machine.Name == machine.Name:
				// The provider has given the name to a new machine, and a Node's range cannot change.
				added.PodCIDR = old.PodCIDR
			}
		}
		if !added.PodCIDR.IsValid() {
			if added.PodCIDR, err = freeRange(pods, existing); err != nil {
				return err
			}
		}
		value, err := json.Marshal(added)
		if err != nil {
			return err
		}
		result, err := p.etcd.Txn(ctx).
			If(clientv3.Compare(clientv3.ModRevision(pinPrefix), "<", revision+1).WithPrefix()).
			Then(clientv3.OpPut(pinPrefix+machine.Name, string(value))).Commit()
		if err != nil || result.Succeeded {
			return err
		}
	}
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
