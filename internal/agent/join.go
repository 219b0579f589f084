package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// Join installs the resident agent, and returns once a pass that began since has held.
func (a *Agent) Join(ctx context.Context, role spec.Role, limit time.Duration) error {
	began := time.Now()
	self := a.disk.snapshot().Machine
	if self.ID == "" {
		var err error
		if self, err = a.provider.Self(ctx); err != nil {
			return err
		}
	}
	if self.Role != role {
		return fmt.Errorf("%s is in pool %q, whose role is %s, not %s: run `nodeagent join --role %[3]s`", self.Name, self.Pool, self.Role, role)
	}
	before, err := a.units.State(ctx, roles.AgentUnit)
	if err != nil {
		return err
	}
	if err := a.host.Apply(ctx, roles.Agent(a.executable)); err != nil {
		return err
	}
	if before.Running {
		if err := a.units.Reload(ctx, roles.AgentUnit); err != nil {
			return err
		}
	}
	return wait.For(ctx, self.Name+" to serve", limit, func(context.Context) error {
		report, err := LastReport()
		switch {
		case err != nil:
			return err
		case report.Ready && report.Checked.After(began):
			return nil
		case report.Broken() && report.Time.After(began):
			return wait.Stop(errors.New(report.Story()))
		}
		return errors.New(report.Story())
	})
}
