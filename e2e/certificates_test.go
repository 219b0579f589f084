//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func (c *cluster) checkCertificates(t *testing.T) {
	s := c.spec(t)
	want := s.Certificates
	for _, m := range c.machines {
		paths := strings.Fields(c.on(m, "find /etc -path /etc/ssl -prune -o -name '*.pem' -perm 600 -print").ok(t))
		if len(paths) < 3 {
			t.Errorf("%s has only these certificates that root alone can read: %q", m.Name, paths)
		}
		for _, path := range paths {
			text := []byte(c.on(m, "cat "+path).ok(t))
			pair, err := tls.X509KeyPair(text, text)
			check(t, err)
			leaf := pair.Leaf
			if got := keyType(leaf); got != string(want.Key) {
				t.Errorf("%s on %s has a key of type %s, want %s", path, m.Name, got, want.Key)
			}
			if off := leaf.NotAfter.Sub(leaf.NotBefore) - want.Lifetime.Duration; off < 0 || off > 10*time.Minute {
				t.Errorf("%s on %s lasts from %s to %s, want %s", path, m.Name, leaf.NotBefore, leaf.NotAfter, want.Lifetime)
			}
			got := slices.Concat(leaf.Subject.OrganizationalUnit, leaf.Subject.Locality, leaf.Subject.Country)
			if strings.Join(got, "") != want.Subject.OrganizationalUnit+want.Subject.Locality+want.Subject.Country {
				t.Errorf("%s on %s has subject %s", path, m.Name, leaf.Subject)
			}
			var hosts []string
			if slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
				hosts = []string{m.Address.String(), m.Name, m.Name + "." + s.DNS.Domain}
			}
			if m.Role == spec.RoleMaster && strings.HasSuffix(path, "/apiserver.pem") {
				hosts = append(hosts, s.API.Names[0], "kubernetes.default.svc."+s.Kubernetes.ClusterDomain)
			}
			for _, host := range hosts {
				if err := leaf.VerifyHostname(host); err != nil {
					t.Errorf("%s on %s: %v", path, m.Name, err)
				}
			}
		}
	}
}

func keyType(certificate *x509.Certificate) string {
	switch key := certificate.PublicKey.(type) {
	case *ecdsa.PublicKey:
		return fmt.Sprintf("ecdsa-p%d", key.Params().BitSize)
	case *rsa.PublicKey:
		return fmt.Sprintf("rsa-%d", key.N.BitLen())
	}
	return certificate.PublicKeyAlgorithm.String()
}
