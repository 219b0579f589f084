package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

// revisionContext keeps a revision's signature from meaning anything else.
const revisionContext = "ignitegen revision\x00"

// SignedRevision is a revision as it is stored and sent.
type SignedRevision struct {
	Document  []byte `json:"document"`
	Signature []byte `json:"signature"`
}

// SignRevision signs with the root key.
func (b *Bundle) SignRevision(revision *spec.Revision) (SignedRevision, error) {
	document, err := json.Marshal(revision)
	if err != nil {
		return SignedRevision{}, err
	}
	key, err := ParseKey([]byte(b.Root.Key))
	if err != nil {
		return SignedRevision{}, fmt.Errorf("%w: its root key: %w", errDamaged, err)
	}
	digest := sha256.Sum256(append([]byte(revisionContext), document...))
	signature, err := key.Sign(rand.Reader, digest[:], crypto.SHA256)
	return SignedRevision{Document: document, Signature: signature}, err
}

// Open returns the revision, if the root certificate's key signed it.
func (s SignedRevision) Open(root string) (*spec.Revision, error) {
	certificate, err := ParseCertificate([]byte(root))
	if err != nil {
		return nil, fmt.Errorf("the cluster's root certificate: %w", err)
	}
	algorithm := x509.ECDSAWithSHA256
	if certificate.PublicKeyAlgorithm == x509.RSA {
		algorithm = x509.SHA256WithRSA
	}
	if err := certificate.CheckSignature(algorithm, append([]byte(revisionContext), s.Document...), s.Signature); err != nil {
		return nil, fmt.Errorf("the revision was not signed by this cluster's operator, or was changed since: %w", err)
	}
	var revision spec.Revision
	if err := json.Unmarshal(s.Document, &revision); err != nil && revision.Version <= spec.RevisionFormat {
		return nil, fmt.Errorf("the revision cannot be read by release %s: %w", version.Number, err)
	}
	if err := version.CheckFormat("the revision", revision.Version, spec.RevisionFormat); err != nil {
		return nil, err
	}
	return &revision, nil
}
