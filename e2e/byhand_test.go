//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/wait"
)

func TestThreeMastersAndAWorkerByHand(t *testing.T) {
	c := newRack(t)
	all := c.bootWithAgent(t, "m1", "m2", "m3", "w1", "w2")
	m1, m2, m3, w1, w2 := all[0], all[1], all[2], all[3], all[4]
	c.write(t, rackSpec("10.250.0.10, 10.250.0.11, 10.250.0.12", rackKubernetes+`pools:
  - name: masters
    role: master
    count: 3
  - name: workers
    role: worker
`))
	contains(t, c.run("up").stderr, "bundle > first.bundle")
	starter := c.run("bundle").ok(t)
	c.run("up").refused(t, "may not have joined yet")
	const found = "cat >first.bundle; nodeagent join --role master --bundle first.bundle --timeout 4m"
	c.feed(m2, starter, found).refused(t, "only 10.250.0.10, the first of none.servers, may found it")
	c.feed(m1, starter, found+"; test ! -e first.bundle").ok(t)
	c.run("up").refused(t, `pool "masters" has 1 of 3 machines`, " token --pool masters`")

	second := c.on(m2, c.joinLine(t, "masters"))
	second.ok(t)
	contains(t, second.stderr, "once one more member joins")
	c.on(m3, c.joinLine(t, "masters")).ok(t)
	line := c.joinLine(t, "workers")
	c.on(w1, line).ok(t)
	t.Log(c.up(t))

	t.Run("etcd has three voters", c.checkThreeVoters)
	t.Run("workloads", c.checkWorkloads)
	t.Run("the masters are closed to pods", func(t *testing.T) {
		c.runPod(t, "ordinary", "true")
		check(t, c.kubectl("get", "pod", "ordinary", "-o", "jsonpath={.spec.nodeName}").says("w1"))
	})
	t.Run("the same line again restarts nothing", func(t *testing.T) {
		c.undisturbed(t, "nodeagent "+programUnits, func() {
			c.on(w1, line).ok(t)
			c.on(m1, "nodeagent join --role master --bundle first.bundle").ok(t)
			contains(t, c.up(t), "nothing to change")
		})
	})
	t.Run("bad tokens and claims are refused, and change nothing", func(t *testing.T) {
		expiring, fresh := c.joinLine(t, "workers", "--ttl=1s"), c.joinLine(t, "workers")
		wait.Sleep(t.Context(), 2*time.Second)
		c.on(w2, line).refused(t, "the token was used by w1")
		c.on(w2, expiring).refused(t, "the token expired")
		c.on(w2, strings.Replace(fresh, ".workers.", ".masters.", 1)).refused(t, "was changed")
		c.on(w2, strings.Replace(fresh, "--role worker", "--role master", 1)).refused(t, "give `--role worker`")
		c.on(w2, fresh+" --name w1").refused(t, "ignitegen remove w1")
		c.on(w2, fresh+" --name kubernetes").refused(t, "kept for the control plane")
		c.on(w2, fresh+" --address 10.250.0.99").refused(t, "no link of this machine")
		c.on(w2, "test ! -e /var/lib/nodeagent -a ! -e /etc/nodeagent").ok(t)
	})
	t.Run("a new pool, and a join whose reply was lost", func(t *testing.T) {
		c.edit(t, "pools:\n", "pools:\n  - {name: more, role: worker, labels: {late: \"yes\"}}\n")
		c.undisturbed(t, programUnits, func() { contains(t, c.up(t), "+ revision 2") })
		token := decode[struct{ Token string }](t, c.run("token", "--pool", "more", "--json").ok(t)).Token
		const join = "nodeagent join --role worker --server 10.250.0.99 --server 10.250.0.11 --timeout 4m"
		// The servers pin the key, and the machine cannot keep their answer.
		c.feed(w2, token, "ln -s /nowhere/at/all /etc/nodeagent; cat >token; "+join+" --token-file token").refused(t, "/etc/nodeagent")
		contains(t, c.on(m1, "etcdctl get --prefix --keys-only /nodeagent/pins/").ok(t), "/w2")
		c.on(w2, "rm /etc/nodeagent; NODEAGENT_TOKEN=$(cat token) "+join).ok(t)
		check(t, c.kubectl("get", "nodes", "-l", "late=yes", "-o", "name").says("node/w2"))
	})
	t.Run("logs", func(t *testing.T) {
		for _, name := range []string{"m2", "w1"} {
			contains(t, c.run("logs", name).ok(t), "nodeagent[", "kubelet[", fmt.Sprintf("node=%q", name))
		}
	})
	t.Run("down, ssh and secrets pull say what to do", func(t *testing.T) {
		c.run("down").refused(t, "nodeagent reset")
		c.run("ssh", "w1").refused(t, "ssh "+w1.Address.String())
		c.run("secrets", "pull").refused(t, "/var/lib/nodeagent/bundle.json")
		c.run("bundle", "--anew").refused(t, "still runs this cluster")
	})
	t.Run("a removed worker is shut out", func(t *testing.T) {
		c.run("remove", "w2").ok(t)
		c.kubectl("get", "node", "w2").refused(t, "NotFound")
		eventually(t, "w2 to learn of it", func() error { return c.on(w2, "(nodeagent status || true) | grep 'nodeagent reset'").err() })
		check(t, c.lab.PowerOff(t.Context(), w2.Name))
		c.up(t)
	})
	t.Run("the first master is lost and replaced", func(t *testing.T) {
		check(t, c.lab.PowerOff(t.Context(), m1.Name))
		c.run("status").refused(t, " remove m1`")
		contains(t, c.run("kubeconfig").ok(t), `name: "rack/m1"`, `name: "rack/m3"`, `current-context: "rack/m2"`)
		eventually(t, "the user's kubectl", func() error { return execute("", c.userKubectl(t, "get", "nodes")...).err() })
		c.run("remove", "m1").ok(t)
		// The first file again founds nothing: the others hold the cluster.
		c.feed(c.bootWithAgent(t, "m4")[0], starter, found).ok(t)
		c.up(t)
		c.checkThreeVoters(t)
		c.loadBusybox(t)
		c.checkTraffic(t)
	})
	t.Run("status and logs need no quorum", func(t *testing.T) {
		for _, name := range []string{"m3", "m4"} {
			c.on(machine{Name: name}, "systemctl stop nodeagent etcd").ok(t)
		}
		c.on(m2, "systemctl restart nodeagent").ok(t)
		eventually(t, "status to name the cause", func() error {
			if said := c.run("status").stdout; !strings.Contains(said, "waiting for etcd: ") {
				return fmt.Errorf("it says: %s", said)
			}
			return nil
		})
		contains(t, c.run("logs", "m2").ok(t), "etcd[")
	})
}

