//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestOddMachines(t *testing.T) {
	c := newCluster(t, sealed(*mirrorDir, readFile(t, "testdata/odd-machines.yaml")))
	c.serveHubDNS(t)
	var proxied record
	c.hubServer(t, "3128", &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { proxied.add(r.In.Method + " " + r.In.RequestURI) },
		Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true},
	}).Start()
	t.Log(c.up(t))

	t.Run("workloads", c.checkWorkloads)
	t.Run("the user's kubectl", c.checkUserKubectl)
	t.Run("kubelet, etcd and VXLAN use the private address", func(t *testing.T) {
		for _, m := range c.machines {
			contains(t, c.on(m, "ip route show default").ok(t), "via 203.0.113.1 dev eth0")
			contains(t, c.on(m, "ip -details link show pods0").ok(t), "local "+m.Address.String()+" dev eth1")
			check(t, c.kubectl("get", "node", m.Name, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`).says(m.Address.String()))
		}
		private := "https://" + c.master().Address.String()
		contains(t, c.on(c.master(), "etcdctl member list").ok(t), private+":2380, "+private+":2379")
	})
	t.Run("the pod MTU follows the link", func(t *testing.T) {
		check(t, c.kubectl("exec", "daemonset/web", "--", "cat", "/sys/class/net/eth0/mtu").says("8951"))
	})
	t.Run("pods get the servers behind the stub", func(t *testing.T) {
		check(t, c.on(c.master(), "grep ^nameserver /etc/resolv.conf").says("nameserver 127.0.0.53"))
		c.checkPodsResolveOutside(t)
		check(t, c.kubectl("-n", "kube-system", "get", "pods", "-o", "jsonpath={.items[*].status.containerStatuses[0].restartCount}").says("0 0"))
	})
	t.Run("only downloads use the proxy", func(t *testing.T) {
		contains(t, proxied.String(), "/kubelet", "/etcd-v")
		for request := range strings.Lines(proxied.String()) {
			if !strings.HasPrefix(request, "GET "+spec.LocalMirrorURL+"/") {
				t.Errorf("the proxy was asked: %s", request)
			}
		}
	})
}
