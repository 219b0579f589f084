package wait_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ignitegen/ignitegen/internal/wait"
)

var (
	errRefused = errors.New("connection refused")
	errBroken  = errors.New("broken")
)

func TestFor(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	give := func(err error) func(context.Context) error { return func(context.Context) error { return err } }
	tests := []struct {
		name string
		// So many tries are refused before last is called.
		refusals int
		last     func(context.Context) error
		want     error
		wantText string
	}{
		{name: "holds at once", last: give(nil)},
		{name: "holds after some tries", refusals: 5, last: give(nil)},
		{name: "stopped", refusals: 1, last: give(wait.Stop(errBroken)), want: errBroken, wantText: "broken"},
		{name: "stopped from deeper down", last: give(fmt.Errorf("ask: %w", wait.Stop(errBroken))), want: errBroken, wantText: "broken"},
		{name: "time runs out, and the last cause is given", refusals: 1, last: give(errBroken), want: errBroken, wantText: "waited 1m0s for etcd: broken"},
		{name: "a try cut short hides no cause", refusals: 1, last: hang, want: errRefused, wantText: "waited 1m0s for etcd: connection refused"},
		{name: "the only try is cut short", last: hang, want: context.DeadlineExceeded, wantText: "waited 1m0s for etcd: context deadline exceeded"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tries := 0
				err := wait.For(t.Context(), "etcd", time.Minute, func(ctx context.Context) error {
					if tries++; tries <= tt.refusals {
						return errRefused
					}
					return tt.last(ctx)
				})
				if !errors.Is(err, tt.want) || err != nil && err.Error() != tt.wantText {
					t.Errorf("got %v; want %q", err, tt.wantText)
				}
			})
		})
	}
}

func TestForEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		tries := 0
		err := wait.For(ctx, "etcd", time.Hour, func(context.Context) error {
			tries++
			cancel()
			return errRefused
		})
		if tries != 1 || !errors.Is(err, errRefused) {
			t.Errorf("got %v after %d tries; want the first try's error", err, tries)
		}
	})
}

// The clock is synctest's, so these figures are exact on any machine.
func TestForNoticesSoonWithoutSpinning(t *testing.T) {
	for _, tt := range []struct {
		readyAfter, mostLate time.Duration
		mostTries            int
	}{
		{readyAfter: 110 * time.Millisecond, mostLate: 20 * time.Millisecond, mostTries: 10},
		{readyAfter: 10 * time.Second, mostLate: 300 * time.Millisecond, mostTries: 200},
		{readyAfter: 10 * time.Minute, mostLate: 2 * time.Second, mostTries: 600},
	} {
		t.Run("ready after "+tt.readyAfter.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ready, tries := time.Now().Add(tt.readyAfter), 0
				err := wait.For(t.Context(), "etcd", time.Hour, func(context.Context) error {
					if tries++; time.Now().Before(ready) {
						return errRefused
					}
					return nil
				})
				if late := time.Since(ready); err != nil || late > tt.mostLate || tries > tt.mostTries {
					t.Errorf("got %v, %s late, after %d tries", err, late, tries)
				}
			})
		})
	}
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !wait.Sleep(ctx, time.Second) {
			t.Error("a pause within the deadline was cut short")
		}
		if wait.Sleep(ctx, time.Hour) {
			t.Error("a pause outlasted its context")
		}
	})
}
