package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ignitegen/ignitegen/internal/systemd"
)

// crashLimit is how many exits in a row show that a unit will not start.
const crashLimit = 5

// crashes holds, for each unit that is not healthy, its restart count when it was first seen so.
type crashes struct {
	mu    sync.Mutex
	since map[string]int
}

func (c *crashes) exits(unit string, restarts int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if before, seen := c.since[unit]; !seen || restarts < before {
		c.since[unit] = restarts
	}
	return restarts - c.since[unit]
}

func (c *crashes) forget(unit string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.since, unit)
}

// watching explains a failing try by the unit's own last words, if it keeps exiting.
func (a *Agent) watching(unit string, try func(context.Context) error) func(context.Context) error {
	var looked time.Time
	var crashed error
	return func(ctx context.Context) error {
		err := try(ctx)
		if err == nil {
			a.crashes.forget(unit)
			return nil
		}
		if time.Since(looked) > time.Second {
			looked, crashed = time.Now(), a.crashLoop(ctx, unit)
		}
		return cmp.Or(crashed, err)
	}
}

func (a *Agent) crashLoop(ctx context.Context, unit string) error {
	restarts, err := a.units.Restarts(ctx, unit)
	if err != nil {
		return nil //nolint:nilerr // the try's own error then stands
	}
	exits := a.crashes.exits(unit, restarts)
	if exits < 2 {
		return nil
	}
	err = fmt.Errorf("it keeps exiting: %s", systemd.LastWords(ctx, unit))
	if exits >= crashLimit {
		return brokenError{err}
	}
	return err
}
