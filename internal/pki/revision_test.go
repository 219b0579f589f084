package pki_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func sign(t *testing.T, bundle *pki.Bundle, revision spec.Revision) pki.SignedRevision {
	t.Helper()
	signed, err := bundle.SignRevision(&revision)
	must(t, err)
	return signed
}

func TestARevisionOpensWithItsRoot(t *testing.T) {
	for _, kind := range []string{"ecdsa-p256", "ecdsa-p384", "rsa-2048"} {
		t.Run(kind, func(t *testing.T) {
			s, bundle := newCluster(t, "certificates: {key: "+kind+"}")
			got, err := sign(t, bundle, spec.Revision{Version: spec.RevisionFormat, Number: 7, Spec: *s}).Open(bundle.Root.Certificate)
			if err != nil || got.Number != 7 || got.Spec.Certificates != s.Certificates {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestOpenRefuses(t *testing.T) {
	s, bundle := newCluster(t, "")
	_, foreign := newCluster(t, "")
	revision := spec.Revision{Version: spec.RevisionFormat, Number: 7, Spec: *s}
	good := sign(t, bundle, revision)
	byHand := func(key, context, document string) pki.SignedRevision {
		signer, err := pki.ParseKey([]byte(key))
		must(t, err)
		digest := sha256.Sum256([]byte(context + document))
		signature, err := signer.Sign(rand.Reader, digest[:], crypto.SHA256)
		must(t, err)
		return pki.SignedRevision{Document: []byte(document), Signature: signature}
	}

	const unsigned, context = "not signed by this cluster's operator", "ignitegen revision\x00"
	for _, tt := range []struct {
		name   string
		signed pki.SignedRevision
		want   string
	}{
		{"a changed number", pki.SignedRevision{Document: bytes.Replace(good.Document, []byte(`"number":7`), []byte(`"number":8`), 1), Signature: good.Signature}, unsigned},
		{"no signature", pki.SignedRevision{Document: good.Document}, unsigned},
		{"another cluster's, of the same name", sign(t, foreign, revision), unsigned},
		{"signed by the CA that Kubernetes signs with", byHand(bundle.CAs[pki.Kubernetes].Current().Key, context, string(good.Document)), unsigned},
		{"signed by the root, but not as a revision", byHand(bundle.Root.Key, "", string(good.Document)), unsigned},
		{"no version", sign(t, bundle, spec.Revision{Number: 7}), "has no format version"},
		{"a newer format", sign(t, bundle, spec.Revision{Version: spec.RevisionFormat + 1}), "use a newer release"},
		{"a newer format of another shape", byHand(bundle.Root.Key, context, `{"version":99,"spec":[]}`), "use a newer release"},
		{"a value that this release cannot read", byHand(bundle.Root.Key, context, `{"version":1,"spec":[]}`), "cannot be read by release"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := tt.signed.Open(bundle.Root.Certificate)
			wantError(t, err, tt.want)
		})
	}
	_, err := good.Open("")
	wantError(t, err, "the cluster's root certificate")
}

// Release 0.1.0 signed the sample, with a key that was not kept. Never make it
// again: every later release must read it.
func TestAFormat1RevisionOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/format1/revision.json")
	must(t, err)
	root, err := os.ReadFile("testdata/format1/root.crt")
	must(t, err)
	var signed pki.SignedRevision
	must(t, json.Unmarshal(data, &signed))
	revision, err := signed.Open(string(root))
	must(t, err)

	// Writing it out again shows any field that was dropped or misread.
	again, err := json.Marshal(revision)
	must(t, err)
	var want, got any
	must(t, json.Unmarshal(signed.Document, &want))
	must(t, json.Unmarshal(again, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
