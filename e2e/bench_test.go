//go:build e2e

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"
)

var (
	jsonFile = flag.String("json-file", "", "write the ratios to kubeadm to this file")
	runs     = flag.Int("runs", 3, "how often each tool makes each cluster")
)

// promisedRatio is how many times kubeadm's speed the README claims, at least.
const promisedRatio = 2

// A contender gets booted machines ready, and returns what it does on the clock.
type contender func(testing.TB, *bench) entry

type entry struct {
	// start runs the tool's commands.
	start func() error
	// kubeconfig fails until there is one.
	kubeconfig func() ([]byte, error)
	// earlier is time that the tool has spent before the machines were booted.
	earlier time.Duration
}

func BenchmarkAgainstKubeadm(b *testing.B) {
	var ratios struct {
		Single float64 `json:"single"`
		HA     float64 `json:"ha"`
	}
	report := "\ncase    kubeadm (s)       ignitegen (s)     ratio of medians\n"
	for _, shape := range []struct {
		name    string
		masters int
		ratio   *float64
	}{{"single", 1, &ratios.Single}, {"ha", 3, &ratios.HA}} {
		var theirs, ours []float64
		// They take turns, so that a busy spell of the host hits both.
		for range *runs {
			theirs = append(theirs, race(b, shape.name+"/kubeadm", shape.masters, withKubeadm)...)
			ours = append(ours, race(b, shape.name+"/ignitegen", shape.masters, withIgnitegen)...)
		}
		if len(theirs) == 0 || len(ours) == 0 {
			continue // not asked for, or failed
		}
		*shape.ratio = math.Round(median(theirs)/median(ours)*100) / 100
		report += fmt.Sprintf("%-7s %-17s %-17s %.2f\n", shape.name, fmt.Sprintf("%.1f", theirs), fmt.Sprintf("%.1f", ours), *shape.ratio)
	}
	fmt.Println(report)
	if *jsonFile != "" && !b.Failed() {
		text, err := json.Marshal(ratios)
		check(b, err)
		check(b, os.WriteFile(*jsonFile, append(text, '\n'), 0o644))
	}
	for _, ratio := range []float64{ratios.Single, ratios.HA} {
		if ratio != 0 && ratio < promisedRatio {
			b.Errorf("%.2f times kubeadm's speed is below the promised %d", ratio, promisedRatio)
		}
	}
}

// race returns the seconds of one run, or nothing if it did not run.
func race(b *testing.B, name string, masters int, tool contender) (seconds []float64) {
	b.Run(name, func(b *testing.B) {
		machines := newBench(b, masters)
		took := machines.clock(b, tool(b, machines))
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds(), "s/cluster")
		seconds = []float64{took.Seconds()}
	})
	return seconds
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func withIgnitegen(t testing.TB, b *bench) entry {
	kubeconfig := []byte(b.run("kubeconfig").ok(t))
	return entry{
		earlier:    b.locking,
		kubeconfig: func() ([]byte, error) { return kubeconfig, nil },
		start: func() error {
			return each(b.machines, func(m machine) error {
				return b.shell(m, "touch /run/released; systemctl start nodeagent-bootstrap").err()
			})
		},
	}
}

// BenchmarkRender times the whole command, process and all.
func BenchmarkRender(b *testing.B) {
	c := newCluster(b, sealed(*mirrorDir, readFile(b, "testdata/stacked.yaml")))
	for format, pool := range map[string]string{"ignition": "fcos", "cloud-init": "debian"} {
		b.Run(format, func(b *testing.B) {
			var milliseconds []float64
			for range 50 {
				began := time.Now()
				c.run("render", "--pool", pool).ok(b)
				milliseconds = append(milliseconds, time.Since(began).Seconds()*1000)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(milliseconds), "ms/render")
		})
	}
}
