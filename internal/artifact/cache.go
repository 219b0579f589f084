// Package artifact downloads, verifies and unpacks what a machine runs.
//
// Nothing is unpacked or made executable before it matches its sha256. An
// artifact's directory appears whole or not at all. Every call may be killed
// and repeated, and calls for one digest share one download, even from
// different processes.
package artifact

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// DefaultIdleTimeout is the IdleTimeout of a Cache that sets none.
const DefaultIdleTimeout = 15 * time.Second

// Causes that errors.Is finds in this package's errors.
var (
	ErrChecksum      = errors.New("checksum mismatch")
	ErrDiskFull      = errors.New("the disk is full")
	ErrUnsafeArchive = errors.New("unsafe archive")
)

// Cache keeps artifacts by digest. Set its fields before the first call; it is
// then safe for concurrent use.
type Cache struct {
	Dir string
	// IdleTimeout ends an attempt when the server is silent that long.
	IdleTimeout time.Duration
	// OnRetry, if set, hears of each failed attempt. Calls may be concurrent.
	OnRetry func(url string, err error)

	// dial replaces the network in tests.
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	setup sync.Once

	mu     sync.Mutex
	route  Route
	client *http.Client
}

// Item is an artifact to install.
type Item struct {
	// Name is a plain file's name in InstallDir.
	Name     string
	Artifact spec.Artifact
	// Archive marks a .tar.gz, which is unpacked with its own inner paths.
	Archive bool
}

// InstallDir is where Install puts an artifact.
func InstallDir(cacheDir string, a spec.Artifact) string { return filepath.Join(cacheDir, a.SHA256) }

// Prefetch downloads and verifies an artifact for a later Install, and unpacks
// nothing, so the artifact may come from a source that is not trusted. Failed
// attempts are resumed or retried until ctx ends.
func (c *Cache) Prefetch(ctx context.Context, a spec.Artifact) error {
	return c.ensure(ctx, a, InstallDir(c.Dir, a), func() error { return nil })
}

// Install puts an item in its InstallDir, downloading it as Prefetch does if need be.
func (c *Cache) Install(ctx context.Context, item Item) error {
	result := InstallDir(c.Dir, item.Artifact)
	if item.Archive {
		return c.ensure(ctx, item.Artifact, result, func() error { return c.installArchive(ctx, item.Artifact) })
	}
	if item.Name == "." || !filepath.IsLocal(item.Name) || filepath.Base(item.Name) != item.Name {
		return fmt.Errorf("cannot install %s as %q: the name must be a file's, with no folder", redact(item.Artifact.URL), item.Name)
	}
	return c.ensure(ctx, item.Artifact, filepath.Join(result, item.Name), func() error { return c.installFile(item) })
}

// ensure gets the verified download and calls finish, unless result exists.
func (c *Cache) ensure(ctx context.Context, a spec.Artifact, result string, finish func() error) error {
	if !isDigest(a.SHA256) {
		return fmt.Errorf("%s: %.80q is not a sha256 of 64 lower-case hex digits; run `ignitegen lock`", redact(a.URL), a.SHA256)
	}
	if exists(result) {
		return nil
	}
	c.setup.Do(c.sweep)

	// The lock is held for one attempt only, so that a call with a dead URL
	// cannot keep out one that has a good URL for the same digest.
	err := c.retry(ctx, a, func() error {
		unlock, err := c.lock(ctx, a.SHA256)
		if err != nil {
			return err
		}
		defer unlock()
		if exists(result) {
			return nil
		}
		if !exists(c.workPath(a.SHA256, verified)) {
			if err := c.download(ctx, a); err != nil {
				return err
			}
		}
		return finish()
	})
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		err = fmt.Errorf("%w (%w); make room in %s", ErrDiskFull, err, c.Dir)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", redact(a.URL), err)
	}
	return nil
}

// remoteError is a fault of the server or the network, which may pass. Others are not retried.
type remoteError struct{ error }

func (e remoteError) Unwrap() error { return e.error }

func (c *Cache) retry(ctx context.Context, a spec.Artifact, attempt func() error) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, MaxInterval: 1600 * time.Millisecond,
		Multiplier: 2, RandomizationFactor: 0.25,
	}
	pauses.Reset()
	var last error
	for ctx.Err() == nil {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			break
		}
		if !errors.As(err, new(remoteError)) {
			return err
		}
		last = err
		if c.OnRetry != nil {
			c.OnRetry(redact(a.URL), err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pauses.NextBackOff()):
		}
	}
	if last == nil {
		return fmt.Errorf("stopped before it had arrived: %w", context.Cause(ctx))
	}
	return fmt.Errorf("%w (gave up: %w)", last, context.Cause(ctx))
}

func isDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// redact drops the parts of a URL that may hold a credential.
func redact(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return "(malformed URL)"
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
