package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxUpload bounds what a machine may write through Serve.
const maxUpload = 16 << 20

// Remote is the Store that Serve offers at a URL.
type Remote struct {
	url    string
	client *http.Client
}

// NewRemote returns the store at base. It never uses a proxy.
func NewRemote(base string) *Remote {
	return &Remote{url: base, client: &http.Client{Transport: &http.Transport{}, Timeout: 10 * time.Second}}
}

func (r *Remote) object(ctx context.Context, method, key string, body []byte, header http.Header) ([]byte, ETag, error) {
	if err := checkKey(key); err != nil {
		return nil, Absent, err
	}
	return r.do(ctx, method, key, (&url.URL{Path: key}).EscapedPath(), body, header)
}

// do asks for a target below the store's URL. Its errors call that key.
func (r *Remote) do(ctx context.Context, method, key, target string, body []byte, header http.Header) ([]byte, ETag, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+"/"+target, bytes.NewReader(body))
	if err != nil {
		return nil, Absent, err
	}
	request.Header = header
	response, err := r.client.Do(request)
	if err != nil {
		return nil, Absent, fmt.Errorf("the store does not answer: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, Absent, fmt.Errorf("read %s from the store: %w", key, err)
	case response.StatusCode == http.StatusOK:
		return data, ETag(response.Header.Get("ETag")), nil
	case response.StatusCode == http.StatusNotFound:
		return nil, Absent, fmt.Errorf("%s is %w", key, ErrNotFound)
	case response.StatusCode == http.StatusPreconditionFailed:
		return nil, Absent, fmt.Errorf("%s was %w", key, ErrConflict)
	}
	return nil, Absent, fmt.Errorf("the store answers %s %s with %s: %.200s", method, key, response.Status, bytes.TrimSpace(data))
}

// Get implements Store.
func (r *Remote) Get(ctx context.Context, key string) ([]byte, ETag, error) {
	return r.object(ctx, http.MethodGet, key, nil, http.Header{})
}

// Put implements Store.
func (r *Remote) Put(ctx context.Context, key string, data []byte) error {
	_, _, err := r.object(ctx, http.MethodPut, key, data, http.Header{})
	return err
}

// PutIf implements Store.
func (r *Remote) PutIf(ctx context.Context, key string, data []byte, seen ETag) error {
	condition := http.Header{"If-Match": {string(seen)}}
	if seen == Absent {
		condition = http.Header{"If-None-Match": {"*"}}
	}
	_, _, err := r.object(ctx, http.MethodPut, key, data, condition)
	return err
}

// List implements Store.
func (r *Remote) List(ctx context.Context, prefix string) ([]string, error) {
	data, _, err := r.do(ctx, http.MethodGet, prefix+"*", "?prefix="+url.QueryEscape(prefix), nil, http.Header{})
	return strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' }), err
}

// Serve offers s over HTTP. allowed decides each request; a listing has the empty key.
func Serve(s Store, allowed func(r *http.Request, key string) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.URL.Path, "/")
		if !allowed(r, key) {
			http.Error(w, "this machine's role does not allow it", http.StatusForbidden)
			return
		}
		switch err := serve(s, w, r, key); {
		case errors.Is(err, ErrNotFound):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.Is(err, ErrConflict):
			http.Error(w, err.Error(), http.StatusPreconditionFailed)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func serve(s Store, w http.ResponseWriter, r *http.Request, key string) error {
	ctx := r.Context()
	switch {
	case r.Method == http.MethodGet && key == "":
		keys, err := s.List(ctx, r.URL.Query().Get("prefix"))
		if err == nil {
			_, _ = io.WriteString(w, strings.Join(keys, "\n"))
		}
		return err
	case r.Method == http.MethodGet:
		data, tag, err := s.Get(ctx, key)
		if err == nil {
			w.Header().Set("ETag", string(tag))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		}
		return err
	case r.Method == http.MethodPut:
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxUpload))
		if err != nil {
			return err
		}
		if seen := ETag(r.Header.Get("If-Match")); seen != Absent || r.Header.Get("If-None-Match") == "*" {
			return s.PutIf(ctx, key, data, seen)
		}
		return s.Put(ctx, key, data)
	}
	return fmt.Errorf("the store takes GET and PUT, not %s", r.Method)
}
