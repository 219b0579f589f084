package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/etcd/etcdtest"
)

var (
	eventually = etcdtest.Eventually
	errKilled  = errors.New("killed")
)

// eventuallyFails waits out the errors of a slow machine, but never a success.
func eventuallyFails(t *testing.T, try func(context.Context) error, want string) {
	t.Helper()
	eventually(t, "an error with "+want, func(ctx context.Context) error {
		err := try(ctx)
		if err == nil {
			t.Fatalf("no error; want one with %q", want)
		}
		if strings.Contains(err.Error(), want) {
			return nil
		}
		return err
	})
}

// members lists the members as the founder sees them, once all that have run are named.
func members(t *testing.T, c *etcdtest.Cluster, named int) (list []*etcdserverpb.Member) {
	t.Helper()
	client := c.Client(c.Machines[0])
	eventually(t, "the members", func(ctx context.Context) error {
		response, err := client.MemberList(ctx)
		if err != nil {
			return err
		}
		list = response.Members
		if got := count(list, func(m *etcdserverpb.Member) bool { return m.Name != "" }); got != named {
			return fmt.Errorf("%d have a name, not %d", got, named)
		}
		return nil
	})
	return list
}

func count(list []*etcdserverpb.Member, counts func(*etcdserverpb.Member) bool) (n int) {
	for _, member := range list {
		if counts(member) {
			n++
		}
	}
	return n
}

func wantMembers(t *testing.T, list []*etcdserverpb.Member, voters, learners int) {
	t.Helper()
	if got := count(list, (*etcdserverpb.Member).GetIsLearner); got != learners || len(list)-got != voters {
		t.Fatalf("want %d voters and %d learners: %v", voters, learners, list)
	}
}

// promote has every agent try, as any of them may lead, until all those machines vote.
func promote(t *testing.T, machines []*etcdtest.Machine) {
	t.Helper()
	eventually(t, "all to vote", func(ctx context.Context) (err error) {
		for _, m := range machines {
			err = errors.Join(err, m.Promote(ctx, len(machines)), m.Serving(ctx))
		}
		return err
	})
}

func record(t *testing.T, c *etcdtest.Cluster) api.Founding {
	t.Helper()
	found, err := api.ReadFounding(t.Context(), c.Store)
	must(t, err)
	return found
}

// wantDataLost wants Join to refuse, and to leave etcd no way to start.
func wantDataLost(t *testing.T, m *etcdtest.Machine) {
	t.Helper()
	starts := m.Starts
	eventuallyFails(t, m.Join, etcd.ErrDataLost.Error())
	if m.Starts != starts {
		t.Error("etcd was started")
	}
	wantNoGrant(t, m)
}

func wantNoGrant(t *testing.T, m *etcdtest.Machine) {
	t.Helper()
	if grant, err := os.ReadFile(m.FirstStartPath); err == nil {
		t.Errorf("%s is left with a first start:\n%s", m.Self.Name, grant)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}
