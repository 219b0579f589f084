package control

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func newWorldOfOwnMachines(t *testing.T) *world {
	w := newWorld(t)
	w.revision.Spec.Provider, w.revision.Spec.None = spec.ProviderNone, &spec.None{Servers: []string{"192.0.2.250"}}
	return w
}

func (w *world) proof(pool, name string, host byte) provider.Proof {
	token, err := w.etcd.Bundle.NewToken(pool, pki.NewMachineID(), time.Now().Add(time.Hour))
	must(w.t, err)
	return provider.Proof{Token: token, Name: name, Address: netip.AddrFrom4([4]byte{192, 0, 2, host})}
}

func (w *world) operator(at master) *api.Client {
	certificate, err := w.etcd.Bundle.OperatorCertificate()
	must(w.t, err)
	client := api.NewClient(at.address.String(), w.etcd.Bundle.Root.Certificate, certificate)
	w.t.Cleanup(client.Close)
	return client
}

func TestATokenIsSpentOnOneKeyForGood(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	at, proof := w.master(), w.proof("worker", "a", 1)
	must(t, errorOf(w.caller("a")(at).Preview(t.Context(), proof)))
	holder := w.caller("a")(at)
	first, err := holder.Enrol(t.Context(), proof)
	must(t, err)
	// As after a lost reply, with a token that has expired since.
	again, err := holder.Enrol(t.Context(), provider.Proof{})
	must(t, err)
	equal(t, "the machine", again.Machine, first.Machine)

	other := provider.Proof{Token: proof.Token, Name: "b", Address: proof.Address.Next()}
	wantRefusal(t, errorOf(w.caller("b")(at).Enrol(t.Context(), other)), "the token was used by a")
	must(t, holder.Leave(t.Context()))
	must(t, holder.Leave(t.Context()))
	wantRefusal(t, errorOf(holder.Enrol(t.Context(), proof)), "the token was used by a")
	must(t, errorOf(holder.Enrol(t.Context(), w.proof("worker", "a", 1))))
}

func TestOneOfManyCallersWithOneTokenGetsIn(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	masters, token := []master{w.master(), w.master()}, w.proof("worker", "", 0).Token
	const callers = 8
	results := make(chan error)
	for i := range callers {
		proof := provider.Proof{Token: token, Name: fmt.Sprint("w", i), Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
		client := w.caller(proof.Name)(masters[i%2])
		go func() { results <- errorOf(client.Enrol(t.Context(), proof)) }()
	}
	admitted := 0
	for range callers {
		if err := <-results; err == nil {
			admitted++
		} else {
			wantRefusal(t, err, "the token was used")
		}
	}
	equal(t, "machines admitted", admitted, 1)
}

func TestANameOrAddressHasOneHolder(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	at := w.master()
	must(t, errorOf(w.caller("a")(at).Enrol(t.Context(), w.proof("worker", "a", 1))))
	for _, proof := range []provider.Proof{w.proof("worker", "a", 2), w.proof("master", "b", 1)} {
		wantRefusal(t, errorOf(w.caller(proof.Name)(at).Enrol(t.Context(), proof)), "ignitegen remove a")
	}
	// Nor does a stranger free the name by leaving under it.
	must(t, w.caller("a")(at).Leave(t.Context()))
	wantRefusal(t, errorOf(w.caller("a")(at).Enrol(t.Context(), w.proof("worker", "a", 2))), "ignitegen remove a")
	must(t, w.operator(at).Remove(t.Context(), "a"))
	must(t, errorOf(w.caller("a")(at).Enrol(t.Context(), w.proof("worker", "a", 2))))
}

func TestOnlyAnEnrolledControlPlaneMachineGetsTheBundle(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	at := w.master()
	for i, pool := range []string{"etcd", "master", "worker"} {
		client, proof := w.caller(pool)(at), w.proof(pool, pool, byte(i+1))
		preview, err := client.Preview(t.Context(), proof)
		must(t, err)
		welcome, err := client.Enrol(t.Context(), proof)
		must(t, err)
		equal(t, pool+"'s bundles", []bool{preview.Bundle != nil, welcome.Bundle != nil}, []bool{false, pool != "worker"})
	}
}

func TestAMachineIsNoOperator(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	at := w.master()
	client := w.caller("operator")(at)
	must(t, errorOf(client.Enrol(t.Context(), w.proof("worker", "operator", 1))))
	for _, err := range []error{
		errorOf(client.Overview(t.Context())), errorOf(client.Logs(t.Context(), "master")),
		client.Remove(t.Context(), "master"), client.Revise(t.Context(), w.signed),
	} {
		wantRefusal(t, err, "only the cluster's operator")
	}
	must(t, errorOf(w.operator(at).Overview(t.Context())))
}

func TestAServerIsKnownByItsRoot(t *testing.T) {
	w := newWorldOfOwnMachines(t)
	server := w.master().address.String()
	digest, err := w.etcd.Bundle.RootDigest()
	must(t, err)
	root, err := api.FindRoot(t.Context(), server, digest)
	must(t, err)
	equal(t, "the root", root, w.etcd.Bundle.Root.Certificate)
	if _, err := api.FindRoot(t.Context(), server, "sha256:00"); !errors.Is(err, api.ErrOtherCluster) {
		t.Errorf("for another digest, error = %v", err)
	}
}
