//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// inventory lists all that a join could leave behind. It leaves out what systemd keeps, iptables' shared lock, and the cache of the test's own kubectl.
func (c *cluster) inventory(t testing.TB, m machine) []string {
	t.Helper()
	return strings.Split(c.on(m, `
		find /etc /opt /usr/local /usr/libexec /root /var /run \
			\( -path /var/log/journal -o -path /var/lib/systemd -o -path /var/tmp -o -path /run/systemd -o -path /run/log \
			-o -path /run/mount -o -path /run/credentials -o -path /run/netns -o -path /run/xtables.lock -o -path /root/.kube/cache \) -prune -o -type d -print -o -printf '%p %y %m %l\n' | sort
		find /etc /opt -type f | sort | xargs sha256sum
		ip netns
		findmnt --list --noheadings --output TARGET | sort
		find /proc -maxdepth 2 -name exe -printf '%l\n' 2>/dev/null | grep -E 'nodeagent|pause|/bin/sleep|busybox' || true
		systemctl list-units --all --plain --no-legend 'kube*' 'containerd*' 'cri-*' 'etcd*' 'nodeagent*'
		ip -brief link | cut -d' ' -f1; ip route
		nft list ruleset 2>/dev/null | grep -iE 'kube|cni|nodeagent' || true`).ok(t), "\n")
}

func (c *cluster) checkAsBefore(t testing.TB, m machine, before []string) {
	t.Helper()
	if diff := cmp.Diff(before, c.inventory(t, m)); diff != "" {
		t.Errorf("%s is not as it was (-before +now):\n%s", m.Name, diff)
	}
}

// doctorSays waits, since a crash loop takes some rounds to show.
func (c *cluster) doctorSays(t testing.TB, m machine, code int, parts ...string) {
	t.Helper()
	eventually(t, "the doctor's verdict", func() error {
		r := c.on(m, "nodeagent doctor")
		for _, part := range parts {
			if r.code != code || !strings.Contains(r.stdout, part) {
				return fmt.Errorf("want exit %d and %q; got exit %d:\n%s%s", code, part, r.code, r.stdout, r.stderr)
			}
		}
		return nil
	})
}

