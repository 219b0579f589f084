package release

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

func TestMirrorDirectory(t *testing.T) {
	f, base := newFake(t), t.TempDir()
	want, _ := resolve(t, f.request(withMirror(cluster("1.37"), mirrorURL), nil))
	for key, text := range f.files {
		if strings.Contains(key, "/v2/") {
			continue
		}
		name := filepath.Join(base, "100% mirror", key)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	f.requests.Store(0)
	for _, mirror := range []string{"../100% mirror", filepath.Join(base, "100% mirror")} {
		r := f.request(withMirror(cluster("1.37"), mirror), nil)
		r.SpecDir, want.Mirror = filepath.Join(base, "prod"), mirror
		got, _ := resolve(t, r)
		if diff := cmp.Diff(want, got); diff != "" || f.requests.Load() > 0 {
			t.Errorf("mirror %q: %d requests, and (-want +got):\n%s", mirror, f.requests.Load(), diff)
		}
		r.Spec = withMirror(withEtcd(cluster(""), "3.7.9"), mirror)
		wantFailure(t, r, base+"/100% mirror/github.com/etcd-io/etcd/releases/download/v3.7.9/SHA256SUMS", "add it to the mirror")
	}
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func redirectsTo(url string) http.HandlerFunc {
	return http.RedirectHandler(url, http.StatusFound).ServeHTTP
}

func TestBadAnswers(t *testing.T) {
	const sums = "https://github.com/etcd-io/etcd/releases/download/v3.7.4/SHA256SUMS"
	tests := []struct {
		name   string
		answer http.HandlerFunc
		want   string
	}{
		{"no such release", http.NotFound, "has been released"},
		{"server error", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, "502"},
		{"login page", says("<!DOCTYPE html><p>Sign in</p>"), "HTML"},
		{"other architectures only", says(sumLines("etcd-v3.7.4-linux-s390x.tar.gz")), "no sha256 for etcd-v3.7.4-linux-amd64.tar.gz"},
		{"huge", says(strings.Repeat("\n", 2<<20)), "over 1 MB"},
		{"redirect to plain HTTP", redirectsTo("http://mirror.test/sums"), "plain HTTP"},
		{"redirect loop", redirectsTo(sums), "too often"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFake(t)
			f.intercept = tt.answer
			_, _, err := Resolve(t.Context(), f.request(cluster(""), nil))
			wantError(t, err, sums, tt.want, "fix:")
			if errors.Is(err, ErrUnreachable) {
				t.Errorf("a server that answered counts as unreachable: %v", err)
			}
		})
	}
}

func TestBadStableFile(t *testing.T) {
	for _, text := range []string{"<html>Sign in</html>", "v1.36.8", "v1.37.0-rc.1", ""} {
		f := newFake(t)
		f.files["dl.k8s.io/release/stable-1.37.txt"] = text
		wantFailure(t, f.request(cluster("1.37"), nil), "https://dl.k8s.io/release/stable-1.37.txt", "not a release of 1.37")
	}
}

func TestBadRegistryAnswers(t *testing.T) {
	const manifest = "registry.k8s.io/v2/pause/manifests/3.10.2"
	f := newFake(t)
	f.files[manifest] = "<html>Sign in</html>"
	wantFailure(t, f.request(cluster("1.37"), nil), "registry.k8s.io/pause:3.10.2", "not an image index")
	delete(f.files, manifest)
	wantFailure(t, f.request(cluster("1.37"), nil), "registry.k8s.io/pause:3.10.2", "404")
}

func TestUnreachable(t *testing.T) {
	f := newFake(t)
	f.server.Close()
	_, _, err := Resolve(t.Context(), f.request(cluster("1.37"), nil))
	wantError(t, err, "https://dl.k8s.io/", "set `mirror`")
	if !errors.Is(err, ErrUnreachable) {
		t.Errorf("error = %v; want ErrUnreachable", err)
	}
	r := f.request(withMirror(cluster("1.37"), "https://user:MARKER@mirror.test"), nil)
	_, _, err = Resolve(t.Context(), r)
	wantError(t, err, "https://mirror.test/dl.k8s.io/", "check `mirror`")
	if err != nil && strings.Contains(err.Error(), "MARKER") {
		t.Errorf("the password shows in: %v", err)
	}
}

// silence is a network that never answers. It has an element for each request.
type silence chan struct{}

func (s silence) RoundTrip(r *http.Request) (*http.Response, error) {
	s <- struct{}{}
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestRequestsRunSideBySideAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := make(silence, 100)
		r := Request{Spec: withMirror(cluster("1.37.2"), mirrorURL), Agents: agents(""), Transport: network}
		done := make(chan error)
		go func() {
			_, _, err := Resolve(t.Context(), r)
			done <- err
		}()
		synctest.Wait()
		if len(network) != parallelRequests {
			t.Errorf("%d requests under way; want %d", len(network), parallelRequests)
		}
		err := <-done
		wantError(t, err, "deadline exceeded")
		if !errors.Is(err, ErrUnreachable) {
			t.Errorf("error = %v; want ErrUnreachable", err)
		}
	})
}
