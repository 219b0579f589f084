// Package wait polls for a condition, with a deadline and a name.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 2 * time.Second
)

type final struct{ error }

// Stop marks an error that waiting longer cannot mend. For returns it as it is.
func Stop(err error) error { return final{err} }

// For calls try until it returns nil. When time runs out, the error says what
// was awaited and why the last try failed.
func For(ctx context.Context, what string, limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	var cause error
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if stop, ok := errors.AsType[final](err); ok {
			return stop.error
		}
		// A try that the deadline cut short says less than the one before it.
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		// The pause grows with the wait, so that it adds a few percent at any scale.
		if !Sleep(ctx, min(max(time.Since(began)/40, shortestPause), longestPause)) {
			return fmt.Errorf("waited %s for %s: %w", time.Since(began).Round(time.Second), what, cause)
		}
	}
}

// Sleep pauses, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
