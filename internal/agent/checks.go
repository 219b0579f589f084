package agent

import (
	"context"

	"github.com/ignitegen/ignitegen/internal/roles"
)

// checkMachine says why this machine cannot take its role, and changes nothing.
func (a *Agent) checkMachine(context.Context, roles.Input) error { return nil }
