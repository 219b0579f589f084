package control

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestAWorkerGetsOnlyAWorkersCertificates(t *testing.T) {
	w := newWorld(t)
	client := w.enrol(w.machine("a", spec.RoleWorker), w.master())
	key, _, err := pki.NewKey(spec.ECDSAP256)
	must(t, err)
	publicKey, err := x509.MarshalPKIXPublicKey(key.Public())
	must(t, err)

	// The address is the provider's, though the call comes from loopback.
	for purpose, want := range map[pki.Purpose]string{
		pki.KubeletClient: "CN=system:node:a,O=system:nodes [] []",
		pki.KubeletServer: "CN=a [a] [192.0.2.1]",
		pki.KubeProxy:     "CN=system:kube-proxy [] []",
	} {
		text, err := client.Sign(t.Context(), purpose, key.Public())
		must(t, err)
		certificate, err := pki.ParseCertificate(text)
		must(t, err)
		equal(t, "names", fmt.Sprint(certificate.Subject, certificate.DNSNames, certificate.IPAddresses), want)
		equal(t, "the key", certificate.RawSubjectPublicKeyInfo, publicKey)
		for _, authority := range []pki.Authority{pki.Root, pki.Kubernetes, pki.FrontProxy, pki.Etcd, pki.EtcdPeer} {
			_, err := certificate.Verify(x509.VerifyOptions{Roots: pki.Pool(w.etcd.Bundle.Trust(authority)), KeyUsages: certificate.ExtKeyUsage})
			equal(t, fmt.Sprintf("whether the %s CA vouches for %s", authority, purpose), err == nil, authority == pki.Kubernetes)
		}
	}

	for _, purpose := range []pki.Purpose{
		pki.APIServer, pki.APIServerKubelet, pki.APIServerEtcd, pki.FrontProxyClient, pki.ControllerManager, pki.Scheduler,
		pki.MasterAdmin, pki.ControlService, pki.EtcdServer, pki.EtcdMember, pki.AgentEtcd, "",
	} {
		_, err := client.Sign(t.Context(), purpose, key.Public())
		wantRefusal(t, err, fmt.Sprintf("signs no %q certificate", purpose))
	}
}

func TestANodeIsCompletedFromItsPin(t *testing.T) {
	w := newWorld(t)
	at := w.master()
	w.enrol(w.machine("m", spec.RoleMaster), at)
	must(t, w.enrol(w.machine("a", spec.RoleWorker), at).CompleteNode(t.Context()))
	w.mu.Lock()
	defer w.mu.Unlock()
	equal(t, "completed Nodes", w.completed, []string{"a worker 10.8.1.0/24"})
}

func TestAWorkerReportsForItselfAlone(t *testing.T) {
	w := newWorld(t)
	at, worker := w.master(), w.machine("a", spec.RoleWorker)
	// Its clock is far behind, which must not make the report stale.
	report := api.Report{Machine: "i-99", Time: time.Unix(0, 0), Ready: true, Workers: []api.Report{{Machine: "i-98"}}}
	wantRefusal(t, errorOf(w.enrol(w.machine("m", spec.RoleMaster), at).Report(t.Context(), report)), "reports through the store")
	must(t, errorOf(w.enrol(worker, at).Report(t.Context(), report)))

	at.mu.Lock()
	at.reports["silent"] = api.Report{Machine: "silent", Time: time.Now().Add(-2 * api.ReportStale)}
	at.mu.Unlock()
	got := at.Workers()
	if len(got) != 1 {
		t.Fatalf("reports = %+v, want the worker's alone", got)
	}
	equal(t, "the report", got[0], api.Report{Machine: worker.ID, Time: got[0].Time, Ready: true})
	w.mu.Lock()
	defer w.mu.Unlock()
	equal(t, "notices", w.reported, 1)
}

func TestTheStreamFollowsPeersAndRevisions(t *testing.T) {
	w := newWorld(t)
	client := w.enrol(w.machine("a", spec.RoleWorker), w.master())
	views := make(chan api.View, 16)
	go func() {
		defer close(views)
		_ = client.Follow(t.Context(), func(v api.View) error { views <- v; return nil })
	}()
	next := func(want string) {
		t.Helper()
		select {
		case view := <-views:
			revision, err := view.Revision.Open(w.etcd.Bundle.Root.Certificate)
			must(t, err)
			equal(t, "the view", fmt.Sprint(revision.Number, view.Peers), want)
			equal(t, "the CA", view.KubernetesCA, w.etcd.Bundle.Trust(pki.Kubernetes))
		case <-time.After(time.Minute):
			t.Fatalf("no view; want %s", want)
		}
	}

	next("1 [{i-1 a worker worker 192.0.2.1 10.8.0.0/24}]")
	w.enrol(w.machine("m", spec.RoleMaster), w.master())
	next("1 [{i-1 a worker worker 192.0.2.1 10.8.0.0/24} {i-2 m master master 192.0.2.2 10.8.1.0/24}]")
	w.revise(2)
	next("2 [{i-1 a worker worker 192.0.2.1 10.8.0.0/24} {i-2 m master master 192.0.2.2 10.8.1.0/24}]")
}
