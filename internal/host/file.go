package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// replacedSuffix marks a unit of which systemd may remember an older file.
const replacedSuffix = ".replaced"

// keepFile writes a file if it differs. The unit that reads it is marked
// first, so that a crash in between cannot lose the restart.
func (h *Host) keepFile(file File, unit string) error {
	path := h.path(file.Path)
	info, err := os.Lstat(path)
	existed := err == nil
	if existed && info.Mode().IsRegular() {
		if current, err := os.ReadFile(path); err == nil && string(current) == file.Data {
			if info.Mode().Perm() == file.Mode {
				return nil
			}
			h.Log.Info("setting the mode", "file", file.Path)
			return os.Chmod(path, file.Mode)
		}
	}
	if unit != "" {
		if err := h.mark(unit); err != nil {
			return err
		}
		if existed {
			if err := h.mark(unit + replacedSuffix); err != nil {
				return err
			}
		}
	}
	h.Log.Info("writing", "file", file.Path)
	return WriteFile(path, []byte(file.Data), file.Mode)
}

func (h *Host) mark(name string) error {
	if err := os.MkdirAll(h.path(staleDir), 0o755); err != nil {
		return err
	}
	return os.WriteFile(h.path(staleDir, name), nil, 0o644)
}

func (h *Host) keepLink(link Link) error {
	path := h.path(link.Path)
	if target, err := os.Readlink(path); err == nil && target == link.Target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	h.Log.Info("linking", "file", link.Path)
	return renameio.Symlink(link.Target, path)
}

// WriteFile replaces a file atomically, and makes its directory.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		// In its own directory, the new file gets the right SELinux label.
		err = renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("write %s: %w; free some space, and it is tried again", path, err)
	}
	return err
}
