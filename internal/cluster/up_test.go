package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

func TestFirstUp(t *testing.T) {
	f := newFake(t)
	c := f.cluster(demo + "- {name: arm, role: worker, count: 1, arch: arm64}\n")
	plan, err := c.Plan(t.Context())
	must(t, err)
	equal(t, "planned machines", plan.Create, []string{"c-m-00", "c-m-01", "c-m-02", "c-w-00", "c-arm-00"})
	equal(t, "changes made by Plan", f.changes, nil)

	// A machine may ask for these as soon as it exists.
	f.around = func(call string, do func() error) error {
		if call == "create c-m-00" {
			keys, _ := f.dir.List(t.Context(), "")
			equal(t, "the store before any machine", keys, []string{"agents/amd64-digest", "agents/arm64-digest", "bundle", "revision"})
		}
		return do()
	}
	must(t, c.up(t.Context()))
	equal(t, "machines", len(f.machines), len(plan.Create))
	equal(t, "founders", f.founders, []string{"c-m-00"})

	agent, _, err := f.dir.Get(t.Context(), "agents/arm64-digest")
	must(t, err)
	equal(t, "the arm64 agent", string(agent), "agent for arm64")
	if userData := string(f.machine("c-arm-00").userData); !strings.Contains(userData, "agents/arm64-digest") {
		t.Errorf("the arm64 machine does not get that agent:\n%s", userData)
	}
	hints, _, err := store.GetJSON[api.Hints](t.Context(), f.dir, api.HintsKey)
	must(t, err)
	equal(t, "hinted masters", fmt.Sprint(hints.Masters), "[192.0.2.1 192.0.2.2 192.0.2.3]")
}

func TestSecondUpChangesNothing(t *testing.T) {
	f := running(t, demo)
	plan, err := f.cluster(demo).Plan(t.Context())
	must(t, err)
	equal(t, "the plan", plan.String(), "  nothing to change")

	// A newer ignitegen no longer has the pinned agent, and does not need it.
	later := options()
	later.Agent = func(spec.Arch) ([]byte, error) { return nil, errors.New("another agent") }
	must(t, f.cluster(demo).Up(t.Context(), later))
	equal(t, "changes", f.changes, nil)
}

func TestUpMendsOnlyWhatIsMissing(t *testing.T) {
	f := running(t, demo)
	f.machine("c-m-01").Running = false
	f.lose("c-w-00")
	plan, err := f.cluster(demo).Plan(t.Context())
	must(t, err)
	equal(t, "the plan", plan.String(), "  ~ c-m-01: power on\n  + c-w-00 (worker, cloud-init)")
	must(t, f.cluster(demo).up(t.Context()))
	equal(t, "changes", f.changes, []string{"create c-w-00", "start c-m-01", "start c-w-00"})
}

func wantMadeOnce(t *testing.T, f *fake) {
	t.Helper()
	equal(t, "founders", f.founders, []string{"c-m-00"})
	equal(t, "writes of the founding record", len(f.changed("put founding")), 1)
	equal(t, "writes of the revision", len(f.changed("put revision")), 1)
	equal(t, "machines", f.changed("create"), []string{"create c-m-00", "create c-m-01", "create c-m-02", "create c-w-00"})
}

func TestUpKilledAtAnyCallIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	killAtEachCall(t, func(t *testing.T) (*fake, func(context.Context) error) {
		f := newFake(t)
		return f, f.cluster(demo).up
	}, func(t *testing.T, f *fake) {
		must(t, f.cluster(demo).up(t.Context()))
		wantMadeOnce(t, f)
	})
}

func TestUpsAtOnceMakeOneCluster(t *testing.T) {
	f := newFake(t)
	var group errgroup.Group
	for range 3 {
		c := f.cluster(demo)
		group.Go(func() error { return c.up(t.Context()) })
	}
	must(t, group.Wait())
	wantMadeOnce(t, f)
}

func TestUpRefusesBeforeAnyChange(t *testing.T) {
	t.Run("user_data is too large", func(t *testing.T) {
		f := newFake(t)
		large := demo + "- {name: big, role: worker, cloudInit: 'final_message: " + strings.Repeat("x", 16384) + "'}\n"
		wantError(t, f.cluster(large).up(t.Context()), `pool "big"`, "at most 16384", "largest parts")
		equal(t, "changes", f.changes, nil)
	})
	t.Run("the pinned agent is not at hand", func(t *testing.T) {
		f, without := newFake(t), options()
		without.Agent = func(spec.Arch) ([]byte, error) { return nil, errors.New("another agent") }
		wantError(t, f.cluster(demo).Up(t.Context(), without), "another agent")
		equal(t, "changes", f.changes, nil)
	})
	t.Run("the stored revision is not as signed", func(t *testing.T) {
		f := running(t, demo)
		signed, err := testBundle().SignRevision(f.revision())
		must(t, err)
		signed.Document = append(signed.Document, ' ')
		f.put(api.RevisionKey, signed)
		wantError(t, f.cluster(demo).up(t.Context()), "not signed by this cluster's operator")
		equal(t, "changes", f.changes, nil)
	})
}
