package control

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func (s *Service) enrol(_ http.ResponseWriter, r *http.Request) error {
	proof, err := decode[provider.Proof](r)
	if err != nil {
		return err
	}
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return err
	}
	machine, err := s.Provider.Verify(r.Context(), proof, from.Addr())
	if err != nil {
		return err
	}
	revision, _, _ := s.Revision()
	if pool, found := revision.Spec.Pool(machine.Pool); !found || pool.Role != machine.Role || !pool.Role.Node() {
		return fmt.Errorf("%w: revision %d has no %s pool %q of Nodes", errRefused, revision.Number, machine.Role, machine.Pool)
	}
	return s.pins.add(r.Context(), machine, pki.KeyDigest(r.TLS.PeerCertificates[0]), revision.Spec.Kubernetes.PodCIDR)
}

func (s *Service) sign(w http.ResponseWriter, r *http.Request, caller pin) error {
	request, err := decode[api.SignRequest](r)
	if err != nil {
		return err
	}
	if !request.Purpose.ForWorker() {
		return fmt.Errorf("%w: the control service signs no %q certificate", errRefused, request.Purpose)
	}
	key, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return fmt.Errorf("%w: the public key cannot be read: %w", errRefused, err)
	}
	revision, _, _ := s.Revision()
	certificate, err := s.Bundle.Sign(pki.ProfileOf(request.Purpose, &revision.Spec, caller.Machine), key, time.Now())
	if err != nil {
		return err
	}
	_, err = w.Write(certificate)
	return err
}

func (s *Service) completeNode(_ http.ResponseWriter, r *http.Request, caller pin) error {
	revision, _, _ := s.Revision()
	pool, found := revision.Spec.Pool(caller.Machine.Pool)
	if !found {
		return fmt.Errorf("%w: revision %d has no pool %q", errRefused, revision.Number, caller.Machine.Pool)
	}
	return s.CompleteNode(r.Context(), caller.Machine.Name, pool, caller.PodCIDR)
}

func (s *Service) report(_ http.ResponseWriter, r *http.Request, caller pin) error {
	report, err := decode[api.Report](r)
	if err != nil {
		return err
	}
	if caller.Machine.Role != spec.RoleWorker {
		return fmt.Errorf("%w: the control plane reports through the store", errRefused)
	}
	// A worker speaks for itself alone.
	report.Machine, report.Time, report.Workers = caller.Machine.ID, time.Now(), nil
	s.mu.Lock()
	s.reports[report.Machine] = report
	s.mu.Unlock()
	s.Reported()
	return nil
}

// Workers returns the fresh reports that workers have sent to this master.
func (s *Service) Workers() []api.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.reports, func(_ string, report api.Report) bool { return time.Since(report.Time) > api.ReportStale })
	return slices.Collect(maps.Values(s.reports))
}

func (s *Service) follow(w http.ResponseWriter, r *http.Request, _ pin) error {
	// Without a leader the watch ends, and the caller moves to another master.
	ctx := clientv3.WithRequireLeader(r.Context())
	var changes clientv3.WatchChan
	for {
		_, signed, revised := s.Revision()
		all, etcdRevision, err := s.pins.all(ctx)
		if err != nil {
			return err
		}
		if changes == nil {
			changes = s.Etcd.Watch(ctx, pinPrefix, clientv3.WithPrefix(), clientv3.WithRev(etcdRevision+1))
		}
		view := api.View{Revision: signed, KubernetesCA: s.Bundle.Trust(pki.Kubernetes)}
		for _, p := range all {
			view.Peers = append(view.Peers, api.Peer{Name: p.Machine.Name, Role: p.Machine.Role, Address: p.Machine.Address, PodCIDR: p.PodCIDR})
		}
		if err := json.NewEncoder(w).Encode(view); err != nil {
			return err
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
		select {
		case <-revised:
		case change, open := <-changes:
			if !open || change.Err() != nil {
				return nil //nolint:nilerr // the status is sent already, and the stream's end tells the caller
			}
		}
	}
}
