package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// fake is a provider and its store. Its machines' agents are in agents_test.go.
type fake struct {
	t        *testing.T
	dir      store.Dir
	turn     sync.Mutex
	mu       sync.Mutex
	machines []*machine
	made     int
	// changes lists the operator's calls that changed something.
	changes []string
	// founders lists the machines that have founded etcd.
	founders []string
	// around, if set, stands between the operator and each call.
	around func(call string, do func() error) error
}

type machine struct {
	infra.Machine
	userData []byte
	etcdData bool
	// mute keeps its agent from doing anything.
	mute bool
	// edit changes its report.
	edit func(*api.Report)
}

func (f *fake) call(name string, do func() error) error {
	locked := func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		return do()
	}
	if f.around != nil {
		return f.around(name, locked)
	}
	return locked()
}

func (f *fake) change(name string, do func() error) error {
	return f.call(name, func() error {
		err := do()
		if err == nil {
			f.changes = append(f.changes, name)
		}
		return err
	})
}

func nothing() error { return nil }

func (f *fake) Check() error       { return f.call("check", nothing) }
func (f *fake) Store() store.Store { return f }
func (f *fake) MirrorURL() string  { return "" }

func (f *fake) Exclusive(context.Context) (func(), error) {
	if err := f.call("exclusive", nothing); err != nil {
		return nil, err
	}
	f.turn.Lock()
	return f.turn.Unlock, nil
}

func (f *fake) Machines(context.Context) (machines []infra.Machine, err error) {
	err = f.call("machines", func() error {
		for _, m := range f.machines {
			machines = append(machines, m.Machine)
		}
		return nil
	})
	return machines, err
}

func (f *fake) Endpoints(context.Context) (infra.Endpoints, error) {
	return infra.Endpoints{API: "https://api.test"}, f.call("endpoints", nothing)
}

func (f *fake) Prepare(context.Context, func(string)) error { return f.call("prepare", nothing) }

// Create makes a second machine of one name if it is asked to, as a cloud would.
func (f *fake) Create(_ context.Context, name string, pool spec.Pool, userData []byte) error {
	return f.change("create "+name, func() error {
		f.made++
		f.machines = append(f.machines, &machine{userData: userData, Machine: infra.Machine{Machine: provider.Machine{
			ID: fmt.Sprint("i-", f.made), Name: name, Pool: pool.Name, Role: pool.Role,
			Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(f.made)}),
		}}})
		return nil
	})
}

func (f *fake) Start(context.Context) error {
	return f.call("start", func() error {
		for _, m := range f.machines {
			if !m.Running {
				m.Running, m.Booted = true, time.Now()
				f.changes = append(f.changes, "start "+m.Name)
			}
		}
		return nil
	})
}

func (f *fake) RemoveMachines(context.Context) error {
	return f.change("remove machines", func() error { f.machines = nil; return nil })
}

func (f *fake) Remove(context.Context) error {
	return f.change("remove", func() error { return os.RemoveAll(string(f.dir)) })
}

func (f *fake) Diagnose(_ context.Context, m infra.Machine) string { return "the console of " + m.Name }

func (f *fake) Logs(context.Context, infra.Machine) ([]byte, error) { return nil, nil }

func (f *fake) Command(context.Context, infra.Machine, bool, ...string) *exec.Cmd { return nil }

func (f *fake) Get(ctx context.Context, key string) (data []byte, tag store.ETag, err error) {
	err = f.call("get "+key, func() (err error) { data, tag, err = f.dir.Get(ctx, key); return err })
	return data, tag, err
}

func (f *fake) Put(ctx context.Context, key string, data []byte) error {
	return f.change("put "+key, func() error { return f.dir.Put(ctx, key, data) })
}

func (f *fake) PutIf(ctx context.Context, key string, data []byte, seen store.ETag) error {
	return f.change("put "+key, func() error { return f.dir.PutIf(ctx, key, data, seen) })
}

// List has the agents act whenever the operator looks for their reports, so that no test needs a clock.
func (f *fake) List(ctx context.Context, prefix string) (keys []string, err error) {
	err = f.call("list "+prefix, func() (err error) {
		if prefix == api.ReportsPrefix {
			f.runAgents()
		}
		keys, err = f.dir.List(ctx, prefix)
		return err
	})
	return keys, err
}

func (f *fake) machine(name string) *machine {
	return f.machines[slices.IndexFunc(f.machines, func(m *machine) bool { return m.Name == name })]
}

func (f *fake) lose(name string) {
	f.machines = slices.DeleteFunc(f.machines, func(m *machine) bool { return m.Name == name })
}

func (f *fake) changed(prefix string) []string {
	return slices.DeleteFunc(slices.Clone(f.changes), func(c string) bool { return !strings.HasPrefix(c, prefix) })
}

var errKilled = errors.New("killed")

// killed runs a command that dies at the first call that matches, before or after that
// call takes effect. It reports whether the command got that far.
func (f *fake) killed(command func(context.Context) error, at func(call string) bool, after bool) (dead bool) {
	f.t.Helper()
	ctx, cancel := context.WithCancel(f.t.Context())
	defer cancel()
	f.around = func(call string, do func() error) error {
		if dead {
			return errKilled
		}
		if dead = at(call); !dead {
			return do()
		}
		if after {
			_ = do()
		}
		cancel()
		return errKilled
	}
	err := command(ctx)
	if f.around = nil; dead == (err == nil) {
		f.t.Fatalf("killed = %t, and the command returned %v", dead, err)
	}
	return dead
}
