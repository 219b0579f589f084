//go:build e2e && soak

package e2e

import (
	"testing"
)

// Two settings reach the virtual machine. It needs failSwapOn itself. failCgroupV1 is
// for the master, and does nothing on cgroup v2. testdata/vm-master.sh has the master's others.
const vmWorkerSpec = `agent: {url: ` + rackFiles + `/agents}
kubernetes:
  version: "1.37"
  kubelet: {failSwapOn: false, failCgroupV1: false}
pools:
  - name: masters
    role: master
    count: 1
  - name: workers
    role: worker
    os: debian
`

func TestSoakAVirtualMachineJoinsAsAWorker(t *testing.T) {
	c := newRack(t)
	master := c.bootWithAgent(t, "master")[0]
	c.write(t, rackSpec(master.Address.String(), vmWorkerSpec))

	worker := c.bootVM(t, c.run("render", "--pool", "workers").ok(t))
	worker.checkRealMachine(t)
	worker.eventually(t, "user_data to install the agent", func() error { return worker.run("test -x /usr/local/bin/nodeagent").err() })
	// What a container inherits from its host, the agent has to bring about here.
	const kernel = "ls -d /sys/module/br_netfilter /sys/module/vxlan 2>/dev/null || true; cat /proc/sys/net/ipv4/ip_forward"
	check(t, worker.run(kernel).says("0"))

	c.on(master, readFile(t, "testdata/vm-master.sh")).ok(t)
	c.found(t, master, "master")
	worker.run(c.joinLine(t, "workers")).ok(t)
	worker.eventually(t, "a healthy cluster", func() error { return c.run("status").err() })
	c.up(t)

	archive := readFile(t, busyboxArchive(t))
	const load = "ctr -n k8s.io images import --local -"
	c.feed(master, archive, load).ok(t)
	worker.feed(archive, load).ok(t)
	c.feedKubectl(readFile(t, "testdata/workloads.yaml"), "apply", "-f", "-").ok(t)
	// The Service leads to the master's pod, so the worker's has to cross the pod network.
	c.kubectl("label", "pod", c.awaitWebPods(t, worker)[0].name, "chosen=yes").ok(t)

	works := func(t *testing.T, pod string) {
		worker.checkRealMachine(t)
		check(t, worker.run(kernel).says("/sys/module/br_netfilter\n/sys/module/vxlan\n1"))
		c.awaitWebPods(t, worker)
		c.checkTraffic(t)
		// Such a pod gets the machine's own servers, and would not reach resolved's stub.
		c.kubectl("run", pod, "--image", busybox, "--restart=Never", `--overrides={"spec": {"dnsPolicy": "Default"}}`,
			"--", "nslookup", "-type=a", outsideName+".").ok(t)
		worker.eventually(t, "pod "+pod+" to end", func() error {
			return c.kubectl("wait", "pod", pod, "--for=jsonpath={.status.containerStatuses[0].state.terminated}", "--timeout=20s").err()
		})
		contains(t, c.kubectl("logs", pod).ok(t), outsideAddress)
		check(t, c.kubectl("get", "pod", pod, "-o", "jsonpath={.spec.nodeName}").says(vmName))
	}
	t.Run("it runs pods", func(t *testing.T) { works(t, "before") })
	t.Run("it survives a reboot", func(t *testing.T) {
		worker.reboot(t)
		worker.eventually(t, "the agent to be ready", func() error { return worker.run("nodeagent status").err() })
		// Until the kubelet says otherwise, the API shows the pod as it was before the reboot.
		worker.eventually(t, "the worker's pod to run again", func() error { return worker.run("grep -qx httpd /proc/*/comm").err() })
		works(t, "after")
		worker.eventually(t, "a healthy cluster", func() error { return c.run("status").err() })
	})
}

func (c *cluster) awaitWebPods(t *testing.T, v *vm) (pods []pod) {
	t.Helper()
	v.eventually(t, "a pod on every Node", func() (err error) {
		pods, err = c.webPods()
		return err
	})
	return pods
}
