package spec_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestTrustTakesCertificatesAlone(t *testing.T) {
	bundle, err := pki.NewBundle("c", spec.Certificates{Key: spec.ECDSAP256}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	ca := bundle.Root
	for name, tt := range map[string]struct{ text, refusal string }{
		"as it is":         {text: ca.Certificate},
		"saved on Windows": {text: "\uFEFF" + strings.ReplaceAll(ca.Certificate, "\n", "\r\n")},
		"with its key":     {text: ca.Key + "a remark\n" + ca.Certificate},
		"not PEM":          {"\x30\x82", "holds no PEM certificate"},
	} {
		dir := t.TempDir()
		const text = "{version: 1, name: c, provider: local, trust: [ca.pem], pools: [{name: e, role: etcd}]}"
		written := errors.Join(os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(tt.text), 0o600), os.WriteFile(filepath.Join(dir, "spec"), []byte(text), 0o600))
		s, err := spec.Load(filepath.Join(dir, "spec"))
		if err := errors.Join(written, err); err != nil {
			t.Fatal(err)
		}
		got, err := s.TrustPEM()
		if tt.refusal == "" && got != ca.Certificate || tt.refusal != "" && (err == nil || !strings.Contains(err.Error(), tt.refusal)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
