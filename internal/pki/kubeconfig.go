package pki

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// Server is one way to the API, and a kubeconfig's context.
type Server struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// kubeconfig's credentials are paths if suffix is empty, and base64 if it is "-data".
func kubeconfig(user, current string, servers []Server, suffix, ca, certificate, key string) []byte {
	text := []byte("apiVersion: v1\nkind: Config\nclusters:\n")
	for _, server := range servers {
		text = fmt.Appendf(text, "- name: %q\n  cluster:\n    server: %q\n    certificate-authority%s: %q\n", server.Name, server.URL, suffix, ca)
	}
	text = fmt.Appendf(text, "users:\n- name: %q\n  user:\n    client-certificate%s: %q\n    client-key%[2]s: %[4]q\ncontexts:\n", user, suffix, certificate, key)
	for _, server := range servers {
		text = fmt.Appendf(text, "- name: %[1]q\n  context: {cluster: %[1]q, user: %q}\n", server.Name, user)
	}
	return fmt.Appendf(text, "current-context: %q\n", current)
}

// KubeconfigOfFiles returns a kubeconfig that names its files, so that a
// program picks a renewed certificate up by itself.
func KubeconfigOfFiles(cluster, server, caPath, pairPath string) []byte {
	return kubeconfig(cluster, cluster, []Server{{cluster, server}}, "", caPath, pairPath, pairPath)
}

// AdminLifetime is how long an operator's kubeconfig lasts. It is short, since it cannot be revoked.
func AdminLifetime(s *spec.Spec) time.Duration {
	return min(24*time.Hour, s.Certificates.Lifetime.Duration)
}

// AdminKubeconfig returns an operator's kubeconfig, which stands alone.
// With masters, it has a context for each, and selects the one at server.
func (b *Bundle) AdminKubeconfig(s *spec.Spec, server string, now time.Time, masters ...Server) ([]byte, error) {
	profile := Profile{Authority: Kubernetes, Client: true, Name: "ignitegen:admin", Group: AdminGroup, Settings: s.Certificates}
	profile.Settings.Lifetime.Duration = AdminLifetime(s)
	certificate, key, err := b.Issue(profile, now)
	if err != nil {
		return nil, err
	}
	current, servers := s.Name, []Server{{s.Name, server}}
	if len(masters) > 0 {
		servers = nil
	}
	for _, master := range masters {
		servers = append(servers, Server{s.Name + "/" + master.Name, master.URL})
		if master.URL == server {
			current = s.Name + "/" + master.Name
		}
	}
	text := base64.StdEncoding.EncodeToString
	return kubeconfig(s.Name, current, servers, "-data", text([]byte(b.Trust(Kubernetes))), text(certificate), text(key)), nil
}
