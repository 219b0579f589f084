package etcd_test

import (
	"context"
	"net/netip"
	"os"
	"testing"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/etcd/etcdtest"
	"github.com/ignitegen/ignitegen/internal/store"
)

func TestNothingElseGivesARightToFound(t *testing.T) {
	for _, tt := range []struct {
		name    string
		state   api.FoundingState
		founder string
		want    string
	}{
		{name: "no record", want: "no machine has been named"},
		{"another is named", api.Named, "i-9", "i-9 has not founded etcd yet"},
		{"another has founded, and is not listed", api.Founded, "i-9", "lists no other etcd machine"},
		{"down has begun", api.Ending, "i-0", "is ending"},
		{"down has ended", api.Ended, "i-0", "is ended"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := etcdtest.New(t, 1)
			if tt.state != "" {
				must(t, api.Founding{Generation: 1, State: tt.state, Machine: tt.founder}.Write(t.Context(), c.Store))
			}
			m := c.Machines[0]
			wantError(t, m.Join(t.Context()), tt.want)
			wantNoGrant(t, m)
			if m.Starts > 0 {
				t.Error("etcd was started")
			}
		})
	}
}

func TestOnlyTheNamedMachineFounds(t *testing.T) {
	t.Parallel()
	c := etcdtest.New(t, 3)
	founder := c.Machines[2]
	c.Name(founder)
	_, err := founder.Voters(t.Context(), c.Store, c.Addresses, 1)
	wantError(t, err, "etcd is named, not founded")

	// Each machine sees only itself, before the founding and after.
	for _, m := range c.Machines {
		m.Planned = func(context.Context) ([]netip.Addr, error) { return []netip.Addr{m.Self.Address}, nil }
	}
	for _, want := range []string{"has not founded", "lists no other"} {
		for _, m := range c.Machines[:2] {
			if wantError(t, m.Join(t.Context()), want); m.Starts > 0 {
				t.Errorf("%s started etcd", m.Self.Name)
			}
		}
		eventually(t, "the founding", founder.Join)
	}

	wantNoGrant(t, founder)
	eventually(t, "the founder to serve", founder.Serving)
	response, err := c.Client(founder).Get(t.Context(), "any")
	must(t, err)
	if got := record(t, c); got.State != api.Founded || got.Machine != founder.Self.ID || got.EtcdCluster != response.Header.ClusterId {
		t.Errorf("the record is %+v, and the cluster is %d", got, response.Header.ClusterId)
	}
}

// interrupted is a store whose conditional writes go through another function.
type interrupted struct {
	store.Store
	around func(write func() error) error
}

func (s interrupted) PutIf(ctx context.Context, key string, data []byte, seen store.ETag) error {
	return s.around(func() error { return s.Store.PutIf(ctx, key, data, seen) })
}

func TestAKilledFounderResumes(t *testing.T) {
	t.Parallel()
	for name, around := range map[string]func(func() error) error{
		"before it writes the record": func(func() error) error { return errKilled },
		"after it writes the record":  func(write func() error) error { _ = write(); return errKilled },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := etcdtest.New(t, 1)
			m := c.Machines[0]
			c.Name(m)
			m.Store = interrupted{c.Store, around}
			eventuallyFails(t, m.Join, errKilled.Error())
			m.Kill()

			m.Store = c.Store
			eventually(t, "the founding", m.Join)
			eventually(t, "the founder to serve", m.Serving)
			wantMembers(t, members(t, c, 1), 1, 0)
			if got := record(t, c); got.State != api.Founded {
				t.Errorf("the record is %+v", got)
			}
		})
	}
}

func TestAFounderThatWasReplacedMeanwhileIsNoMember(t *testing.T) {
	t.Parallel()
	c := etcdtest.New(t, 3)
	late, founder, learner := c.Machines[0], c.Machines[1], c.Machines[2]
	c.Name(late)
	late.Store = interrupted{c.Store, func(write func() error) error { c.Name(founder); return write() }}
	eventuallyFails(t, late.Join, store.ErrConflict.Error())
	eventually(t, "the founding", founder.Join)

	eventuallyFails(t, late.Join, "holds the data of another etcd cluster")
	learner.Planned = func(context.Context) ([]netip.Addr, error) { return c.Addresses[:1], nil }
	eventuallyFails(t, learner.Join, "not the one in the founding record")
	wantMembers(t, members(t, c, 1), 1, 0)
}

func TestAMemberBootsFromItsOwnDisk(t *testing.T) {
	t.Parallel()
	c := etcdtest.Founded(t, 1)
	m := c.Machines[0]
	_, err := c.Client(m).Put(t.Context(), "key", "kept")
	must(t, err)
	m.Kill()

	m.Store, m.Planned = nil, nil
	must(t, m.Join(t.Context()))
	eventually(t, "the member to serve", m.Serving)
	response, err := c.Client(m).Get(t.Context(), "key")
	must(t, err)
	if len(response.Kvs) != 1 {
		t.Error("an acknowledged write is lost")
	}
}

func TestAFounderWithoutItsDataNeverFoundsAgain(t *testing.T) {
	t.Parallel()
	c := etcdtest.Founded(t, 1)
	m, before := c.Machines[0], record(t, c)
	m.Kill()
	// First etcd's data is lost, and then the whole disk.
	for _, lost := range []string{m.DataDir, m.MembershipPath} {
		must(t, os.RemoveAll(lost))
		wantDataLost(t, m)
	}
	if after := record(t, c); after != before {
		t.Errorf("the record went from %+v to %+v", before, after)
	}
}
