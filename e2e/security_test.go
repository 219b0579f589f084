//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func (c *cluster) bundle(t testing.TB) *pki.Bundle {
	t.Helper()
	bundle, err := pki.ParseBundle([]byte(readFile(t, c.path(".ignitegen/bundle.json"))))
	check(t, err)
	return bundle
}

// httpsClient verifies servers against one authority, and shows the certificate in pair, if any.
func (c *cluster) httpsClient(t testing.TB, trust pki.Authority, pair string) *http.Client {
	t.Helper()
	config := &tls.Config{RootCAs: pki.Pool(c.bundle(t).Trust(trust))}
	if pair != "" {
		certificate, err := tls.X509KeyPair([]byte(pair), []byte(pair))
		check(t, err)
		// Shown even to a server that asks for another CA's.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return &http.Client{Transport: &http.Transport{DialContext: c.dial, TLSClientConfig: config, DisableKeepAlives: true}}
}

func (c *cluster) checkStrangers(t *testing.T) {
	const refused = 0
	kubernetesAdmin := c.on(c.master(), "cat /etc/kubernetes/pki/admin.pem").ok(t)
	etcdClient := c.on(c.master(), "cat /etc/etcd/pki/etcd-client.pem").ok(t)
	masters := c.with(spec.RoleMaster)
	for _, tt := range []struct {
		name     string
		machines []machine
		trust    pki.Authority
		pair     string
		target   string
		want     int
	}{
		{"the API's health, anonymously", masters, pki.Kubernetes, "", ":6443/readyz", http.StatusOK},
		{"the API's version, anonymously", masters, pki.Kubernetes, "", ":6443/version", http.StatusUnauthorized},
		{"the API, anonymously", masters, pki.Kubernetes, "", ":6443/api/v1/namespaces", http.StatusUnauthorized},
		{"the API, by etcd's certificate", masters, pki.Kubernetes, etcdClient, ":6443/api/v1/namespaces", http.StatusUnauthorized},
		{"a kubelet, anonymously", c.nodes(), pki.Kubernetes, "", ":10250/pods", http.StatusUnauthorized},
		{"a kubelet's metrics, as an administrator", c.nodes(), pki.Kubernetes, kubernetesAdmin, ":10250/metrics/resource", http.StatusOK},
		{"etcd, as its client", c.etcdMembers(), pki.Etcd, etcdClient, ":2379/version", http.StatusOK},
		{"etcd, anonymously", c.etcdMembers(), pki.Etcd, "", ":2379/version", refused},
		{"etcd, by Kubernetes' certificate", c.etcdMembers(), pki.Etcd, kubernetesAdmin, ":2379/version", refused},
		{"etcd's peer port, as a client", c.etcdMembers(), pki.EtcdPeer, etcdClient, ":2380/version", refused},
		{"the control service, anonymously", masters, pki.Root, "", ":7443/", refused},
	} {
		for _, m := range tt.machines {
			code, _, err := get(t, c.httpsClient(t, tt.trust, tt.pair), "https://"+m.Address.String()+tt.target)
			// A refusal counts only from a server that has first proved itself.
			if code != tt.want || err != nil && (strings.Contains(err.Error(), "x509") || strings.Contains(err.Error(), "connection refused")) {
				t.Errorf("%s, on %s: got %d, %v; want %d", tt.name, m.Name, code, err, tt.want)
			}
		}
	}
}

func (c *cluster) checkRights(t *testing.T) {
	c.kubectl("auth", "can-i", "list", "secrets", "--as=system:serviceaccount:default:default").refused(t, "no")

	workers := c.with(spec.RoleWorker)
	pair := c.on(workers[0], "cat /etc/kubernetes/pki/kubelet-client.pem").ok(t)
	asWorker := func(args string) result {
		return c.feed(c.master(), pair, `cat >/tmp/worker.pem; KUBECONFIG=/dev/null kubectl --server=https://127.0.0.1:6443 `+
			`--certificate-authority=/etc/kubernetes/pki/ca.crt --client-certificate=/tmp/worker.pem --client-key=/tmp/worker.pem `+args)
	}
	const note = ` --type=merge -p '{"metadata": {"annotations": {"note": "x"}}}'`
	asWorker("patch node " + workers[0].Name + note).ok(t)
	asWorker("patch node "+workers[1].Name+note).refused(t, "Forbidden")
	asWorker("label node "+workers[0].Name+" node-restriction.kubernetes.io/trusted=yes").refused(t, "not allowed to modify labels")
	asWorker("get secrets --all-namespaces").refused(t, "Forbidden")
}

func (c *cluster) checkEncryption(t *testing.T) {
	c.kubectl("create", "secret", "generic", "marked", "--from-literal=value="+secretMarker).ok(t)
	stored := c.on(c.etcdMembers()[0], "etcdctl get --print-value-only /registry/secrets/default/marked").ok(t)
	if !strings.HasPrefix(stored, "k8s:enc:") || strings.Contains(stored, secretMarker) {
		t.Errorf("etcd holds the Secret as %q", stored)
	}
	for _, m := range c.with(spec.RoleMaster) {
		check(t, c.on(m, "kubectl get secret marked -o jsonpath={.data.value}").says(base64.StdEncoding.EncodeToString([]byte(secretMarker))))
	}
}

// checkAggregation plays metrics-server: it trusts callers only as the cluster's own ConfigMap says to.
func (c *cluster) checkAggregation(t *testing.T) {
	published := func(key string) string {
		return c.kubectl("-n", "kube-system", "get", "configmap", "extension-apiserver-authentication", "-o", "jsonpath={.data."+key+"}").ok(t)
	}
	allowed := published("requestheader-allowed-names")
	server := c.hubServer(t, "4443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(allowed, `"`+r.TLS.PeerCertificates[0].Subject.CommonName+`"`) {
			http.Error(w, "not the front proxy", http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprint(w, r.Header.Values("X-Remote-Group"))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(published("requestheader-client-ca-file")))
	server.StartTLS()

	manifest := readFile(t, "testdata/apiservice.yaml")
	c.feedKubectl(manifest, "apply", "-f", "-").ok(t)
	defer func() { c.feedKubectl(manifest, "delete", "-f", "-").ok(t) }()
	eventually(t, "the API to pass a request on", func() error {
		return execute("", c.userKubectl(t, "get", "--raw", "/apis/echo.example.test/v1/groups")...).says("[" + pki.AdminGroup + " system:authenticated]")
	})
}
