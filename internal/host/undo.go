package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Undo removes the files, links and directories that plans have made, and puts back
// those that they replaced. It stops no unit, and can be repeated until CloseLedger.
func (h *Host) Undo() error {
	for _, s := range []section{madeFiles, madeLinks} {
		names, err := h.subjects(s)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := h.undo(s, name); err != nil {
				return fmt.Errorf("take back %s: %w; mend that, and run this again", name, err)
			}
		}
	}
	dirs, err := h.subjects(madeDirs)
	for _, dir := range slices.Backward(dirs) {
		RemoveIfEmpty(h.path(dir))
	}
	return err
}

func (h *Host) undo(s section, name string) error {
	if info, err := os.Lstat(h.path(name)); err == nil && s == madeLinks && info.Mode()&fs.ModeSymlink == 0 {
		return nil // another tool has since put its own program there
	}
	if h.noted(originals, name) {
		return duplicate(h.entry(originals, name), h.path(name))
	}
	if err := os.Remove(h.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// CloseLedger forgets all changes at once: half a ledger would take an original for ours.
func (h *Host) CloseLedger() error {
	closed := h.path(LedgerDir + ".closed")
	if err := os.RemoveAll(closed); err != nil {
		return err
	}
	if err := os.Rename(h.path(LedgerDir), closed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(closed)
}

// RemoveIfEmpty leaves a directory that holds anything, or is a mount point.
func RemoveIfEmpty(dir string) { _ = unix.Rmdir(dir) }
