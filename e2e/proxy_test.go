//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	agentHost = "files.example.test"
	// cacheHost trades the login for a token, as most registries do. privateHost wants it with each request.
	cacheHost   = "registry.cache.example.test"
	privateHost = "registry.private.example.test"

	registryPassword = `p"a\ss:$HOME wörd`
	registryLogin    = "puller:" + registryPassword
	proxyURL         = "http://" + hubAddress + ":3128"
)

var registryAuthorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(registryLogin))

// corporateSites are upstream, a file server with the agents, and two registries that want a login.
func corporateSites(t *testing.T, o *outside) http.Handler {
	agents := http.FileServer(http.Dir(filepath.Dir(ignitegen)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		challenge := func(how string) {
			w.Header().Set("WWW-Authenticate", how)
			w.WriteHeader(http.StatusUnauthorized)
		}
		switch shown := r.Header.Get("Authorization"); {
		case r.Host == agentHost:
			agents.ServeHTTP(w, r)
		case r.Host == cacheHost && r.URL.Path == "/token" && shown == registryAuthorization:
			_, _ = io.WriteString(w, `{"token": "granted"}`)
		case r.Host == cacheHost && shown != "Bearer granted":
			challenge(`Bearer realm="https://` + cacheHost + `/token",service="cache"`)
		case r.Host == privateHost && shown != registryAuthorization:
			challenge(`Basic realm="private"`)
		case r.Host != cacheHost && r.Host != privateHost && shown != "":
			t.Errorf("%s was sent a login", r.Host)
		default:
			o.sites.ServeHTTP(w, r)
		}
	})
}

// serveProxy tunnels every CONNECT to the corporate sites, and records whom machines ask for.
func (c *cluster) serveProxy(t *testing.T, o *outside) (asked *record) {
	sites := httptest.NewUnstartedServer(corporateSites(t, o))
	sites.TLS = &tls.Config{Certificates: []tls.Certificate{o.certificate}}
	sites.StartTLS()
	t.Cleanup(sites.Close)
	asked = &record{}
	c.hubServer(t, "3128", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.RemoteAddr, hubAddress+":") {
			asked.add(r.Host)
		}
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", sites.Listener.Addr().String())
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = far.Close() }()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = near.Close() }()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	})).Start()
	return asked
}

func proxiedSpec(caFile, provider string) string {
	return fmt.Sprintf(`version: 1
name: proxied
%s
agent: {url: "https://%s"}
proxy: {http: %[3]q, https: %[3]q}
trust: [%q]
registries:
  registry.k8s.io: {mirror: "https://%s", credentialsEnv: LOGIN}
  %s: {credentialsEnv: LOGIN}
%spools:
  - name: masters
    role: master
    os: debian
    count: 1
`, provider, agentHost, proxyURL, caFile, cacheHost, privateHost, rackKubernetes)
}

func TestBehindAProxy(t *testing.T) {
	t.Run("none", func(t *testing.T) {
		o, c := newOutside(t), newRack(t)
		asked := c.serveProxy(t, o)
		c.wrapper = append(c.wrapper, "env", "-i", "HTTPS_PROXY="+proxyURL, "SSL_CERT_FILE="+o.caFile(t), "LOGIN="+registryLogin)
		c.write(t, proxiedSpec(o.caFile(t), "provider: none\nnone: {servers: [10.250.0.10]}"))
		m := c.boot(t, "m1", c.run("render", "--pool", "masters").ok(t)+"\n")
		eventually(t, "the agent to arrive", func() error { return c.on(m, "command -v nodeagent").err() })
		c.found(t, m, "master")
		c.checkProxied(t, asked)
	})
	t.Run("local", func(t *testing.T) {
		o := newOutside(t)
		c := newCluster(t, proxiedSpec(o.caFile(t), "provider: local"), append(o.wrapper(t), "LOGIN="+registryLogin)...)
		c.checkProxied(t, c.serveProxy(t, o))
	})
}

func (c *cluster) checkProxied(t *testing.T, asked *record) {
	c.up(t)
	contains(t, c.runImage(t, "private", privateHost+"/busybox:1.35", "echo ran"), "ran")
	contains(t, c.runImage(t, "public", "registry.example.test/busybox:1.35", "echo ran"), "ran")
	c.checkSandboxPinned(t)

	// The sandbox image and CoreDNS came from the cache, and nothing of the cluster's own went this way.
	got := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(asked.String(), ":443", ""))))
	if want := []string{"dl.k8s.io", agentHost, "github.com", cacheHost, "registry.example.test", privateHost}; !slices.Equal(got, want) {
		t.Errorf("the proxy was asked for %q, want %q", got, want)
	}

	secrets := []string{"wörd", strings.TrimPrefix(registryAuthorization, "Basic ")}
	check(t, c.feed(c.master(), strings.Join(secrets, "\n"),
		"grep -rlFf - /etc /var/lib/nodeagent /var/lib/cloud | xargs stat -c %a | sort -u").says("600"))
	said := c.on(c.master(), "journalctl --no-pager").ok(t) + c.said.String() + c.run("render", "--pool", "masters").ok(t)
	for _, secret := range secrets {
		if strings.Contains(said, secret) {
			t.Errorf("%s is in a log, or in user_data", secret)
		}
	}
}
