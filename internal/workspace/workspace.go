// Package workspace is the operator's files: a spec, and the lock and secrets beside it.
//
// It makes a cluster's keys once. While a lock exists, nothing makes others.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/ignitegen/ignitegen/internal/payload"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// Workspace is a valid spec, and the directory that holds it.
type Workspace struct {
	Spec *spec.Spec
	Dir  string
}

// Open reads the spec at path, and checks its snippets too.
func Open(path string) (*Workspace, error) {
	s, err := spec.Load(path, payload.Faults)
	if err != nil {
		return nil, err
	}
	return &Workspace{Spec: s, Dir: filepath.Dir(path)}, nil
}

// Init writes a new spec, and never over an old one.
func Init(path string, text []byte) error {
	w := Workspace{Dir: filepath.Dir(path)}
	if _, err := os.Stat(w.LockPath()); err == nil {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%s belongs to another cluster: give each cluster a directory of its own", w.LockPath())
		}
	}
	if err := os.MkdirAll(w.Dir, 0o755); err != nil {
		return err
	}
	err := w.create(path, text, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already: edit it, or run this in another directory", path)
	}
	return err
}

// write replaces a file atomically.
func (w *Workspace) write(path string, data []byte, mode fs.FileMode) error {
	return w.finish(path, data, mode, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// create writes a whole file, or returns fs.ErrExist.
func (w *Workspace) create(path string, data []byte, mode fs.FileMode) error {
	return w.finish(path, data, mode, func(file *renameio.PendingFile) error {
		if err := file.Sync(); err != nil {
			return err
		}
		return os.Link(file.Name(), path)
	})
}

func (w *Workspace) finish(path string, data []byte, mode fs.FileMode, publish func(*renameio.PendingFile) error) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := w.giveToOwner(file.Name()); err != nil {
		return err
	}
	return publish(file)
}

// giveToOwner keeps what is written under sudo readable by whoever owns the workspace.
func (w *Workspace) giveToOwner(path string) error {
	info, err := os.Stat(w.Dir)
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}
