package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrLastVoter is returned for the member that has the only sure copy of the data.
var ErrLastVoter = errors.New("is etcd's only voting member, so it holds the last copy of the cluster's data")

func othersVote(members []*etcdserverpb.Member, address netip.Addr) bool {
	return slices.ContainsFunc(members, func(m *etcdserverpb.Member) bool { return addressOf(m) != address && !m.IsLearner })
}

// IsLastVoter reports whether the member at that address answers, and says so.
func (d Dialer) IsLastVoter(ctx context.Context, address netip.Addr) (last bool) {
	_ = d.with(ctx, []netip.Addr{address}, func(ctx context.Context, client *clientv3.Client) error {
		list, err := client.MemberList(ctx)
		last = err == nil && !othersVote(list.Members, address)
		return err
	})
	return last
}

// Remove takes the member at that address out of the cluster, if there is one.
// asker is the calling machine, which could not finish the job without its own member.
func Remove(ctx context.Context, client *clientv3.Client, address, asker netip.Addr) error {
	list, err := client.MemberList(ctx)
	if err != nil {
		return fmt.Errorf("list etcd's members: %w", err)
	}
	i := slices.IndexFunc(list.Members, func(m *etcdserverpb.Member) bool { return addressOf(m) == address })
	if i < 0 {
		return nil
	}
	leaving := list.Members[i]
	if !othersVote(list.Members, address) {
		return ErrLastVoter
	}
	if address == asker {
		return errors.New("a member cannot remove itself: another server must answer")
	}
	// etcd itself refuses if too few healthy voters would be left.
	if _, err := client.MemberRemove(ctx, leaving.ID); err != nil {
		return fmt.Errorf("etcd does not let the member go: %w; the others must have been healthy for 5 seconds", err)
	}
	return nil
}
