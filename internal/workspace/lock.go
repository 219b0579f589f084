package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/release"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// LockPath is the path of cluster.lock.
func (w *Workspace) LockPath() string { return filepath.Join(w.Dir, "cluster.lock") }

// Lock returns the lock as it is, whether or not it suits the spec.
func (w *Workspace) Lock() (*spec.Lock, error) { return spec.ReadLock(w.LockPath()) }

// Identity returns the lock or, if that is lost, the id and root that the keys hold.
func (w *Workspace) Identity() (*spec.Lock, error) {
	lock, err := w.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		if bundle, keysErr := w.readBundle(); keysErr == nil {
			return &spec.Lock{ID: bundle.Cluster, Root: bundle.Root.Certificate}, nil
		}
	}
	return lock, err
}

// Resolution is the lock that the spec asks for, not yet saved.
type Resolution struct {
	Lock    *spec.Lock
	Changes []release.Change
	// NewBundle is nil unless this is a new cluster.
	NewBundle *pki.Bundle

	old *spec.Lock
}

// Resolve works out the lock, and writes nothing.
func (w *Workspace) Resolve(ctx context.Context, upgrade bool) (*Resolution, error) {
	var r Resolution
	request := release.Request{Spec: w.Spec, SpecDir: w.Dir, Upgrade: upgrade, Agents: agentDigests}
	var err error
	if r.old, err = w.Lock(); errors.Is(err, fs.ErrNotExist) {
		// Keys with no lock are from a run that was cut short, or a lock that was lost.
		bundle, err := w.readBundle()
		if errors.Is(err, fs.ErrNotExist) {
			bundle, err = pki.NewBundle(w.Spec.Name, w.Spec.Certificates, time.Now())
			r.NewBundle = bundle
		}
		if err != nil {
			return nil, err
		}
		request.ID, request.Root = bundle.Cluster, bundle.Root.Certificate
	} else if err != nil {
		return nil, err
	}
	request.Old = r.old
	if r.Lock, r.Changes, err = release.Resolve(ctx, request); err != nil {
		return nil, err
	}
	return &r, nil
}

// Save writes what is new in a resolution. The keys go first, so that no lock is ever without them.
func (w *Workspace) Save(r *Resolution) error {
	if r.NewBundle != nil {
		if err := w.createBundle(r.NewBundle); err != nil {
			return err
		}
	}
	text, err := r.Lock.Marshal()
	if err != nil {
		return err
	}
	if r.old != nil {
		if before, err := r.old.Marshal(); err == nil && bytes.Equal(before, text) {
			return nil
		}
	}
	if err := w.write(w.LockPath(), text, 0o644); err != nil {
		return fmt.Errorf("write %s: %w", w.LockPath(), err)
	}
	return nil
}
