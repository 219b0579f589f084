package artifact

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

var payload = bytes.Repeat([]byte("0123456789abcdef"), 1<<14)

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func plainItem(url string) Item {
	return Item{Name: "kubelet", Artifact: spec.Artifact{URL: url + "/kubelet", SHA256: digestOf(payload)}}
}

// sends serves data, and honours Range.
func sends(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// sendsHalf promises the payload, sends half of it, and returns, which closes the connection.
func sendsHalf(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(payload)))
	_, _ = w.Write(payload[:len(payload)/2])
	_ = http.NewResponseController(w).Flush()
}

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// script answers each request with its next handler, and repeats the last.
type script struct {
	handlers []http.HandlerFunc
	mu       sync.Mutex
	ranges   []string
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handlers[min(len(s.ranges), len(s.handlers)-1)]
	s.ranges = append(s.ranges, r.Header.Get("Range"))
	s.mu.Unlock()
	handler(w, r)
}

// requests returns each request's Range header.
func (s *script) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ranges)
}

func serve(t *testing.T, handlers ...http.HandlerFunc) (*script, string) {
	s := &script{handlers: handlers}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return s, server.URL
}

// pipes is a network in memory, on which synctest's clock can advance.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func serveInMemory(t *testing.T, c *Cache, handlers ...http.HandlerFunc) (*script, string) {
	s, network := &script{handlers: handlers}, make(pipes)
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() { _ = server.Close() })
	c.dial = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		network <- far
		return near, nil
	}
	return s, "http://127.0.0.1"
}

func newCache(t *testing.T) *Cache { return &Cache{Dir: filepath.Join(t.TempDir(), "cache")} }

// deadline turns a download that would be retried for ever into a failure.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// oneAttempt returns a context that ends at the cache's first failed attempt.
func oneAttempt(t *testing.T, c *Cache) context.Context {
	ctx, cancel := context.WithCancel(deadline(t))
	t.Cleanup(cancel)
	c.OnRetry = func(string, error) { cancel() }
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v; want it to hold %q", err, part)
		}
	}
}

// wantFiles checks all that the cache holds, but for folders and locks.
func wantFiles(t *testing.T, c *Cache, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(c.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(name) != string(locked) {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the cache holds %q; want %q", got, want)
	}
}

// wantInstalled checks that the cache holds the payload once, as item.
func wantInstalled(t *testing.T, c *Cache, item Item) {
	t.Helper()
	wantFiles(t, c, item.Artifact.SHA256+"/"+item.Name)
	path := filepath.Join(InstallDir(c.Dir, item.Artifact), item.Name)
	data, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(data, payload) {
		t.Errorf("%s differs from the payload", path)
	}
	wantMode(t, path, 0o755)
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != want {
		t.Errorf("%s has mode %s; want %s", path, info.Mode(), want)
	}
}
