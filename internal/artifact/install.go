package artifact

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func (c *Cache) installFile(item Item) error {
	move := func(dir string) error {
		source := c.workPath(item.Artifact.SHA256, verified)
		if err := settle(source, 0o755); err != nil {
			return err
		}
		return os.Rename(source, filepath.Join(dir, item.Name))
	}
	// The directory is there without the file if someone deleted that.
	if dir := InstallDir(c.Dir, item.Artifact); exists(dir) {
		if err := move(dir); err != nil {
			return err
		}
		return settle(dir, 0o755)
	}
	return c.installDir(item.Artifact, move)
}

func (c *Cache) installArchive(ctx context.Context, a spec.Artifact) error {
	return c.installDir(a, func(dir string) error {
		source := c.workPath(a.SHA256, verified)
		if err := unpack(ctx, source, dir); err != nil {
			return err
		}
		// Removed before the directory appears: after that, no call would come back for it.
		return os.Remove(source)
	})
}

// installDir has fill make the artifact's directory under another name.
func (c *Cache) installDir(a spec.Artifact, fill func(dir string) error) error {
	dir := c.workPath(a.SHA256, staging)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := fill(dir); err != nil {
		return err
	}
	if err := settle(dir, 0o755); err != nil {
		return err
	}
	if err := os.Rename(dir, InstallDir(c.Dir, a)); err != nil {
		return err
	}
	cache, err := os.Open(c.Dir)
	if err != nil {
		return err
	}
	return errors.Join(cache.Sync(), cache.Close())
}

func settle(path string, mode os.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return settleAndClose(file, mode)
}

// settleAndClose sets a mode whatever the umask, and makes the file durable.
func settleAndClose(file *os.File, mode os.FileMode) error {
	return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
}
