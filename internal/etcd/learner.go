package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/ignitegen/ignitegen/internal/api"
)

const (
	// joinLock lets one member start at a time. etcd refuses a first start if the
	// member list has grown since, and two that start together wait 14 s for each other.
	joinLock = "/nodeagent/joining"
	// joinLockSeconds is how long a machine that died while joining holds the others up.
	joinLockSeconds = 10
)

func (m *Member) learn(ctx context.Context, record api.Founding) error {
	if HasData(m.DataDir) {
		return m.startInCluster(ctx, record)
	}
	planned, err := m.Planned(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(planned), func(a netip.Addr) bool { return a == m.Self.Address })
	if len(others) == 0 && record.Machine == m.Self.ID {
		return ErrDataLost
	} else if len(others) == 0 {
		return errors.New("the provider lists no other etcd machine to join")
	}
	return m.with(ctx, others, func(attempt context.Context, client *clientv3.Client) error {
		lease, err := client.Grant(attempt, joinLockSeconds)
		if err != nil {
			return err
		}
		session, err := concurrency.NewSession(client, concurrency.WithLease(lease.ID), concurrency.WithTTL(joinLockSeconds))
		if err != nil {
			return err
		}
		defer func() { _ = session.Close() }()
		if lease.ClusterId != record.EtcdCluster {
			return fmt.Errorf("the etcd at %v is not the one in the founding record", others)
		}
		if err := concurrency.NewMutex(session, joinLock).Lock(attempt); err != nil {
			return fmt.Errorf("another member is joining: %v", err) //nolint:errorlint // not a sign that etcd is down
		}
		members, err := m.addSelf(attempt, client)
		if err != nil {
			return err
		}
		if err := m.grantFirstStart(record, "existing", members); err != nil {
			return err
		}
		return m.startInCluster(ctx, record)
	})
}

// addSelf adds this machine as a learner, or resumes its entry, and returns all members as etcd wants them.
func (m *Member) addSelf(ctx context.Context, client *clientv3.Client) (string, error) {
	list, err := client.MemberList(ctx)
	if err != nil {
		return "", err
	}
	members := list.Members
	if !slices.ContainsFunc(members, func(member *etcdserverpb.Member) bool { return addressOf(member) == m.Self.Address }) {
		added, err := client.MemberAddAsLearner(ctx, []string{memberURL(m.Self.Address, api.EtcdPeerPort)})
		if err != nil {
			return "", fmt.Errorf("add this machine as a learner: %w", err)
		}
		members = added.Members
	}
	var initial []string
	for _, member := range members {
		name := fmt.Sprintf("member-%x", member.ID) // etcd compares only the URLs
		if addressOf(member) == m.Self.Address {
			// An entry has a name once its member has run.
			if member.Name != "" || !member.IsLearner {
				return "", ErrDataLost
			}
			name = m.Self.Name
		}
		initial = append(initial, name+"="+member.PeerURLs[0])
	}
	return strings.Join(initial, ","), nil
}

func (m *Member) startInCluster(ctx context.Context, record api.Founding) error {
	id, err := m.startAndIdentify(ctx)
	if err == nil && id != record.EtcdCluster {
		return fmt.Errorf("%s holds the data of another etcd cluster (%x, not %x): move it away", m.DataDir, id, record.EtcdCluster)
	}
	return err
}
