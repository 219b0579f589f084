package control

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/ignitegen/ignitegen/internal/pki"
)

// operator admits only a caller who holds the root key.
func (s *Service) operator(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		root, err := s.Bundle.RootDigest()
		if err != nil {
			return err
		}
		if pki.KeyDigest(r.TLS.PeerCertificates[0]) != root {
			return fmt.Errorf("%w: only the cluster's operator may ask this", errRefused)
		}
		return handle(w, r)
	}
}

func (s *Service) overview(w http.ResponseWriter, r *http.Request) error {
	overview := s.Overview(r.Context())
	overview.Report.Workers = s.Workers()
	return json.NewEncoder(w).Encode(overview)
}

func (s *Service) revise(_ http.ResponseWriter, r *http.Request) error {
	signed, err := decodeUpTo[pki.SignedRevision](r, maxRevision)
	if err != nil {
		return err
	}
	if err := s.Accept(signed); err != nil {
		return err
	}
	if revision, now, _ := s.Revision(); !bytes.Equal(now.Document, signed.Document) {
		return fmt.Errorf("%w: the cluster is at another revision %d: run `ignitegen up` again", errRefused, revision.Number)
	}
	return nil
}
