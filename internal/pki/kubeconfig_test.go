package pki_test

import (
	"crypto/tls"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/ignitegen/ignitegen/internal/pki"
)

// current returns the cluster and the user that a kubeconfig's current context names.
func current[T any](t *testing.T, text []byte) (cluster, user T) {
	t.Helper()
	var config struct {
		Current  string `json:"current-context"`
		Contexts []struct {
			Name    string
			Context struct{ Cluster, User string }
		}
		Clusters, Users []struct {
			Name          string
			Cluster, User T
		}
	}
	must(t, yaml.Unmarshal(text, &config))
	if c := config.Contexts[0]; c.Name != config.Current || c.Context.Cluster != config.Clusters[0].Name || c.Context.User != config.Users[0].Name {
		t.Fatalf("its names do not agree: %+v", config.Contexts)
	}
	return config.Clusters[0].Cluster, config.Users[0].User
}

func TestAdminKubeconfig(t *testing.T) {
	type entry struct {
		Server      string
		CA          []byte `json:"certificate-authority-data"`
		Certificate []byte `json:"client-certificate-data"`
		Key         []byte `json:"client-key-data"`
	}
	for _, tt := range []struct {
		name, more string
		lasts      time.Duration
	}{
		{"a day at most", "", day},
		{"no longer than other certificates", "certificates: {lifetime: 1h}", time.Hour},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, bundle := newCluster(t, tt.more)
			text, err := bundle.AdminKubeconfig(s, "https://10.0.0.2:6443", now)
			must(t, err)
			cluster, user := current[entry](t, text)
			if cluster.Server != "https://10.0.0.2:6443" || string(cluster.CA) != bundle.Trust(pki.Kubernetes) {
				t.Errorf("server %s, CA\n%s", cluster.Server, cluster.CA)
			}
			pair, err := tls.X509KeyPair(user.Certificate, user.Key)
			must(t, err)
			got := pair.Leaf
			if got.Subject.String() != "CN=ignitegen:admin,O=ignitegen:admins" || got.NotAfter.Sub(now) != tt.lasts ||
				!slices.Equal(vouchers(bundle, got), []pki.Authority{pki.Kubernetes}) {
				t.Errorf("%s until %s, trusted by %v", got.Subject, got.NotAfter, vouchers(bundle, got))
			}
		})
	}
}

func TestKubeconfigOfFiles(t *testing.T) {
	cluster, user := current[map[string]string](t, pki.KubeconfigOfFiles("demo", "https://127.0.0.1:6443", "/ca.crt", "/pair.pem"))
	if cluster["server"] != "https://127.0.0.1:6443" || cluster["certificate-authority"] != "/ca.crt" ||
		user["client-certificate"] != "/pair.pem" || user["client-key"] != "/pair.pem" {
		t.Errorf("got %v and %v", cluster, user)
	}
}
