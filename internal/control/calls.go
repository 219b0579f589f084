package control

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func (s *Service) sign(w http.ResponseWriter, r *http.Request, caller pin) error {
	request, err := decode[api.SignRequest](r)
	if err != nil {
		return err
	}
	if !request.Purpose.ForWorker() || !caller.Machine.Role.Node() {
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
	if s.CompleteNode == nil {
		return errors.New("this server is no master")
	}
	return s.CompleteNode(r.Context(), caller.Machine.Name, pool, caller.PodCIDR)
}

func (s *Service) report(w http.ResponseWriter, r *http.Request, caller pin) error {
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
	return json.NewEncoder(w).Encode(api.Receipt{JournalWanted: len(s.wishesFor(caller.Machine.Name)) > 0})
}

// Workers returns the fresh reports that workers have sent to this master.
func (s *Service) Workers() []api.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.reports, func(_ string, report api.Report) bool { return time.Since(report.Time) > api.ReportStale })
	return slices.Collect(maps.Values(s.reports))
}

func (s *Service) follow(w http.ResponseWriter, r *http.Request, caller pin) error {
	pins, err := s.pins()
	if err != nil {
		return err
	}
	// Without a leader the watch ends, and the caller moves to another master.
	ctx := clientv3.WithRequireLeader(r.Context())
	var changes clientv3.WatchChan
	for {
		_, signed, revised := s.Revision()
		all, etcdRevision, err := pins.all(ctx)
		if err != nil {
			return err
		}
		if changes == nil {
			changes = pins.etcd.Watch(ctx, pinPrefix, clientv3.WithPrefix(), clientv3.WithRev(etcdRevision+1))
		}
		if !slices.Contains(all, caller) {
			return nil // it was removed, and is told so when it asks again
		}
		if err := json.NewEncoder(w).Encode(s.view(signed, all)); err != nil {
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
