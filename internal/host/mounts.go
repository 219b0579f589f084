package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// RemoveTree unmounts all that is at or under a path, and only then deletes it. A busy mount
// ends it: after a lazy unmount, whoever uses the volume would write on where nobody can see.
func RemoveTree(path string) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	path = filepath.Join(parent, filepath.Base(path))
	for {
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(path))
		if err != nil {
			return fmt.Errorf("list the mounts under %s: %w; mount /proc", path, err)
		}
		if len(mounts) == 0 {
			return os.RemoveAll(path)
		}
		if err := unmount(mounts); err != nil {
			return err
		}
	}
}

// unmount fails only if no mount goes, since one may hide another, or take it along.
func unmount(mounts []*mountinfo.Info) error {
	slices.SortFunc(mounts, func(a, b *mountinfo.Info) int { return strings.Compare(b.Mountpoint, a.Mountpoint) })
	var failures []error
	for _, mount := range mounts {
		if err := unix.Unmount(mount.Mountpoint, unix.UMOUNT_NOFOLLOW); err != nil {
			failures = append(failures, fmt.Errorf("cannot unmount %s: %w; its files are untouched: stop what `fuser -vm %[1]s` names", mount.Mountpoint, err))
		}
	}
	if len(failures) < len(mounts) {
		return nil
	}
	return errors.Join(failures...)
}
