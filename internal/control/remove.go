package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ignitegen/ignitegen/internal/etcd"
	"github.com/ignitegen/ignitegen/internal/pki"
)

func (s *Service) leave(_ http.ResponseWriter, r *http.Request) error {
	certificate := r.TLS.PeerCertificates[0]
	return s.expel(r.Context(), certificate.Subject.CommonName, func(p pin) bool { return p.Key == pki.KeyDigest(certificate) })
}

func (s *Service) remove(_ http.ResponseWriter, r *http.Request) error {
	name, err := decode[string](r)
	if err != nil {
		return err
	}
	return s.expel(r.Context(), name, func(pin) bool { return true })
}

// expel takes the pin last, so that a second try still finds what the first one left.
func (s *Service) expel(ctx context.Context, name string, meant func(pin) bool) error {
	pins, err := s.pins()
	if err != nil {
		return err
	}
	found, _, err := pins.read(ctx, pinPrefix+name)
	if err != nil || len(found) == 0 || !meant(found[0]) {
		return err
	}
	machine := found[0].Machine
	if revision, _, _ := s.Revision(); machine.Role == revision.Spec.EtcdRole() {
		err := etcd.Remove(ctx, pins.etcd, machine.Address, s.Self.Address)
		if errors.Is(err, etcd.ErrLastVoter) {
			return fmt.Errorf("%w: %s %w", errRefused, name, err)
		}
		if err != nil {
			return err
		}
	}
	if machine.Role.Node() && s.DeleteNode != nil {
		if err := s.DeleteNode(ctx, name); err != nil {
			return fmt.Errorf("delete Node %s: %w", name, err)
		}
	}
	s.Log.Info("removing", "machine", name)
	return pins.delete(ctx, found[0])
}
