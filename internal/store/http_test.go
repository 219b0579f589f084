package store_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/store"
)

// Remote checks keys too, so these requests go to the handler itself.
func TestServeKeepsToItsPolicy(t *testing.T) {
	parent := store.Dir(t.TempDir())
	dir := store.Dir(filepath.Join(string(parent), "store"))
	must(t, parent.Put(t.Context(), "outside", []byte("private")))
	must(t, dir.Put(t.Context(), "bundle", []byte("private")))
	must(t, dir.Put(t.Context(), "agents/a", []byte("agent")))
	handler := store.Serve(dir, func(_ *http.Request, key string) bool { return strings.HasPrefix(key, "agents/") })

	for _, tt := range []struct {
		name, method, target string
		allowed              bool
	}{
		{"an allowed key", http.MethodGet, "/agents/a", true},
		{"another key", http.MethodGet, "/bundle", false},
		{"a write to another key", http.MethodPut, "/bundle", false},
		{"a listing", http.MethodGet, "/?prefix=agents/", false},
		{"another key behind an allowed prefix", http.MethodGet, "/agents/../bundle", false},
		{"the same, escaped", http.MethodGet, "/agents/%2e%2e%2fbundle", false},
		{"a read outside the directory", http.MethodGet, "/agents/../../outside", false},
		{"a write outside the directory", http.MethodPut, "/agents/../../outside", false},
		{"a method that stores do not have", http.MethodDelete, "/agents/a", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), tt.method, tt.target, strings.NewReader("changed")))
			if (answer.Code == http.StatusOK) != tt.allowed || strings.Contains(answer.Body.String(), "private") {
				t.Errorf("got %d %q", answer.Code, answer.Body)
			}
			wantObject(t, parent, "outside", "private")
			wantObject(t, dir, "bundle", "private")
			wantObject(t, dir, "agents/a", "agent")
		})
	}
}

func TestAnOversizedUploadLeavesTheOldObject(t *testing.T) {
	dir := store.Dir(t.TempDir())
	must(t, dir.Put(t.Context(), "reports/a", []byte("old")))
	if err := store.NewRemote(serve(t, store.Serve(dir, anybody))).Put(t.Context(), "reports/a", make([]byte, 16<<20+1)); err == nil {
		t.Error("it was accepted")
	}
	wantObject(t, dir, "reports/a", "old")
}

// Whoever took a fault for an absent founding record would found a second cluster.
func TestAFaultIsNeitherAValueNorAbsence(t *testing.T) {
	for _, tt := range []struct {
		name    string
		handler http.HandlerFunc
		want    string
	}{
		{"refused by policy", store.Serve(nil, func(*http.Request, string) bool { return false }).ServeHTTP, "403 Forbidden"},
		{"a server error", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "disk on fire", http.StatusBadGateway) }, "disk on fire"},
		{"no answer", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "does not answer"},
		{"half an answer", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "half")
		}, "unexpected EOF"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			remote := store.NewRemote(serve(t, tt.handler))
			data, _, getErr := remote.Get(t.Context(), "founding")
			keys, listErr := remote.List(t.Context(), "")
			if len(data)+len(keys) > 0 {
				t.Errorf("got %q and keys %q", data, keys)
			}
			for _, err := range []error{getErr, listErr, remote.PutIf(t.Context(), "founding", nil, store.Absent)} {
				if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) || !strings.Contains(err.Error(), tt.want) {
					t.Errorf("got %v; want %q", err, tt.want)
				}
			}
		})
	}
}

func TestRemoteBelowAPath(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/store/", http.StripPrefix("/store", store.Serve(store.Dir(t.TempDir()), anybody)))
	remote := store.NewRemote(serve(t, routes) + "/store")
	must(t, remote.Put(t.Context(), "reports/a b", []byte("ready")))
	wantObject(t, remote, "reports/a b", "ready")
	wantKeys(t, remote, "reports/", "reports/a b")
}
