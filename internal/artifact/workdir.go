package artifact

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// workDir holds all that is not installed yet. It is inside the cache, so that
// renames are atomic and files get the cache's SELinux label.
const workDir = ".work"

// stage is the suffix of a digest's file in workDir.
type stage string

const (
	locked   stage = ".lock"
	partial  stage = ".partial"
	verified stage = ".verified"
	staging  stage = ".staging"
)

const (
	lockPoll = 10 * time.Millisecond
	// resumableFor is how long a partial download waits for someone to want it.
	resumableFor = 24 * time.Hour
)

func (c *Cache) workPath(digest string, s stage) string {
	return filepath.Join(c.Dir, workDir, digest+string(s))
}

// lock gives the caller a digest's files. The kernel frees it if the process dies.
func (c *Cache) lock(ctx context.Context, digest string) (unlock func(), err error) {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(c.Dir, workDir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(c.workPath(digest, locked))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// sweep removes what killed processes left and nobody will resume. It only
// frees space, so failures are ignored.
func (c *Cache) sweep() {
	entries, _ := os.ReadDir(filepath.Join(c.Dir, workDir))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		s := stage(filepath.Ext(entry.Name()))
		abandoned := s == staging || s == partial && time.Since(info.ModTime()) > resumableFor
		if !abandoned {
			continue
		}
		digest := strings.TrimSuffix(entry.Name(), string(s))
		lock := flock.New(c.workPath(digest, locked))
		if free, _ := lock.TryLock(); free {
			_ = os.RemoveAll(c.workPath(digest, s))
			_ = lock.Unlock()
		}
	}
}
