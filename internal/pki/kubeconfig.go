package pki

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

const kubeconfigTemplate = `apiVersion: v1
kind: Config
clusters:
- name: %[1]q
  cluster:
    server: %[2]q
    certificate-authority%[3]s: %[4]q
users:
- name: %[1]q
  user:
    client-certificate%[3]s: %[5]q
    client-key%[3]s: %[6]q
contexts:
- name: %[1]q
  context: {cluster: %[1]q, user: %[1]q}
current-context: %[1]q
`

// KubeconfigOfFiles returns a kubeconfig that names its files, so that a
// program picks a renewed certificate up by itself.
func KubeconfigOfFiles(cluster, server, caPath, pairPath string) []byte {
	return fmt.Appendf(nil, kubeconfigTemplate, cluster, server, "", caPath, pairPath, pairPath)
}

// AdminLifetime is how long an operator's kubeconfig lasts. It is short, since it cannot be revoked.
func AdminLifetime(s *spec.Spec) time.Duration {
	return min(24*time.Hour, s.Certificates.Lifetime.Duration)
}

// AdminKubeconfig returns an operator's kubeconfig, which stands alone.
func (b *Bundle) AdminKubeconfig(s *spec.Spec, server string, now time.Time) ([]byte, error) {
	profile := Profile{Authority: Kubernetes, Client: true, Name: "ignitegen:admin", Group: AdminGroup, Settings: s.Certificates}
	profile.Settings.Lifetime.Duration = AdminLifetime(s)
	certificate, key, err := b.Issue(profile, now)
	if err != nil {
		return nil, err
	}
	text := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, kubeconfigTemplate, s.Name, server, "-data", text([]byte(b.Trust(Kubernetes))), text(certificate), text(key)), nil
}
