package pki_test

import (
	"crypto/x509"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const day = 24 * time.Hour

var (
	now     = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	machine = provider.Machine{Name: "m0", Address: netip.MustParseAddr("10.0.0.2")}

	authorities = []pki.Authority{pki.Root, pki.Kubernetes, pki.FrontProxy, pki.Etcd, pki.EtcdPeer}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError takes the empty text to mean no error.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v; want %q", err, text)
	}
}

// newCluster makes a spec with more top-level keys, and its bundle.
func newCluster(t *testing.T, more string) (*spec.Spec, *pki.Bundle) {
	t.Helper()
	const base = "version: 1\nname: demo\nprovider: local\nkubernetes: {version: '1.37'}\npools: [{name: control, role: master}]\n"
	s, err := spec.Parse("cluster.yaml", []byte(base+more))
	must(t, err)
	bundle, err := pki.NewBundle(s.Name, s.Certificates, now)
	must(t, err)
	return s, bundle
}

func issue(t *testing.T, bundle *pki.Bundle, profile pki.Profile) (certificate, key string) {
	t.Helper()
	certificatePEM, keyPEM, err := bundle.Issue(profile, now)
	must(t, err)
	return string(certificatePEM), string(keyPEM)
}

func parse(t *testing.T, text string) *x509.Certificate {
	t.Helper()
	certificate, err := pki.ParseCertificate([]byte(text))
	must(t, err)
	return certificate
}

func issued(t *testing.T, bundle *pki.Bundle, profile pki.Profile) *x509.Certificate {
	t.Helper()
	text, _ := issue(t, bundle, profile)
	return parse(t, text)
}

// vouchers returns the authorities that a certificate verifies against.
func vouchers(bundle *pki.Bundle, certificate *x509.Certificate) (all []pki.Authority) {
	for _, authority := range authorities {
		options := x509.VerifyOptions{Roots: pki.Pool(bundle.Trust(authority)), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
		if _, err := certificate.Verify(options); err == nil {
			all = append(all, authority)
		}
	}
	return all
}
