package host

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
)

// pairMode keeps a certificate's key from other users.
const pairMode = 0o600

// keepCertificate issues a certificate that is missing, wrong or due.
func (h *Host) keepCertificate(ctx context.Context, c Certificate) error {
	current, _ := os.ReadFile(h.path(c.Path))
	expires, unfit := c.Profile.Inspect(current, c.Trust, h.Now())
	if unfit != nil || c.Profile.Due(expires, h.Now()) {
		renewed, err := h.issue(ctx, c)
		switch {
		case err == nil:
			expires = renewed
		case unfit != nil:
			return fmt.Errorf("issue %s: %w", c.Path, err)
		default:
			// It still works, so nothing need wait for it.
			h.Log.Warn("cannot renew yet", "file", c.Path, "expires", expires, "cause", err)
		}
	}
	h.expiry.note(c.Path, expires)
	return h.keepMode(c.Path, pairMode)
}

func (h *Host) issue(ctx context.Context, c Certificate) (expires time.Time, err error) {
	key, keyPEM, err := pki.NewKey(c.Profile.Settings.Key)
	if err != nil {
		return expires, err
	}
	certificate, err := h.Sign(ctx, c.Profile, key.Public())
	if err != nil {
		return expires, err
	}
	pair := slices.Concat(certificate, keyPEM)
	if expires, err = c.Profile.Inspect(pair, c.Trust, h.Now()); err != nil {
		return expires, fmt.Errorf("the new certificate is of no use: %w; check this machine's clock", err)
	}
	if err := h.claim(madeFiles, c.Path); err != nil {
		return expires, err
	}
	h.Log.Info("issuing", "file", c.Path, "expires", expires)
	return expires, WriteFile(h.path(c.Path), pair, pairMode)
}

type expiry struct {
	mu     sync.Mutex
	byPath map[string]time.Time
}

func (e *expiry) note(path string, expires time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byPath == nil {
		e.byPath = map[string]time.Time{}
	}
	e.byPath[path] = expires
}

// FirstExpiry returns when the first of the prepared certificates expires, or the zero time.
func (h *Host) FirstExpiry() time.Time {
	h.expiry.mu.Lock()
	defer h.expiry.mu.Unlock()
	if len(h.expiry.byPath) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(slices.Collect(maps.Values(h.expiry.byPath)), time.Time.Compare)
}
