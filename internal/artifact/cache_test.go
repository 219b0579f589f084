package artifact

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestBytesAreFetchedOnce(t *testing.T) {
	server, url := serve(t, sends(payload))
	c, item := newCache(t), plainItem(url)
	must(t, c.Prefetch(deadline(t), item.Artifact))
	must(t, c.Prefetch(deadline(t), item.Artifact))
	if exists(InstallDir(c.Dir, item.Artifact)) {
		t.Error("Prefetch installed")
	}
	wantMode(t, c.workPath(item.Artifact.SHA256, verified), 0o600)

	c = &Cache{Dir: c.Dir}
	must(t, c.Install(deadline(t), item))
	must(t, c.Install(deadline(t), item))
	must(t, c.Prefetch(deadline(t), item.Artifact))
	wantInstalled(t, c, item)
	if n := len(server.requests()); n != 1 {
		t.Errorf("%d requests; want 1", n)
	}
}

func TestConcurrentCallsShareOneDownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t)
		server, url := serveInMemory(t, c, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			sends(payload)(w, r)
		})
		// A second Cache shares only the disk, as another process does.
		other, item := &Cache{Dir: c.Dir, dial: c.dial}, plainItem(url)
		var calls sync.WaitGroup
		for _, cache := range []*Cache{c, c, other} {
			calls.Go(func() {
				if err := cache.Install(deadline(t), item); err != nil {
					t.Error(err)
				}
			})
			calls.Go(func() {
				if err := cache.Prefetch(deadline(t), item.Artifact); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		wantInstalled(t, c, item)
		if n := len(server.requests()); n != 1 {
			t.Errorf("%d requests; want 1", n)
		}
	})
}

func TestStaleHintDoesNotHoldUpInstall(t *testing.T) {
	_, stale := serve(t, answers(http.StatusNotFound))
	_, good := serve(t, sends(payload))
	c := newCache(t)
	failing := make(chan struct{})
	report := sync.OnceFunc(func() { close(failing) })
	c.OnRetry = func(string, error) { report() }
	prefetched := make(chan error, 1)
	go func() { prefetched <- c.Prefetch(deadline(t), plainItem(stale).Artifact) }()
	<-failing
	must(t, c.Install(deadline(t), plainItem(good)))
	must(t, <-prefetched)
	wantInstalled(t, c, plainItem(good))
}

func TestDeletedFileComesBack(t *testing.T) {
	_, url := serve(t, sends(payload))
	c, item := newCache(t), plainItem(url)
	must(t, c.Install(deadline(t), item))
	must(t, os.Remove(filepath.Join(InstallDir(c.Dir, item.Artifact), item.Name)))
	must(t, c.Install(deadline(t), item))
	wantInstalled(t, c, item)
}

func TestLeftoversOfAKilledProcess(t *testing.T) {
	server, url := serve(t, sends(payload))
	c, item := newCache(t), plainItem(url)
	ours, old, recent, busy := item.Artifact.SHA256, strings.Repeat("a", 64), strings.Repeat("b", 64), strings.Repeat("c", 64)
	for _, digest := range []string{ours, old, busy} {
		must(t, os.MkdirAll(c.workPath(digest, staging), 0o755))
		must(t, os.WriteFile(filepath.Join(c.workPath(digest, staging), "half"), nil, 0o600))
	}
	for _, digest := range []string{ours, old, recent} {
		must(t, os.WriteFile(c.workPath(digest, partial), payload, 0o600))
	}
	must(t, os.Chtimes(c.workPath(old, partial), time.Time{}, time.Now().Add(-2*resumableFor)))
	unlock, err := c.lock(deadline(t), busy)
	must(t, err)
	defer unlock()

	must(t, c.Install(deadline(t), item))
	wantFiles(t, c, ".work/"+recent+".partial", ".work/"+busy+".staging/half", ours+"/kubelet")
	if n := len(server.requests()); n != 0 {
		t.Errorf("%d requests for a file that was all there", n)
	}
}

func TestBadInputIsRefusedAtOnce(t *testing.T) {
	server, url := serve(t, sends(payload))
	good := digestOf(payload)
	tests := []struct{ name, file, url, digest, want string }{
		{"no digest", "kubelet", url, "", "not a sha256"},
		{"digest is a path", "kubelet", url, strings.Repeat("../", 21) + "a", "not a sha256"},
		{"path inside a digest", "kubelet", url, good[:30] + "/../" + good[34:], "not a sha256"},
		{"upper-case digest", "kubelet", url, strings.ToUpper(good), "not a sha256"},
		{"no name", "", url, good, "must be a file's"},
		{"name is a path", "../kubelet", url, good, "must be a file's"},
		{"mirror is a directory", "kubelet", "/srv/mirror/kubelet", good, "not an HTTP(S) URL"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			c := newCache(t)
			ctx := oneAttempt(t, c)
			wantError(t, c.Install(ctx, Item{Name: tt.file, Artifact: spec.Artifact{URL: tt.url, SHA256: tt.digest}}), tt.want)
			if ctx.Err() == context.Canceled || len(server.requests()) > 0 {
				t.Error("it was tried, or retried")
			}
		})
	}
}
