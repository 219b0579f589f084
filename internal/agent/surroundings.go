package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/roles"
)

// surroundings fits the machine to its system and its network. It returns the step that
// downloads and pulls wait for: the mirror's name may be known only to the spec's own DNS servers.
func (a *Agent) surroundings(p *pass, in roles.Input) *step {
	a.host.Artifacts.Use(artifact.Route{Proxy: in.Spec.ProxyConfig(), Trust: in.Trust})
	p.step("operating system", func(ctx context.Context) error { return a.fitSystem(ctx, in) })
	for _, manager := range roles.NetworkManagers(in) {
		if hasUnit(manager.Unit) {
			a.tell(p, manager)
		}
	}
	return p.step("name servers and registries", func(ctx context.Context) error {
		if err := a.host.Apply(ctx, roles.Registries(in)); err != nil {
			return err
		}
		return a.host.Apply(ctx, roles.NameServers(in, readResolver()))
	})
}

func (a *Agent) fitSystem(ctx context.Context, in roles.Input) error {
	plan, masked := roles.Fit(in, roles.System{OSRelease: readText("/etc/os-release"), UpdateConf: readText(roles.UpdateConf)})
	if err := a.host.Apply(ctx, plan); err != nil {
		return err
	}
	var running []string
	for _, unit := range masked {
		if state, err := a.units.State(ctx, unit); err != nil {
			return err
		} else if state.Active {
			running = append(running, unit)
		}
	}
	if len(running) == 0 {
		return nil
	}
	a.log.Info("stopping", "units", running)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "systemctl", append([]string{"stop"}, running...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("stop %v: %w: %s; see `systemctl status`", running, err, out)
	}
	// Until systemd has seen the masks, something could start them again.
	return a.units.ReadAgain(ctx)
}

// tell reloads a network manager only if its files are new to it.
func (a *Agent) tell(p *pass, manager roles.NetworkManager) {
	news := slices.ContainsFunc(manager.Plan.Files, func(f host.File) bool { return readText(f.Path) != f.Data })
	p.step(manager.Unit, func(ctx context.Context) error {
		if err := a.host.Apply(ctx, manager.Plan); err != nil || !news {
			return err
		}
		if state, err := a.units.State(ctx, manager.Unit); err != nil || !state.Running {
			return err
		}
		return a.units.Reload(ctx, manager.Unit)
	})
}

// hasUnit reports whether the distribution, or a program installed beside it, brings that unit.
func hasUnit(name string) bool {
	return slices.ContainsFunc([]string{"/usr/lib", "/lib", "/usr/local/lib", "/run"}, func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "systemd/system", name))
		return err == nil
	})
}

func readResolver() roles.Resolver {
	return roles.Resolver{System: readText(roles.ResolvConf), ResolvedUpstream: readText(roles.ResolvedUpstream)}
}

// readText takes a file that cannot be read for an empty one.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
