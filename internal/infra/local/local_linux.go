package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/lab"
	"github.com/ignitegen/ignitegen/internal/provider"
	machineside "github.com/ignitegen/ignitegen/internal/provider/local"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// StateDir holds a directory for each cluster, named by its id.
const StateDir = "/var/lib/ignitegen"

var _ infra.Maker = (*local)(nil)

type local struct {
	lab        *lab.Lab
	spec       *spec.Spec
	specDir    string
	executable string
	rootFS     string
}

// New returns the resources of the cluster with that id.
func New(s *spec.Spec, specDir, id string) (infra.Infra, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("local machines are containers that only root can manage: run this with sudo")
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return &local{
		lab:  &lab.Lab{Dir: filepath.Join(StateDir, id), Supervisor: Supervisor(executable)},
		spec: s, specDir: specDir, executable: executable,
	}, nil
}

// Exists reports whether this host has a cluster with that id, or may have and hides it.
func Exists(id string) bool {
	_, err := os.Stat(filepath.Join(StateDir, id))
	return !errors.Is(err, os.ErrNotExist)
}

// Supervisor is the command by which that ignitegen runs a machine.
func Supervisor(ignitegen string) []string { return []string{ignitegen, DaemonCommand, machineDaemon} }

func (l *local) Check() error {
	for _, pool := range l.spec.Pools {
		if string(pool.Arch) != runtime.GOARCH {
			return fmt.Errorf("pool %q is %s, but local machines run on this host's processor: set its arch to %s", pool.Name, pool.Arch, runtime.GOARCH)
		}
	}
	if l.spec.Mirror == "" && !*l.spec.Local.Internet {
		return errors.New("local.internet is false and there is no mirror, so machines could download nothing: " +
			"set mirror to the directory that `make mirror` prints, or local.internet to true")
	}
	if mirror, err := l.mirror(); err != nil {
		return err
	} else if _, err := os.Stat(mirror); err != nil && filepath.IsAbs(mirror) {
		return fmt.Errorf("the spec's mirror cannot be read: %w; run `make mirror`, or correct the path", err)
	}
	return lab.CheckHost(*l.spec.Local.Internet)
}

func (l *local) Exclusive(ctx context.Context) (func(), error) {
	return lab.LockDir(ctx, l.lab.Dir, "another ignitegen to finish with this cluster")
}

func storeOf(l *lab.Lab) store.Store { return store.Dir(filepath.Join(l.Dir, "store")) }

func (l *local) Store() store.Store { return storeOf(l.lab) }

func (l *local) MirrorURL() string {
	if l.spec.Mirror == "" {
		return ""
	}
	return spec.LocalMirrorURL
}

func recordOf(m lab.Machine) provider.Machine {
	return provider.Machine{
		ID: m.ID, Name: m.Name, Address: m.Address,
		Pool: m.Tags[machineside.PoolTag], Role: spec.Role(m.Tags[machineside.RoleTag]),
	}
}

func (l *local) Machines(context.Context) ([]infra.Machine, error) {
	inventory, err := l.lab.Machines()
	var machines []infra.Machine
	for _, m := range inventory {
		machines = append(machines, infra.Machine{Machine: recordOf(m), Running: l.lab.Running(m.Name), Booted: l.lab.BootedAt(m.Name)})
	}
	return machines, err
}

func (l *local) Prepare(ctx context.Context, slow func(string)) (err error) {
	if l.rootFS, err = lab.BuildRootFS(ctx, func() {
		slow("building the machines' root filesystem in " + lab.CacheDir + " (once; about a minute)")
	}); err != nil {
		return err
	}
	if err := l.lab.EnsureNetwork(); err != nil || !*l.spec.Local.Internet {
		return err
	}
	return l.lab.ConnectInternet(ctx)
}

func (l *local) Create(_ context.Context, name string, pool spec.Pool, userData []byte) error {
	_, err := l.lab.Create(lab.Machine{
		Name: name, RootFS: l.rootFS, Ignition: pool.OS.UsesIgnition(),
		Tags: map[string]string{machineside.PoolTag: pool.Name, machineside.RoleTag: string(pool.Role)},
	}, userData)
	return err
}

func (l *local) Start(ctx context.Context) error {
	if err := l.startServices(ctx); err != nil {
		return err
	}
	machines, err := l.lab.Machines()
	for _, m := range machines {
		err = errors.Join(err, l.lab.PowerOn(m.Name))
	}
	return err
}

func (l *local) RemoveMachines(ctx context.Context) error { return l.lab.RemoveMachines(ctx) }

func (l *local) Remove(ctx context.Context) error {
	if err := l.lab.Destroy(ctx); err != nil {
		return err
	}
	_ = os.Remove(StateDir) // goes with the last cluster
	return nil
}

// diagnosis asks the agent, or whatever should have installed it.
const diagnosis = `if command -v nodeagent >/dev/null && [ -e /run/nodeagent/report.json ]; then exec nodeagent status; fi
if [ -e ` + api.AgentUnitPath + ` ]; then
	echo "the agent is installed, but does not run:"
	journalctl --boot --quiet --output=cat --lines=5 _SYSTEMD_UNIT=nodeagent.service
elif journalctl --boot --quiet --unit=` + api.BootstrapUnit + ` | grep -q .; then
	echo "user_data was applied, but the agent is not installed yet:"
	journalctl --boot --quiet --output=cat --lines=5 --unit=` + api.BootstrapUnit + ` --grep='^(?!.*nodeagent-bootstrap|Stop|Start)'
else
	echo "systemd has booted, but user_data has not started ` + api.BootstrapUnit + `:"
	tail -n 5 /var/log/cloud-init-output.log 2>/dev/null
fi`

func (l *local) Diagnose(ctx context.Context, m infra.Machine) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	console := strings.Split(l.lab.Console(m.Name), "\n")
	console = console[max(0, len(console)-5):]
	if !m.Running {
		return "it is off; its console ends with:\n" + strings.Join(console, "\n")
	}
	if l.lab.Command(ctx, m.Name, false, "test", "-d", "/run/systemd/system").Run() != nil {
		return "it has not reached systemd; its console ends with:\n" + strings.Join(console, "\n")
	}
	out, _ := l.lab.Command(ctx, m.Name, false, "sh", "-c", diagnosis).CombinedOutput()
	return strings.TrimSpace(string(out))
}

func (l *local) Command(ctx context.Context, m infra.Machine, terminal bool, words ...string) *exec.Cmd {
	return l.lab.Command(ctx, m.Name, terminal, words...)
}

func (l *local) Logs(ctx context.Context, m infra.Machine) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	out, err := l.Command(ctx, m, false, api.JournalCommand()...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s has no journal to show: %s", m.Name, l.Diagnose(ctx, m))
	}
	return out, nil
}
