package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/store"
)

// ErrDataLost is returned by a machine that was a member, and has no data.
var ErrDataLost = errors.New("this machine was an etcd member, but its data is gone; it will not found a second cluster, and this release cannot repair a member: put the data back")

const membershipFormat = 1

// membership is kept on a member's disk, so that it boots without the store.
type membership struct {
	Version    int `json:"version"`
	Generation int `json:"generation"`
}

// Member is this machine's etcd.
type Member struct {
	Dialer
	// Cluster is the lock's id.
	Cluster string
	Self    provider.Machine
	Store   store.Store
	// Planned returns the addresses of the machines that are meant to be members.
	Planned func(context.Context) ([]netip.Addr, error)
	// Start has etcd run, with the environment in FirstStartPath if that exists.
	Start func(context.Context) error

	DataDir, FirstStartPath, MembershipPath string
}

// HasData reports whether etcd would start from what is in dataDir.
func HasData(dataDir string) bool {
	_, err := os.Stat(filepath.Join(dataDir, "member", "wal"))
	return err == nil
}

// Join returns nil once this machine's etcd runs as a member of the founded cluster.
func (m *Member) Join(ctx context.Context) error {
	if _, err := os.Stat(m.MembershipPath); err == nil {
		if !HasData(m.DataDir) {
			return ErrDataLost
		}
		return m.Start(ctx)
	}
	record, err := api.ReadFounding(ctx, m.Store)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return errors.New("no machine has been named to found etcd: `ignitegen up` names one")
	case err != nil:
		return err
	case record.State == api.Named && record.Machine == m.Self.ID:
		err = m.found(ctx, record)
	case record.State == api.Named:
		return fmt.Errorf("machine %s has not founded etcd yet", record.Machine)
	case record.State == api.Founded:
		err = m.learn(ctx, record)
	default:
		return fmt.Errorf("generation %d of etcd is %s, since `ignitegen down` was run", record.Generation, record.State)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(membership{Version: membershipFormat, Generation: record.Generation})
	if err != nil {
		return err
	}
	return host.WriteFile(m.MembershipPath, data, 0o600)
}

func (m *Member) found(ctx context.Context, record api.Founding) (err error) {
	if !HasData(m.DataDir) {
		if err := m.grantFirstStart(record, "new", m.Self.Name+"="+memberURL(m.Self.Address, api.EtcdPeerPort)); err != nil {
			return err
		}
	}
	if record.EtcdCluster, err = m.startAndIdentify(ctx); err != nil {
		return err
	}
	record.State = api.Founded
	return record.Write(ctx, m.Store)
}

func (m *Member) learn(ctx context.Context, record api.Founding) error {
	if !HasData(m.DataDir) {
		if record.Machine == m.Self.ID {
			return ErrDataLost
		}
		members, err := m.addLearners(ctx, record)
		if err != nil {
			return err
		}
		var initial []string
		for _, member := range members {
			name := fmt.Sprintf("member-%x", member.ID) // etcd compares only the URLs
			if addressOf(member) == m.Self.Address {
				if member.Name != "" || !member.IsLearner {
					return ErrDataLost
				}
				name = m.Self.Name
			}
			initial = append(initial, name+"="+member.PeerURLs[0])
		}
		if err := m.grantFirstStart(record, "existing", strings.Join(initial, ",")); err != nil {
			return err
		}
	}
	id, err := m.startAndIdentify(ctx)
	if err == nil && id != record.EtcdCluster {
		return fmt.Errorf("%s holds the data of another etcd cluster (%x, not %x): move it away", m.DataDir, id, record.EtcdCluster)
	}
	return err
}

// addLearners adds every planned member, not only this one: etcd refuses a
// first start if the list has grown since, and that way it does not.
func (m *Member) addLearners(ctx context.Context, record api.Founding) (members []*etcdserverpb.Member, err error) {
	planned, err := m.Planned(ctx)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(planned), func(a netip.Addr) bool { return a == m.Self.Address })
	if len(others) == 0 {
		return nil, errors.New("the provider lists no other etcd machine to join")
	}
	err = m.with(ctx, others, func(ctx context.Context, client *clientv3.Client) error {
		list, err := client.MemberList(ctx)
		if err != nil {
			return err
		}
		if list.Header.ClusterId != record.EtcdCluster {
			return fmt.Errorf("the etcd at %v is not the one in the founding record", others)
		}
		for _, address := range append(others, m.Self.Address) {
			if slices.ContainsFunc(list.Members, func(member *etcdserverpb.Member) bool { return addressOf(member) == address }) {
				continue
			}
			_, err := client.MemberAddAsLearner(ctx, []string{memberURL(address, api.EtcdPeerPort)})
			if err != nil && !errors.Is(err, rpctypes.ErrPeerURLExist) && !errors.Is(err, rpctypes.ErrMemberExist) {
				return fmt.Errorf("add %s as a learner: %w", address, err)
			}
		}
		if list, err = client.MemberList(ctx); err == nil {
			members = list.Members
		}
		return err
	})
	return members, err
}

func (m *Member) grantFirstStart(record api.Founding, state, members string) error {
	return host.WriteFile(m.FirstStartPath, fmt.Appendf(nil,
		"ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER=%s\nETCD_INITIAL_CLUSTER_TOKEN=%s-%d\n",
		state, members, m.Cluster, record.Generation), 0o600)
}

// startAndIdentify returns the cluster id of the running member, and takes the grant back.
func (m *Member) startAndIdentify(ctx context.Context) (id uint64, err error) {
	if err := m.Start(ctx); err != nil {
		return 0, err
	}
	if err := m.with(ctx, []netip.Addr{m.Self.Address}, func(ctx context.Context, client *clientv3.Client) error {
		status, err := statusOf(ctx, client)
		if err == nil {
			id = status.Header.ClusterId
		}
		return err
	}); err != nil {
		return 0, err
	}
	return id, os.RemoveAll(m.FirstStartPath)
}
