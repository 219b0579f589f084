//go:build e2e && soak

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ignitegen/ignitegen/internal/lab"
)

const (
	// A master's programs miss their own deadlines under emulation, so this is etcd alone.
	laptopSpec = `version: 1
name: lab
provider: local
mirror: %q
etcd: {version: "3.7"}
pools:
  - {name: members, role: etcd, count: 1}
`
	// laptopTraces names each kind of thing that a cluster has on its host. The brackets keep it from finding itself.
	laptopTraces = `if grep -qs '/var/lib/[i]gnitegen' /proc/[0-9]*/cmdline; then echo process; fi
if grep -qs '/var/lib/[i]gnitegen' /proc/[0-9]*/mountinfo; then echo mount; fi
if find /sys/fs/cgroup -name 'ignitegen*' | grep . >/dev/null; then echo cgroup; fi
if test -e /var/lib/[i]gnitegen; then echo file; fi`
	// laptopSettings are what a cluster must leave as it finds it.
	laptopSettings = "ip -brief link; ip -4 route; cat /proc/sys/net/ipv4/ip_forward; swapon --show=NAME"
)

// The virtual machine stands for a laptop: cgroup v2 under systemd, swap, and modules that are not loaded yet.
// Its lab has a way out, which ends at the sealed hub.
func TestSoakProviderLocalOnCgroupV2(t *testing.T) {
	rootFS, err := lab.BuildRootFS(t.Context(), func() {})
	check(t, err)
	laptop := newRack(t).bootVM(t, "#cloud-config\n{}\n", filepath.Dir(ignitegen), *mirrorDir, rootFS)
	laptop.checkRealMachine(t)
	settings := laptop.run(laptopSettings).ok(t)
	laptop.feed(fmt.Sprintf(laptopSpec, *mirrorDir), "cat >cluster.yaml; ln -s "+quote(ignitegen)+" /usr/local/bin/; ignitegen lock").ok(t)
	t.Log(laptop.run(fmt.Sprintf("ignitegen up --yes --timeout=%s 2>up.log || { tail -n 30 up.log; exit 1; }; grep ' ok ' up.log", vmPatience)).ok(t))

	onMember := func(script string) result {
		return laptop.run("ignitegen ssh lab-members-00 -- sh -ec " + quote(script))
	}
	t.Run("ssh", func(t *testing.T) {
		check(t, onMember("hostname; etcdctl --dial-timeout=1m --command-timeout=1m put greeting hello").says("lab-members-00\nOK"))
	})
	t.Run("a machine can hand out the controllers that a kubelet needs", func(t *testing.T) {
		// A laptop's systemd goes over its cgroups at every reload.
		laptop.run("systemctl daemon-reload").ok(t)
		const own = `cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat memory.max cgroup.controllers`
		said := onMember("systemd-run --quiet --scope -p Delegate=yes -p MemoryMax=64M sh -ec " + quote(own)).ok(t)
		contains(t, said, fmt.Sprintln(64<<20), "cpuset cpu io memory", "pids")
	})
	t.Run("a machine finds names through the host's resolved", func(t *testing.T) {
		laptop.eventually(t, "the name to resolve", func() error {
			return onMember("getent ahostsv4 " + outsideName + " | head -n 1 | cut -d' ' -f1").says(outsideAddress)
		})
	})
	t.Run("down leaves nothing", func(t *testing.T) {
		check(t, laptop.run(laptopTraces).says("process\nmount\ncgroup\nfile"))
		laptop.run("ignitegen down --yes").ok(t)
		check(t, laptop.run(laptopTraces).says(""))
		check(t, laptop.run(laptopSettings).says(settings))
	})
}
