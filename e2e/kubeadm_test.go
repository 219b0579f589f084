//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// newKubeadmCluster has the real kubeadm make a cluster on one machine. The spec only picks its programs.
func newKubeadmCluster(t *testing.T, c *cluster, master machine) {
	c.write(t, rackSpec(master.Address.String(), rackKubernetes+"pools:\n  - name: masters\n    role: master\n"))
	mirror := httptest.NewServer(http.FileServer(http.Dir(*mirrorDir)))
	defer mirror.Close()
	master.Role = spec.RoleMaster
	c.machines = []machine{master}
	b := &bench{cluster: c, revision: &spec.Revision{Spec: *c.spec(t), Lock: *c.lock, Mirror: mirror.URL}}
	b.furnish(t)
	check(t, withKubeadm(t, b).start())
	c.on(master, "ln -s /usr/local/bin/nodeagent.d/*/kubectl /usr/local/bin/; install -D /etc/kubernetes/admin.conf ~/.kube/config").ok(t)
	c.feedKubectl(readFile(t, "testdata/kubeadm-network.yaml"), "apply", "-f", "-").ok(t)
}

func TestAWorkerJoinsAKubeadmCluster(t *testing.T) {
	c := newRack(t)
	master, worker := c.boot(t, "m1", "#cloud-config\n{}\n"), c.bootWithAgent(t, "w1")[0]
	newKubeadmCluster(t, c, master)
	version := "v" + string(c.lock.Programs[spec.ProgramKubernetes].Version)

	const join, fromMirror = "nodeagent join --role worker --timeout 2m ", " --mirror " + rackFiles + "/mirror"
	newLine := func(t *testing.T, flags string) (line, token string) {
		line = c.on(master, "kubeadm token create --print-join-command "+flags).ok(t)
		return line, strings.Fields(line)[4]
	}
	expired, expiredToken := newLine(t, "--ttl 1s")
	line, token := newLine(t, "")
	secret := token[len("abcdef."):]

	t.Run("refusals change nothing", func(t *testing.T) {
		refused := func(script string, reasons ...string) {
			t.Helper()
			r := c.on(worker, script)
			if r.refused(t, reasons...); strings.Contains(r.stdout+r.stderr, secret) {
				t.Errorf("the token is in: %s%s", r.stdout, r.stderr)
			}
		}
		const files = "find /etc /opt /usr/local /var/lib -xdev -type f,l -not -path '/var/lib/systemd/*' -not -path '/var/lib/cloud/*' | sort"
		before := c.on(worker, files).ok(t)
		misplaced := c.on(worker, join+strings.Replace(line, "--token ", "--token-file ", 1))
		if misplaced.code != 2 || strings.Contains(misplaced.stderr, secret) {
			t.Errorf("a token in place of a file: exit %d, want 2 and no token in: %s", misplaced.code, misplaced.stderr)
		}
		withoutHash, _, _ := strings.Cut(line, "sha256:")
		refused(join+withoutHash+"sha256:"+strings.Repeat("0", 64)+fromMirror, "matches no --discovery-token-ca-cert-hash")
		refused(join+strings.Replace(line, secret, strings.Repeat("0", len(secret)), 1)+fromMirror, "the token is mistyped")
		eventually(t, "the token to expire", func() error { return c.on(master, "! kubeadm token list | grep "+expiredToken).err() })
		refused(join+expired+fromMirror, "has expired", "kubeadm token create")
		c.kubectl("wait", "node", "m1", "--for=condition=Ready", "--timeout=2m").ok(t)
		refused(join+line+fromMirror+" --name m1", "a Ready Node named m1")
		refused(join+line+fromMirror+"/nowhere", "add it to the mirror")

		const setVersion = "kubectl -n kube-system get configmap kubeadm-config -o yaml | sed 's/Version: %s/Version: %s/' | kubectl replace -f -"
		c.on(master, fmt.Sprintf(setVersion, version, "v1.29.3")).ok(t)
		defer func() { c.on(master, fmt.Sprintf(setVersion, "v1.29.3", version)).ok(t) }()
		refused(join+line+fromMirror, "the cluster runs Kubernetes 1.29.3")
		check(t, c.on(worker, files).says(before))
	})

	joined := c.on(worker, join+line+fromMirror)
	joined.ok(t)
	contains(t, joined.stderr, "once the cluster's pod network has started")
	worker.Role = spec.RoleWorker
	c.machines = append(c.machines, worker)
	// The lab has no registry to pull the cluster's own images from.
	proxy := c.on(master, "ctr -n k8s.io images export --local - registry.k8s.io/kube-proxy:"+version)
	check(t, proxy.err())
	c.feed(worker, proxy.stdout, "ctr -n k8s.io images import --local -").ok(t)
	c.loadBusybox(t)
	c.on(master, "kubectl -n kube-system delete pods --field-selector spec.nodeName=w1 --wait=false --grace-period=1").ok(t)

	t.Run("pods reach a Service", c.checkWorkloads)
	t.Run("it has the cluster's version, settings and kube-proxy", func(t *testing.T) {
		check(t, c.kubectl("get", "node", "w1", "-o", "jsonpath={.status.nodeInfo.kubeletVersion}").says(version))
		contains(t, c.kubectl("get", "--raw", "/api/v1/nodes/w1/proxy/configz").ok(t), `"imageGCHighThresholdPercent":100`, `"rotateCertificates":true`)
		contains(t, c.kubectl("get", "csr").ok(t), "system:bootstrap:"+token[:6])
		check(t, c.on(worker, "find /etc/systemd/system /usr/local/bin -name 'kube-proxy*'").says(""))
		c.on(worker, "for plugin in bridge host-local loopback portmap; do /opt/cni/bin/$plugin; done").ok(t)
	})
	t.Run("the token is gone from the machine", func(t *testing.T) {
		const search = "grep -rlsD skip %s /etc /var/lib/nodeagent /var/lib/kubelet /run/nodeagent || true; journalctl | grep %[1]s || true"
		check(t, c.on(worker, fmt.Sprintf(search, secret)).says(""))
	})
	t.Run("the same line again restarts nothing, even with its token deleted", func(t *testing.T) {
		c.on(master, "kubeadm token delete "+token).ok(t)
		c.on(worker, "cp --remove-destination /bin/true /opt/cni/bin/portmap").ok(t)
		const units = "systemctl show --property=InvocationID nodeagent containerd kubelet"
		before := c.on(worker, units).ok(t)
		again := c.on(worker, join+line+fromMirror)
		again.ok(t)
		contains(t, again.stderr, "serves in the role worker")
		check(t, c.on(worker, units).says(before))
		// A pod network's own plugin stays.
		c.on(worker, "cmp /bin/true /opt/cni/bin/portmap").ok(t)
		c.on(worker, join+line+" --name other").refused(t, "has joined as w1")
	})
	t.Run("after a reboot the agent mends it, and it serves", func(t *testing.T) {
		c.on(worker, "rm /var/lib/kubelet/config.yaml /opt/cni/bin/bridge; sync").ok(t)
		check(t, c.lab.PowerOff(t.Context(), worker.Name))
		check(t, c.lab.PowerOn(worker.Name))
		eventually(t, "the agent to be content", func() error { return c.on(worker, "nodeagent status").err() })
		c.checkTraffic(t)
	})
	t.Run("a kubelet that has lost its certificate takes a new token", func(t *testing.T) {
		c.on(worker, "systemctl stop nodeagent kubelet; rm /var/lib/kubelet/pki/kubelet-client-*").ok(t)
		c.kubectl("delete", "node", "w1").ok(t)
		c.on(worker, join+line).refused(t, "has expired")
		fresh, token := newLine(t, "")
		bare := strings.NewReplacer("kubeadm join ", "", "--token "+token, "").Replace(fresh)
		c.on(worker, "NODEAGENT_TOKEN="+token+" "+join+bare+"; test ! -e /etc/kubernetes/bootstrap-kubelet.conf").ok(t)
		c.kubectl("get", "node", "w1").ok(t)
	})
}
