//go:build !linux

package local

import (
	"context"
	"errors"

	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/spec"
)

var errNotLinux = errors.New("provider local runs Linux containers, so it needs a Linux host: run it in a Linux VM")

// New fails on this system.
func New(*spec.Spec, string, string) (infra.Infra, error) { return nil, errNotLinux }

// Exists is false on this system.
func Exists(string) bool { return false }

// RunDaemon fails on this system.
func RunDaemon(context.Context, []string) error { return errNotLinux }
