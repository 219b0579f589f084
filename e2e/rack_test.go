//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/infra/local"
	"github.com/ignitegen/ignitegen/internal/lab"
	"github.com/ignitegen/ignitegen/internal/pki"
)

// rackFiles serves the mirror under /mirror, and bin/ under /agents.
const rackFiles = "http://" + hubAddress + ":8080"

// rackKubernetes is what container machines need, and provider local would have set.
const rackKubernetes = `kubernetes:
  version: "1.37"
  kubelet:
    failCgroupV1: false
    failSwapOn: false
    evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
    imageGCHighThresholdPercent: 100
  kubeProxy:
    conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
  containerd: {restrictOOMScoreAdj: true}
`

// rackSpec completes a spec of provider none. A rack's machines get addresses from 10.250.0.10, in order.
func rackSpec(servers, body string) string {
	return fmt.Sprintf("version: 1\nname: rack\nprovider: none\nnone: {servers: [%s]}\nmirror: %s/mirror\n%s\n", servers, rackFiles, body)
}

// newRack is a user's own network, with no machine yet. ignitegen runs on its gateway.
func newRack(t testing.TB) *cluster {
	t.Helper()
	dir := filepath.Join(local.StateDir, "rack-"+pki.NewMachineID())
	c := &cluster{
		dir: t.TempDir(), byHand: true, lab: &lab.Lab{Dir: dir, Supervisor: local.Supervisor(ignitegen)},
		wrapper: []string{"nsenter", "--net=" + filepath.Join(dir, "netns")},
	}
	c.removeAtEnd(t)
	files := http.NewServeMux()
	files.Handle("/mirror/", http.StripPrefix("/mirror", http.FileServer(http.Dir(*mirrorDir))))
	files.Handle("/agents/", http.StripPrefix("/agents", http.FileServer(http.Dir(filepath.Dir(ignitegen)))))
	c.hubServer(t, "8080", files).Start()
	return c
}

// boot adds a machine with that cloud-config, and no metadata service. It returns once cloud-init is done.
func (c *cluster) boot(t testing.TB, name, userData string) machine {
	t.Helper()
	return c.bootAll(t, userData, name)[0]
}

func (c *cluster) bootAll(t testing.TB, userData string, names ...string) (machines []machine) {
	t.Helper()
	rootFS, err := lab.BuildRootFS(t.Context(), func() {})
	check(t, err)
	for _, name := range names {
		made, err := c.lab.Create(lab.Machine{Name: name, RootFS: rootFS}, []byte(userData))
		check(t, err)
		check(t, c.lab.PowerOn(name))
		machines = append(machines, machine{Name: name, Address: made.Address})
	}
	for _, m := range machines {
		eventually(t, m.Name+" to boot", func() error { return c.on(m, "test -e /var/lib/cloud/instance/boot-finished").err() })
	}
	return machines
}

// bootWithAgent adds blank machines, and copies the agent to each as the manual says.
func (c *cluster) bootWithAgent(t testing.TB, names ...string) []machine {
	t.Helper()
	machines := c.bootAll(t, "#cloud-config\n{}\n", names...)
	agent := readFile(t, filepath.Join(filepath.Dir(ignitegen), "nodeagent-linux-"+runtime.GOARCH))
	check(t, each(machines, func(m machine) error { return c.feed(m, agent, "install /dev/stdin /usr/local/bin/nodeagent").err() }))
	return machines
}

// found joins the first machine.
func (c *cluster) found(t testing.TB, m machine, role string) {
	t.Helper()
	c.feed(m, c.run("bundle").ok(t), "cat >first.bundle; nodeagent join --role "+role+" --bundle first.bundle --timeout 4m").ok(t)
}

// joinLine is what `ignitegen token` prints.
func (c *cluster) joinLine(t testing.TB, pool string, flags ...string) string {
	t.Helper()
	return strings.TrimSpace(c.run(append([]string{"token", "--pool", pool}, flags...)...).ok(t)) + " --timeout 4m"
}
