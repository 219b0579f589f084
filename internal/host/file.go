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
			return h.keepMode(file.Path, file.Mode)
		}
	}
	if err := h.claim(madeFiles, file.Path); err != nil {
		return err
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

func (h *Host) keepMode(name string, mode fs.FileMode) error {
	info, err := os.Stat(h.path(name))
	if err != nil || info.Mode().Perm() == mode {
		return err
	}
	h.Log.Info("setting the mode", "file", name)
	return os.Chmod(h.path(name), mode)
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
	if err := h.claim(madeLinks, link.Path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	h.Log.Info("linking", "file", link.Path)
	return renameio.Symlink(link.Target, path)
}

// WriteFile replaces a file atomically, and makes its directory.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = replace(path, data, mode)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("write %s: %w; free some space, and it is tried again", path, err)
	}
	return err
}

// replace does not use renameio.WriteFile, which would keep the old file's mode.
func replace(path string, data []byte, mode fs.FileMode) error {
	// In its own directory, the new file gets the right SELinux label.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
