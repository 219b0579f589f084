package host_test

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/systemd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a directory and a stand-in for systemd. Both outlive an agent.
type machine struct {
	t      *testing.T
	root   string
	now    time.Time
	signer *signer

	active map[string]bool
	calls  []string
	// Calls with this verb fail.
	refuse string
}

func newMachine(t *testing.T) *machine {
	return &machine{t: t, root: t.TempDir(), now: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC), active: map[string]bool{}}
}

// agent returns a Host that remembers nothing, as after a kill.
func (m *machine) agent() *host.Host {
	return &host.Host{
		Root: m.root, Units: m, Artifacts: &artifact.Cache{Dir: m.path("/cache")},
		Sign: m.signer.sign, Now: func() time.Time { return m.now }, Log: slog.New(slog.DiscardHandler),
	}
}

// apply applies plans, and checks what systemd was asked since the last check.
func (m *machine) apply(wantCalls string, plans ...host.Plan) {
	m.t.Helper()
	for _, plan := range plans {
		must(m.t, m.agent().Apply(m.t.Context(), plan))
	}
	if got := strings.Join(m.calls, ", "); got != wantCalls {
		m.t.Errorf("systemd was asked %q; want %q", got, wantCalls)
	}
	m.calls = nil
}

// settled checks that applying plans now touches neither the disk nor systemd.
func (m *machine) settled(plans ...host.Plan) {
	m.t.Helper()
	// Any write moves a file's time, or its directory's, away from this one.
	long := time.Unix(1e9, 0)
	m.walk(func(path string, _ fs.FileInfo) { must(m.t, os.Chtimes(path, long, long)) })
	modes := map[string]fs.FileMode{}
	m.walk(func(path string, info fs.FileInfo) { modes[path] = info.Mode() })
	m.apply("", plans...)
	m.walk(func(path string, info fs.FileInfo) {
		if !info.ModTime().Equal(long) || info.Mode() != modes[path] {
			m.t.Errorf("%s changed, with nothing to change", strings.TrimPrefix(path, m.root))
		}
	})
}

// walk leaves links out, since they point outside the root.
func (m *machine) walk(visit func(string, fs.FileInfo)) {
	must(m.t, filepath.Walk(m.root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&fs.ModeSymlink == 0 {
			visit(path, info)
		}
		return err
	}))
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) write(name, data string, mode fs.FileMode) {
	m.t.Helper()
	must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	must(m.t, os.WriteFile(m.path(name), []byte(data), mode))
	must(m.t, os.Chmod(m.path(name), mode))
}

func (m *machine) read(name string) (string, fs.FileMode) {
	m.t.Helper()
	info, err := os.Lstat(m.path(name))
	must(m.t, err)
	data, err := os.ReadFile(m.path(name))
	must(m.t, err)
	return string(data), info.Mode()
}

func (m *machine) wantFile(want host.File) {
	m.t.Helper()
	if data, mode := m.read(want.Path); data != want.Data || mode != want.Mode {
		m.t.Errorf("%s holds %q with mode %s; want %q with %s", want.Path, data, mode, want.Data, want.Mode)
	}
}

func (m *machine) call(verb, unit string) error {
	if verb == m.refuse {
		return context.Canceled
	}
	m.calls = append(m.calls, strings.TrimSpace(verb+" "+strings.TrimSuffix(unit, ".service")))
	if verb == "start" || verb == "restart" {
		m.active[unit] = true
	}
	return nil
}

func (m *machine) State(_ context.Context, unit string) (systemd.State, error) {
	return systemd.State{Active: m.active[unit], Running: m.active[unit]}, nil
}

func (m *machine) Enable(_ context.Context, unit string) error {
	if err := m.call("enable", unit); err != nil {
		return err
	}
	must(m.t, os.MkdirAll(m.path(host.WantsDir), 0o755))
	return os.Symlink("../"+unit, m.path(host.WantsDir+"/"+unit))
}

func (m *machine) ReadAgain(context.Context) error              { return m.call("reread", "") }
func (m *machine) Start(_ context.Context, unit string) error   { return m.call("start", unit) }
func (m *machine) Restart(_ context.Context, unit string) error { return m.call("restart", unit) }