func TestAnEtcdPoolByHand(t *testing.T) {
	c := newRack(t)
	all := c.bootWithAgent(t, "e1", "e2", "e3", "m1", "e4")
	c.write(t, rackSpec("10.250.0.200, 10.250.0.11", rackKubernetes+`pools:
  - name: etcd
    role: etcd
  - name: masters
    role: master
`))
	// The first server is known by another address than the one that its cluster traffic uses.
	c.on(all[0], "ip address add 10.250.0.200/24 dev eth0").ok(t)
	c.found(t, all[0], "etcd --address 10.250.0.10")
	c.run("remove", "e1").refused(t, "last copy")
	c.on(all[3], c.joinLine(t, "masters")).ok(t)
	c.on(all[1], c.joinLine(t, "etcd")).ok(t)
	c.on(all[2], c.joinLine(t, "etcd")).ok(t)
	c.edit(t, "role: etcd", "role: etcd\n    count: 3")
	contains(t, c.up(t), "+ revision 2")
	c.checkThreeVoters(t)

	// The master has known only e1 at first.
	c.run("remove", "e1").ok(t)
	eventually(t, "e1 to learn of it", func() error {
		return c.on(all[0], "(nodeagent status || true) | grep 'was removed from the cluster: run .nodeagent reset'").err()
	})
	check(t, c.lab.PowerOff(t.Context(), "e1"))
	c.on(all[4], c.joinLine(t, "etcd")).ok(t)
	eventually(t, "the API server to use the new members", func() error {
		return c.on(all[3], `grep -qa 'etcd-servers=https://10.250.0.11:2379,https://10.250.0.12:2379,https://10.250.0.14:2379' \
			/proc/$(systemctl show --value -p MainPID kube-apiserver)/cmdline; nodeagent join --role master`).err()
	})
	c.up(t)
	c.checkThreeVoters(t)
	c.loadBusybox(t)
	contains(t, c.runPod(t, "after", "echo ran"), "ran")
}

func TestAResetFounderFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	c := newRack(t)
	all := c.bootWithAgent(t, "a", "b", "c")
	// The spec names the founder alone, and no command of the operator's sees the cluster run.
	c.write(t, rackSpec("10.250.0.10", "pools:\n  - name: etcd\n    role: etcd\n"))
	starter := c.run("bundle").ok(t)
	const found = "cat >kept; ln -sf kept link; nodeagent join --role etcd --bundle link --timeout 4m"
	c.feed(all[0], starter, found+"; test ! -e kept").ok(t)
	c.on(all[1], c.joinLine(t, "etcd")).ok(t)
	c.on(all[0], "nodeagent reset").refused(t, "last copy", "until three vote")
	c.on(all[2], c.joinLine(t, "etcd")).ok(t)
	c.on(all[0], "nodeagent reset").ok(t)

	c.feed(all[0], starter, found).refused(t, "has used this right to found before", "holds the cluster's keys")
	c.run("bundle").refused(t, "--anew")
	check(t, os.Remove(c.path(".ignitegen/founding")))
	c.run("bundle").refused(t, "--anew")
	c.on(all[0], "test ! -e /var/lib/etcd").ok(t)
}
