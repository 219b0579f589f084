// Package store is the private bucket between the operator and the machines.
//
// Revisions and orders go in through it and reports come out, so the operator
// needs no route to the machines. A reader never sees half an object.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"
)

// Errors that every Store returns, wrapped, for the same causes.
var (
	ErrNotFound = errors.New("not in the store")
	ErrConflict = errors.New("changed in the store by somebody else")
)

// ETag stands for an object's content at one time.
type ETag string

// Absent is the ETag of an object that does not exist.
const Absent ETag = ""

// Store holds objects under slash-separated keys.
type Store interface {
	Get(ctx context.Context, key string) ([]byte, ETag, error)
	Put(ctx context.Context, key string, data []byte) error
	// PutIf writes only if the object is still as seen, and else returns ErrConflict.
	PutIf(ctx context.Context, key string, data []byte, seen ETag) error
	// List returns the keys that begin with prefix, sorted.
	List(ctx context.Context, prefix string) ([]string, error)
}

func checkKey(key string) error {
	// In a Dir, names that begin with a dot are writes in progress.
	if !fs.ValidPath(key) || strings.Contains("/"+key, "/.") || strings.ContainsFunc(key, unicode.IsControl) {
		return fmt.Errorf("%q is not a key: use printable names that begin with no dot, joined by slashes", key)
	}
	return nil
}

// ErrDamaged is returned by GetJSON, with the object's tag, so that the object can be replaced.
var ErrDamaged = errors.New("in the store is damaged")

// GetJSON reads and decodes an object.
func GetJSON[T any](ctx context.Context, s Store, key string) (T, ETag, error) {
	var value T
	data, tag, err := s.Get(ctx, key)
	if err != nil {
		return value, Absent, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, tag, fmt.Errorf("%s %w: %w", key, ErrDamaged, err)
	}
	return value, tag, nil
}

// PutJSON encodes and writes an object.
func PutJSON[T any](ctx context.Context, s Store, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Put(ctx, key, data)
}

// PutJSONIf encodes an object, and writes it as PutIf does.
func PutJSONIf[T any](ctx context.Context, s Store, key string, value T, seen ETag) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.PutIf(ctx, key, data, seen)
}
