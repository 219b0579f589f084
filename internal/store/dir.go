package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// Dir is a Store in a directory. Several processes may share it.
type Dir string

func (d Dir) path(key string) (string, error) {
	if err := checkKey(key); err != nil {
		return "", err
	}
	return filepath.Join(string(d), key), nil
}

// Get implements Store.
func (d Dir) Get(_ context.Context, key string) ([]byte, ETag, error) {
	path, err := d.path(key)
	if err != nil {
		return nil, Absent, err
	}
	data, err := os.ReadFile(path)
	// As in a bucket, a folder is no object, and nothing lies below an object.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR) {
		return nil, Absent, fmt.Errorf("%s is %w", key, ErrNotFound)
	}
	if err != nil {
		return nil, Absent, err
	}
	return data, ETag(fmt.Sprintf(`"%x"`, sha256.Sum256(data))), nil
}

// Put implements Store.
func (d Dir) Put(_ context.Context, key string, data []byte) error {
	path, err := d.path(key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// PutIf implements Store.
func (d Dir) PutIf(ctx context.Context, key string, data []byte, seen ETag) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock, err := os.Open(string(d))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// The lock is held for one read and one write, and ends with its process.
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", d, err)
	}
	_, current, err := d.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if current != seen {
		return fmt.Errorf("%s was %w", key, ErrConflict)
	}
	return d.Put(ctx, key, data)
}

// List implements Store.
func (d Dir) List(_ context.Context, prefix string) ([]string, error) {
	var keys []string
	err := fs.WalkDir(os.DirFS(string(d)), ".", func(key string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
		return err
	})
	slices.Sort(keys)
	return keys, err
}