func expiredCertificate(t testing.TB) string {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{NotBefore: time.Unix(1e9, 0), NotAfter: time.Unix(1.1e9, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// stubbornPod ignores SIGTERM, and has a host port and a directory of the machine's.
const stubbornPod = `apiVersion: v1
kind: Pod
metadata: {name: stubborn}
spec:
  nodeName: w1
  volumes: [{name: data, hostPath: {path: /srv}}]
  containers:
  - name: sleep
    image: ` + busybox + `
    command: [sleep, "3600"]
    ports: [{containerPort: 80, hostPort: 8081}]
    volumeMounts: [{name: data, mountPath: /data, subPath: volume}]
`

func TestCareOfAWorker(t *testing.T) {
	t.Parallel()
	c := newRack(t)
	all := c.bootWithAgent(t, "m1", "w1")
	m1, w1 := all[0], all[1]
	c.write(t, rackSpec("10.250.0.10", rackKubernetes+`dns: {servers: [`+hubAddress+`]}
pools:
  - name: masters
    role: master
  - name: workers
    role: worker
`))
	c.on(w1, `mkdir -p /etc/cni/net.d /opt/cni/bin /etc/containerd /etc/kubernetes /srv/volume
		echo theirs | tee /etc/cni/net.d/99-other.conf.off /opt/cni/bin/{other,portmap.old} /etc/kubernetes/audit.yaml /srv/volume/file
		echo '# theirs' >/etc/containerd/config.toml
		echo 'nameserver 192.0.2.53' >/etc/resolv.theirs; ln -sf resolv.theirs /etc/resolv.conf`).ok(t)
	c.on(m1, "mkdir -p /root/.kube; echo theirs >/root/.kube/config").ok(t)
	blankMaster, blankWorker := c.inventory(t, m1), c.inventory(t, w1)
	// A store with no images, as a system's own containerd leaves it, is not worth keeping.
	const content = "/var/lib/containerd/io.containerd.content.v1.content"
	c.on(m1, "mkdir "+content).ok(t)
	c.found(t, m1, "master")
	line := c.joinLine(t, "workers")
	step := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("a machine that never joined", func(t *testing.T) {
		c.on(w1, "nodeagent status").refused(t, "in no cluster")
		c.on(w1, "nodeagent doctor --json").refused(t, `"well":false`, "has not joined")
		c.on(w1, "nodeagent reset").ok(t)
		c.checkAsBefore(t, w1, blankWorker)
	})
	step("the checks name every problem, change nothing and spend no token", func(t *testing.T) {
		c.on(w1, `for unit in docker firewalld; do systemd-run --unit $unit tail -f /dev/null; done
			systemd-run --unit squatter python3 -m http.server 10250
			touch /etc/cni/net.d/00-other.conflist /etc/kubernetes/kubelet.conf
			mv /usr/sbin/nft /usr/sbin/nft.away
			mount --mkdir -t tmpfs -o size=1m small /var/lib/kubelet`).ok(t)
		eventually(t, "the port to be taken", func() error { return c.on(w1, "ss -ltn | grep :10250").err() })
		c.on(w1, line).refused(t, "Docker is running", "firewalld is active", "TCP port 10250 is taken by python3", "00-other.conflist",
			"another kubelet has left /etc/kubernetes/kubelet.conf", "`nft` is missing", "the disk of /var/lib/kubelet is too full")
		c.on(w1, `systemctl stop docker firewalld squatter
			rm /etc/cni/net.d/00-other.conflist /etc/kubernetes/kubelet.conf
			mv /usr/sbin/nft.away /usr/sbin/nft
			umount /var/lib/kubelet; rmdir /var/lib/kubelet`).ok(t)
		c.checkAsBefore(t, w1, blankWorker)
		if pins := c.on(m1, "etcdctl get --prefix --keys-only /nodeagent/").ok(t); strings.Contains(pins, "/w1") {
			t.Errorf("the refused machine has enrolled:\n%s", pins)
		}
		c.on(w1, line).ok(t)
		c.up(t)
	})
	step("doctor names causes with the agent dead", func(t *testing.T) {
		c.doctorSays(t, m1, 0, "is well")
		c.doctorSays(t, w1, 0, "is well")
		c.feed(w1, expiredCertificate(t), `systemctl stop nodeagent
			cat >/etc/kubernetes/pki/kube-proxy.pem
			echo 'kind: [' >/var/lib/kubelet/config.yaml; systemctl restart kubelet
			ip route add prohibit `+m1.Address.String()).ok(t)
		c.doctorSays(t, w1, 1, "nodeagent.service is not running", "kubelet.service keeps exiting", "config.yaml",
			"no server answers", "kube-proxy.pem expired at 2004")
	})
	step("with no server, reset changes nothing", func(t *testing.T) {
		c.on(w1, "systemctl start nodeagent; nodeagent reset").refused(t, "nothing was changed", "--force")
		c.on(w1, "systemctl is-active nodeagent; ip route del prohibit "+m1.Address.String()).ok(t)
		c.doctorSays(t, w1, 0, "is well")
	})
	step("a busy volume stops reset, which then runs again", func(t *testing.T) {
		c.loadBusybox(t)
		c.feedKubectl(stubbornPod, "apply", "-f", "-").ok(t)
		c.kubectl("wait", "pod", "stubborn", "--for=condition=Ready", "--timeout=2m").ok(t)
		const volume = "/var/lib/kubelet/plugins/a disk"
		c.on(w1, "mount --mkdir --bind /srv/volume '"+volume+"'; systemd-run --unit user --service-type=exec --working-directory '"+volume+"' tail -f /dev/null").ok(t)
		c.on(w1, "nodeagent reset").refused(t, "cannot unmount "+volume, "busy")
		check(t, c.on(w1, "cat '"+volume+"/file'").says("theirs"))
		c.kubectl("get", "node", "w1").refused(t, "NotFound")
		c.on(w1, "systemctl stop user; nodeagent reset").ok(t)
		check(t, c.on(w1, "cat /srv/volume/file").says("theirs"))
		c.checkAsBefore(t, w1, blankWorker)
	})
	step("it joins again", func(t *testing.T) {
		c.kubectl("delete", "pod", "stubborn", "--force", "--ignore-not-found").ok(t)
		c.on(w1, "mkdir -p "+content+"/blobs; echo theirs >"+content+"/blobs/image").ok(t)
		c.on(w1, c.joinLine(t, "workers")).ok(t)
		c.loadBusybox(t)
		contains(t, c.runPod(t, "again", "echo ran"), "ran")
	})
	step("an earlier containerd's images survive", func(t *testing.T) {
		contains(t, c.on(w1, "nodeagent reset 2>&1; cat "+content+"/blobs/image").ok(t), "Kept in /var/lib/containerd", "theirs")
	})
	step("without its ledger it needs force, and spares the user's files", func(t *testing.T) {
		c.on(w1, "mkdir -p /etc/kubernetes/pki; touch /etc/kubernetes/mine.conf /etc/kubernetes/pki/mine.key; "+c.joinLine(t, "workers")).ok(t)
		c.on(w1, "systemctl stop nodeagent; rm -r /var/lib/nodeagent; nodeagent reset").refused(t, "nothing was changed", "--force")
		check(t, c.on(w1, "nodeagent reset --force; find /etc/kubernetes -type f | sort").says("/etc/kubernetes/audit.yaml\n/etc/kubernetes/mine.conf\n/etc/kubernetes/pki/mine.key"))
	})
	step("the last copy of etcd goes only by force", func(t *testing.T) {
		c.on(m1, "nodeagent reset").refused(t, "last copy", "--force")
		c.kubectl("get", "node", "m1").ok(t)
		c.on(m1, "nodeagent reset --force").ok(t)
		c.checkAsBefore(t, m1, blankMaster)
	})
}

func TestCareOfAnEtcdMember(t *testing.T) {
	t.Parallel()
	c := newRack(t)
	all := c.bootWithAgent(t, "e1", "e2", "e3")
	e1, e2, e3 := all[0], all[1], all[2]
	c.write(t, rackSpec("10.250.0.10, 10.250.0.11, 10.250.0.12", "pools:\n  - name: etcd\n    role: etcd\n"))
	c.on(e3, "mount --mkdir -t tmpfs -o size=2g disk /var/lib/etcd; mkdir /var/lib/etcd/lost+found").ok(t)
	blank := map[machine][]string{e1: c.inventory(t, e1), e2: c.inventory(t, e2), e3: c.inventory(t, e3)}
	c.found(t, e1, "etcd")
	c.on(e2, c.joinLine(t, "etcd")).ok(t)

	// Another etcd's data is refused by join, and spared by reset.
	line := c.joinLine(t, "etcd")
	c.on(e3, "mkdir -p /var/lib/etcd/member/wal; "+line).refused(t, "another etcd has left /var/lib/etcd/member")
	c.on(e3, "nodeagent reset --force; rmdir /var/lib/etcd/member/wal /var/lib/etcd/member; "+line).ok(t)
	c.up(t)
	c.on(e1, "etcdctl put kept yes").ok(t)

	// A damaged revision does not keep a member from leaving.
	c.on(e3, "echo '{' >/var/lib/nodeagent/revision.json; nodeagent doctor").refused(t, "state is damaged", "revision.json")
	// Wherever the kills land, the last run must finish the job.
	c.on(e3, "for after in 0.0{1..9} 0.{1..9}; do timeout -s KILL $after nodeagent reset || true; done; nodeagent reset").ok(t)
	c.checkAsBefore(t, e3, blank[e3])
	check(t, c.on(e1, "etcdctl member list | wc -l").says("2"))
	c.on(e3, c.joinLine(t, "etcd")).ok(t)
	c.up(t)
	c.checkThreeVoters(t)
	check(t, c.on(e3, "etcdctl get kept --print-value-only").says("yes"))

	// With all its state gone, a member cannot know what its data is worth.
	c.on(e2, "systemctl stop nodeagent; rm -r /var/lib/nodeagent; nodeagent reset").refused(t, "last copy", "--force")
	c.on(e2, "etcdctl endpoint health; nodeagent reset --force").ok(t)
	c.checkAsBefore(t, e2, blank[e2])
}

func TestCareOfAMachineWithUserData(t *testing.T) {
	t.Parallel()
	c := newCluster(t, sealed(*mirrorDir, oneMember))
	c.up(t)
	c.on(theMember, "nodeagent reset --force; test -e /etc/nodeagent/boot.json -a -e /etc/nodeagent/bootstrap.sh").ok(t)
	check(t, c.lab.PowerOff(t.Context(), theMember.Name))
	check(t, c.lab.PowerOn(theMember.Name))
	eventually(t, "the boot to end", func() error {
		return c.on(theMember, "systemctl is-active cloud-final multi-user.target | grep -cx active").says("2")
	})
	check(t, c.on(theMember, "systemctl show nodeagent-bootstrap --value --property=ExecMainPID").says("0"))
	c.on(theMember, "nodeagent status").refused(t, "in no cluster")
}

func TestCareOfAKubeadmWorker(t *testing.T) {
	t.Parallel()
	c := newRack(t)
	master, worker := c.boot(t, "m1", "#cloud-config\n{}\n"), c.bootWithAgent(t, "w1")[0]
	newKubeadmCluster(t, c, master)
	blank := c.inventory(t, worker)
	join := "nodeagent join --role worker --timeout 2m " + c.on(master, "kubeadm token create --print-join-command").ok(t) + " --mirror " + rackFiles + "/mirror"
	c.on(worker, join).ok(t)
	c.doctorSays(t, worker, 0, "is well")
	// So that reset always meets the cluster's own pods.
	eventually(t, "kube-proxy's pod on the worker", func() error {
		return c.kubectl("-n", "kube-system", "get", "pods", "-l", "k8s-app=kube-proxy", "--field-selector", "spec.nodeName=w1",
			"-o", `jsonpath={.items[*].status.conditions[?(@.type=="PodReadyToStartContainers")].status}`).says("True")
	})
	reset := c.on(worker, "nodeagent reset")
	reset.ok(t)
	contains(t, reset.stderr, "kubectl delete node w1")
	c.checkAsBefore(t, worker, blank)
	c.kubectl("delete", "node", "w1").ok(t)
	c.on(worker, join).ok(t)
}
