//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const benchSpec = `
kubernetes: {version: "1.37"}
pools:
  - name: masters
    role: master
    count: %d
    cloudInit: &held |
      write_files:
        - path: /etc/systemd/system/nodeagent-bootstrap.service.d/held.conf
          content: "[Unit]\nConditionPathExists=/run/released\n"
  - name: workers
    role: worker
    count: 2
    cloudInit: *held
`

// bench is where both tools start from: booted machines that hold the
// binaries and images, and run containerd, and on which no agent has run.
type bench struct {
	*cluster
	revision *spec.Revision
	// locking is how long ignitegen took to make the cluster's keys.
	locking   time.Duration
	downloads atomic.Int64
}

func newBench(t *testing.B, masters int) *bench {
	b := &bench{}
	files := http.FileServer(http.Dir(*mirrorDir))
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.downloads.Add(1)
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)

	began := time.Now()
	b.cluster = newCluster(t, sealed(mirror.URL, fmt.Sprintf(benchSpec, masters)))
	b.locking = time.Since(began)
	b.revision = &spec.Revision{Spec: *b.spec(t), Lock: *b.lock, Mirror: mirror.URL}
	b.run("up", "--yes", "--timeout=1ms").refused(t, "is not up after")
	b.machines = decode[status](t, b.run("status", "--json").stdout).Machines
	for _, m := range b.machines {
		eventually(t, m.Name+" to boot", func() error { return b.shell(m, "test -e /var/lib/cloud/instance/boot-finished").err() })
	}
	b.furnish(t)
	return b
}

// furnish gives the machines their binaries and images, and starts containerd.
func (b *bench) furnish(t testing.TB) {
	for _, pool := range b.revision.Spec.Pools {
		in := roles.Input{Revision: b.revision, Pool: pool, BinDir: pool.OS.BinDir()}
		disk := stage(t, in)
		script := "tar -x --keep-directory-symlink --no-overwrite-dir -C /; systemctl enable --now containerd 2>&1\n" +
			"timeout 60 sh -c 'until ctr version; do sleep 0.1; done' >/dev/null 2>&1\n"
		for _, image := range roles.ImageArchives(in) {
			script += "ctr -n k8s.io images import --local " + image.Path + "\n"
		}
		check(t, each(b.with(pool.Role), func(m machine) error { return b.feed(m, disk, script).err() }))
	}
	b.loadBusybox(t)
}

// stage returns a tar archive of a pool's programs, and of containerd's settings.
func stage(t testing.TB, in roles.Input) string {
	root := t.TempDir()
	plan := roles.Containerd(in)
	for _, image := range roles.ImageArchives(in) {
		plan.Artifacts = append(plan.Artifacts, image.Item)
	}
	for _, download := range in.Downloads(in.Pool) {
		if name := path.Base(download.URL); strings.HasPrefix(name, "kube") || strings.HasPrefix(name, "etcd") {
			plan.Artifacts = append(plan.Artifacts, artifact.Item{Name: name, Artifact: download, Archive: strings.HasSuffix(name, ".gz")})
		}
	}
	plan.Files = append(plan.Files, host.File{
		Path: path.Join(in.BinDir, "nodeagent"), Mode: 0o755,
		Data: readFile(t, filepath.Join(filepath.Dir(ignitegen), "nodeagent-linux-"+runtime.GOARCH)),
	})
	staging := host.Host{Root: root, Log: slog.New(slog.DiscardHandler), Artifacts: &artifact.Cache{Dir: root + roles.ArtifactDir(in.BinDir)}}
	check(t, staging.Prepare(t.Context(), plan))
	packed := execute("", "sh", "-c", `cd "$0" && tar -c *`, root)
	check(t, packed.err())
	check(t, os.RemoveAll(root))
	return packed.stdout
}

// shell is on without ignitegen's own start-up, which is no part of either tool's time.
func (b *bench) shell(m machine, script string) result {
	return execute("", b.lab.Command(context.Background(), m.Name, false, "bash", "-ec", script).Args...)
}
