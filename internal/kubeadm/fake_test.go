package kubeadm

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	tokenSecret = "0123456789abcdef"
	token       = "abcdef." + tokenSecret
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), tokenSecret) {
		t.Errorf("error = %v\nwant it to hold %q, and no token", err, want)
	}
}

// authority is a CA that is its own server certificate, for loopback.
type authority struct {
	pair     tls.Certificate
	pem, pin string
}

func newAuthority(t *testing.T) authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubernetes"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return authority{
		pair: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf},
		pem:  asPEM(der), pin: fmt.Sprintf("sha256:%x", sha256.Sum256(leaf.RawSubjectPublicKeyInfo)),
	}
}

func asPEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// fake is an API server. Set its fields before the first request.
type fake struct {
	*httptest.Server
	configMaps map[string]map[string]string
	// nodes gives each Node's Ready status.
	nodes map[string]string
	// refusal, if set, is the status that requests with a credential get.
	refusal       int
	sawCredential atomic.Bool
}

// newFake serves as that authority, and publishes those CAs.
func newFake(t *testing.T, as authority, published string) *fake {
	f := &fake{}
	f.Server = httptest.NewUnstartedServer(f)
	f.TLS, f.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{as.pair}}, log.New(io.Discard, "", 0)
	f.StartTLS()
	t.Cleanup(f.Close)
	f.configMaps = map[string]map[string]string{
		"kubeadm-config": {"ClusterConfiguration": "kubernetesVersion: v1.37.2\nnetworking: {podSubnet: 'fd00::/48,10.244.0.0/16', serviceSubnet: 10.96.0.0/12}"},
		"kubelet-config": {"kubelet": "kind: KubeletConfiguration\nmaxOpenFiles: 1000000"},
	}
	f.publish("https://api.example.test:6443", published, tokenSecret)
	return f
}

func (f *fake) publish(server, cas, secret string) {
	kubeconfig := fmt.Sprintf("clusters:\n- cluster: {server: %q, certificate-authority-data: %q}\n", server, base64.StdEncoding.EncodeToString([]byte(cas)))
	encode := base64.RawURLEncoding.EncodeToString
	header, mac := encode([]byte(`{"alg":"HS256","kid":"abcdef"}`)), hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(header + "." + encode([]byte(kubeconfig))))
	f.configMaps["cluster-info"] = map[string]string{"kubeconfig": kubeconfig, "jws-kubeconfig-abcdef": header + ".." + encode(mac.Sum(nil))}
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, credential := path.Base(r.URL.Path), r.Header.Get("Authorization")
	if credential != "" {
		f.sawCredential.Store(true)
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case name != "cluster-info" && credential != "Bearer "+token:
		w.WriteHeader(http.StatusForbidden)
	case f.refusal != 0:
		w.WriteHeader(f.refusal)
	case f.configMaps[name] != nil:
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": f.configMaps[name]})
	case f.nodes[name] != "":
		_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Node", "status": {"nodeInfo": {"bootID": "b"}, "conditions": [{"type": "Ready", "status": %q}]}}`, f.nodes[name])
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (f *fake) line(t *testing.T, pins ...string) Line {
	line, err := ParseLine(f.Listener.Addr().String(), token, pins)
	must(t, err)
	return line
}
