package etcd

import (
	"context"
	"errors"
	"net/netip"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	turnPrefix = "/nodeagent/turns/"
	// turnSeconds outlasts the restart of a program.
	turnSeconds = 45
)

// TakeTurn returns nil to one caller at a time. A turn ends by itself, so a dead machine holds nobody up.
func (d Dialer) TakeTurn(ctx context.Context, members []netip.Addr, at string) error {
	return d.with(ctx, members, func(ctx context.Context, client *clientv3.Client) error {
		lease, err := client.Grant(ctx, turnSeconds)
		if err != nil {
			return err
		}
		key := turnPrefix + at
		result, err := client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
			Then(clientv3.OpPut(key, "", clientv3.WithLease(lease.ID))).Commit()
		if err == nil && !result.Succeeded {
			return errors.New("it is another machine's turn at " + at)
		}
		return err
	})
}
