package control

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// wantNotEnrolled wants every call that needs a pin to be refused.
func (w *world) wantNotEnrolled(client *api.Client) {
	w.t.Helper()
	key, _, err := pki.NewKey(spec.ECDSAP256)
	must(w.t, err)
	_, signErr := client.Sign(w.t.Context(), pki.KubeletClient, key.Public())
	_, followErr := w.view(client)
	for _, err := range []error{signErr, followErr, client.CompleteNode(w.t.Context()), errorOf(client.Report(w.t.Context(), api.Report{}))} {
		wantRefusal(w.t, err, "is enrolled with this key")
	}
}

func TestEnrolmentPinsAMachineToItsKey(t *testing.T) {
	w := newWorld(t)
	one, other := w.master(), w.master()
	m := w.machine("a", spec.RoleWorker)
	proof, first, second := provider.Proof{ID: m.ID}, w.caller("a"), w.caller("a")
	w.wantNotEnrolled(first(one))

	for _, at := range []master{one, one, other} {
		must(t, errorOf(first(at).Enrol(t.Context(), proof)))
		wantRefusal(t, errorOf(second(at).Enrol(t.Context(), proof)), "a is enrolled with another key")
		w.wantNotEnrolled(second(at))
		view, err := w.view(first(at))
		must(t, err)
		equal(t, "peers", view.Peers, []api.Peer{{ID: m.ID, Name: "a", Pool: "worker", Role: spec.RoleWorker, Address: m.Address, PodCIDR: netip.MustParsePrefix("10.8.0.0/24")}})
	}
}

func TestRefusedEnrolments(t *testing.T) {
	w := newWorld(t)
	at := w.master()
	for _, tt := range []struct{ name, id, want string }{
		{"unknown to the provider", "i-99", provider.ErrUnproven.Error()},
		{"no proof", "", provider.ErrUnproven.Error()},
		{"a pool that the revision lacks", w.machineIn("old", "a", spec.RoleWorker).ID, `no worker pool "old"`},
		{"a role that is not its pool's", w.machineIn("worker", "a", spec.RoleMaster).ID, `no master pool "worker"`},
		{"an oversized request", strings.Repeat("x", maxRequest), "at most"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			wantRefusal(t, errorOf(w.caller("a")(at).Enrol(t.Context(), provider.Proof{ID: tt.id})), tt.want)
		})
	}
	if err := errorOf(w.caller("a")(at).Enrol(t.Context(), provider.Proof{ID: "outage"})); !strings.Contains(fmt.Sprint(err), "503") {
		t.Errorf("error = %v; an outage is worth another try, so want a 503", err)
	}
	pinned, _, err := at.connected.Load().all(t.Context())
	must(t, err)
	equal(t, "pins", pinned, nil)
}

func TestAKeyCannotTakeAnothersName(t *testing.T) {
	w := newWorld(t)
	at := w.master()
	w.enrol(w.machine("b", spec.RoleWorker), at)
	misnamed := w.caller("b")(at)
	must(t, errorOf(misnamed.Enrol(t.Context(), provider.Proof{ID: w.machine("a", spec.RoleWorker).ID})))
	w.wantNotEnrolled(misnamed)
}

func TestAReplacementKeepsThePodRangeAndEndsTheOldKey(t *testing.T) {
	w := newWorld(t)
	at := w.master()
	old := w.enrol(w.machine("a", spec.RoleWorker), at)
	m := w.machine("a", spec.RoleWorker)
	view, err := w.view(w.enrol(m, at))
	must(t, err)
	equal(t, "peers", view.Peers, []api.Peer{{ID: m.ID, Name: "a", Pool: "worker", Role: spec.RoleWorker, Address: m.Address, PodCIDR: netip.MustParsePrefix("10.8.0.0/24")}})
	w.wantNotEnrolled(old)
}

func TestEnrolmentsAtOnceGetDistinctRangesUntilNoneIsLeft(t *testing.T) {
	w := newWorld(t)
	masters := []master{w.master(), w.master()}
	var group errgroup.Group
	var client *api.Client
	want := map[string]bool{}
	for i := range 16 {
		m := w.machine(fmt.Sprint("w", i), spec.RoleWorker)
		own := w.caller(m.Name)(masters[i%2])
		group.Go(func() error { return errorOf(own.Enrol(t.Context(), provider.Proof{ID: m.ID})) })
		client, want[fmt.Sprintf("10.8.%d.0/24", i)] = own, true
	}
	must(t, group.Wait())

	last := provider.Proof{ID: w.machine("last", spec.RoleWorker).ID}
	wantRefusal(t, errorOf(w.caller("last")(masters[0]).Enrol(t.Context(), last)), "10.8.0.0/20 has no /24 left")
	view, err := w.view(client)
	must(t, err)
	got := map[string]bool{}
	for _, peer := range view.Peers {
		got[peer.PodCIDR.String()] = true
	}
	equal(t, "peers", len(view.Peers), 16)
	equal(t, "ranges", got, want)
}

func TestOfTwoKeysAtOnceOneIsPinned(t *testing.T) {
	w := newWorld(t)
	masters := []master{w.master(), w.master()}
	for i := range 8 {
		m := w.machine(fmt.Sprint("w", i), spec.RoleWorker)
		results := make(chan error)
		for _, at := range masters {
			client := w.caller(m.Name)(at)
			go func() { results <- errorOf(client.Enrol(t.Context(), provider.Proof{ID: m.ID})) }()
		}
		won, lost := <-results, <-results
		if won != nil {
			won, lost = lost, won
		}
		must(t, won)
		wantRefusal(t, lost, "another key")
	}
}
