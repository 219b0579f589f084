package workspace

import (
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
	must(t, err)
	ca := bundle.Root
	for name, tt := range map[string]struct{ text, refusal string }{
		"as it is":         {text: ca.Certificate},
		"saved on Windows": {text: "\uFEFF" + strings.ReplaceAll(ca.Certificate, "\n", "\r\n")},
		"with its key":     {text: ca.Key + "a remark\n" + ca.Certificate},
		"not PEM":          {"\x30\x82", "holds no PEM certificate"},
	} {
		w := &Workspace{Dir: t.TempDir(), Spec: &spec.Spec{Trust: []string{"ca.pem"}}}
		must(t, os.WriteFile(filepath.Join(w.Dir, "ca.pem"), []byte(tt.text), 0o600))
		got, err := w.Trust()
		if tt.refusal == "" && got != ca.Certificate || tt.refusal != "" && (err == nil || !strings.Contains(err.Error(), tt.refusal)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestALoginComesFromItsVariable(t *testing.T) {
	w := &Workspace{Spec: &spec.Spec{Registries: map[string]spec.Registry{"a.test": {CredentialsEnv: "LOGIN"}, "b.test": {}}}}
	t.Setenv("LOGIN", "marker")
	if _, err := w.Logins(); err == nil || !strings.Contains(err.Error(), "set LOGIN to USER:PASSWORD") || strings.Contains(err.Error(), "marker") {
		t.Errorf("error = %v", err)
	}
	t.Setenv("LOGIN", "me:a:b \n")
	if logins, err := w.Logins(); len(logins) != 1 || logins["a.test"] != "me:a:b " {
		t.Errorf("got %q, %v", logins, err)
	}
}
