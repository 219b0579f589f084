//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/wait"
)

const oneMember = `
pools:
  - name: etcd
    role: etcd
`

var theMember = machine{Name: "lab-etcd-00"}

// faultyMirror serves the mirror on loopback. Until it is mended, fault answers for its archives.
func faultyMirror(t *testing.T, fault http.HandlerFunc) (url string, mend func()) {
	var mended atomic.Bool
	files := http.FileServer(http.Dir(*mirrorDir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() && strings.HasSuffix(r.URL.Path, ".tar.gz") {
			fault(w, r)
			return
		}
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() { mended.Store(true) }
}

// stuckOn waits until status gives that cause, and returns how `up` then ends.
func (c *cluster) stuckOn(t *testing.T, cause string) result {
	t.Helper()
	c.run("up", "--yes", "--timeout=1ms").refused(t, "is not up after")
	eventually(t, "status to say: "+cause, func() error {
		if r := c.run("status"); !strings.Contains(r.stdout, cause) {
			return fmt.Errorf("it says: %s%s", r.stdout, r.stderr)
		}
		return nil
	})
	return c.run("up", "--yes", "--timeout=1ms")
}

func TestMirrorDownForTheFirstTwoMinutes(t *testing.T) {
	t.Parallel()
	url, mend := faultyMirror(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c := newCluster(t, sealed(url, oneMember))
	c.stuckOn(t, "the server answered 502").refused(t, theMember.Name, "done: instance metadata", "waiting for downloads")
	wait.Sleep(t.Context(), 2*time.Minute)
	mend()
	eventually(t, "the machine to join by itself", func() error { return c.run("status").err() })
}

func TestOneByteDiffers(t *testing.T) {
	t.Parallel()
	damaged := []byte(readFile(t, mirrored(t, "github.com/etcd-io/etcd/releases/download/*/*.tar.gz")))
	damaged[len(damaged)/2]++
	url, mend := faultyMirror(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(damaged) })
	c := newCluster(t, sealed(url, oneMember))
	pinned := c.lock.Programs[spec.ProgramEtcd].Files["etcd"][spec.Arch(runtime.GOARCH)]
	c.stuckOn(t, "checksum mismatch").refused(t, strings.TrimPrefix(pinned.URL, "https://"), pinned.SHA256, fmt.Sprintf("%x", sha256.Sum256(damaged)))
	check(t, c.on(theMember, "find /usr/local/bin /etc/systemd/system -name 'etcd*'").says(""))
	mend()
	c.up(t)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	c := newCluster(t, sealed(*mirrorDir, oneMember+`    cloudInit: |
      bootcmd: ["mount --mkdir -t tmpfs -o size=1m small /usr/local/bin/nodeagent.d"]
`))
	c.stuckOn(t, "the disk is full").refused(t, theMember.Name, "make room in /usr/local/bin/nodeagent.d")
	c.on(theMember, "mount -o remount,size=500m /usr/local/bin/nodeagent.d").ok(t)
	c.up(t)
}

func TestIgnitionFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t, sealed(*mirrorDir, oneMember+`    os: flatcar
    butane: |
      storage:
        files:
          - {path: /etc/owned, user: {name: nobody-by-that-name}}
`))
	c.run("up", "--yes").refused(t, "cannot come up", theMember.Name, "it is off", "nobody-by-that-name")
}

func TestMistypedFlag(t *testing.T) {
	t.Parallel()
	c := newCluster(t, sealed(*mirrorDir, `
kubernetes:
  version: "1.37"
  flags: {apiserver: {event-tll: 1h}}
pools:
  - name: masters
    role: master
`))
	c.run("up", "--yes").refused(t, "cannot come up", "lab-masters-00", "done: ", "failed at kube-apiserver", "unknown flag: --event-tll")
}
