//go:build e2e && soak

package e2e

import (
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/wait"
)

// Kubernetes' programs look at their certificates every five minutes, so no shorter lifetime would do.
func TestSoakKubernetesOutlivesItsFirstCertificates(t *testing.T) {
	c := newCluster(t, sealed(*mirrorDir, `
certificates: {lifetime: 9m}
kubernetes: {version: "1.37"}
pools:
  - name: masters
    role: master
  - name: workers
    role: worker
`))
	c.up(t)
	const started = "systemctl show -p InvocationID " + programUnits
	before := map[string]string{}
	for _, m := range c.machines {
		before[m.Name] = c.on(m, started).ok(t)
	}
	for expired := time.Now().Add(11 * time.Minute); time.Now().Before(expired); wait.Sleep(t.Context(), 10*time.Second) {
		c.run("status").ok(t)
	}
	t.Run("workloads", c.checkWorkloads)
	t.Run("the user's kubectl", c.checkUserKubectl)
	t.Run("aggregation", c.checkAggregation)
	for _, m := range c.machines {
		check(t, c.on(m, started).says(before[m.Name]))
	}
}
