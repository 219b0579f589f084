package host

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/systemd"
)

const (
	// UnitDir holds the units that plans install.
	UnitDir = "/etc/systemd/system"
	// WantsDir holds a link to each unit that starts at boot.
	WantsDir = UnitDir + "/multi-user.target.wants"
	// staleDir holds a mark for each unit whose files are newer than its process.
	// It is in memory, since a boot starts every unit afresh.
	staleDir = "/run/nodeagent/stale"
)

// Units is the part of systemd.Manager that a Host uses.
type Units interface {
	State(ctx context.Context, unit string) (systemd.State, error)
	Enable(ctx context.Context, unit string) error
	ReadAgain(ctx context.Context) error
	Start(ctx context.Context, unit string) error
	Restart(ctx context.Context, unit string) error
}

// Host is a machine. Different plans may be applied to it at the same time.
type Host struct {
	// Root is put in front of every path of a plan.
	Root      string
	Units     Units
	Artifacts *artifact.Cache
	// Sign returns a PEM certificate for a key that was made on this machine.
	Sign func(ctx context.Context, profile pki.Profile, key crypto.PublicKey) ([]byte, error)
	Now  func() time.Time
	Log  *slog.Logger

	expiry expiry
}

func (h *Host) path(elem ...string) string { return filepath.Join(h.Root, filepath.Join(elem...)) }

// Prepare puts a plan's downloads and files in place, and starts nothing.
func (h *Host) Prepare(ctx context.Context, plan Plan) error {
	if err := h.claimUnit(plan.Unit); err != nil {
		return err
	}
	for _, sysctl := range plan.Sysctls {
		if err := h.setSysctl(ctx, sysctl); err != nil {
			return err
		}
	}
	// These come first, so that a unit never points at what is not there.
	var group errgroup.Group
	for _, item := range plan.Artifacts {
		group.Go(func() error { return h.Artifacts.Install(ctx, item) })
	}
	for _, certificate := range plan.Certificates {
		group.Go(func() error { return h.keepCertificate(ctx, certificate) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, link := range plan.Links {
		if err := h.keepLink(link); err != nil {
			return err
		}
	}
	files := plan.Files
	if plan.Unit.Text != "" {
		files = append(slices.Clip(files), File{Path: filepath.Join(UnitDir, plan.Unit.Name), Mode: 0o644, Data: plan.Unit.Text})
	}
	for _, file := range files {
		if err := h.keepFile(file, plan.Unit.Name); err != nil {
			return err
		}
	}
	return nil
}

// Start has a prepared plan's unit run on its present files, now and after a boot.
func (h *Host) Start(ctx context.Context, plan Plan) error {
	unit := plan.Unit.Name
	if unit == "" {
		return nil
	}
	enabled := plan.Unit.Text == "" || exists(h.path(WantsDir, unit))
	if !enabled {
		if err := h.claim(madeLinks, filepath.Join(WantsDir, unit)); err != nil {
			return err
		}
		if err := h.Units.Enable(ctx, unit); err != nil {
			return err
		}
	}
	state, err := h.Units.State(ctx, unit)
	if err != nil {
		return err
	}
	mark := h.path(staleDir, unit)
	stale := exists(mark)
	// systemd reads a unit that it has not seen by itself.
	if stale && (state.Active || exists(mark+replacedSuffix)) {
		if err := h.Units.ReadAgain(ctx); err != nil {
			return err
		}
	}
	switch {
	case !state.Active:
		h.Log.Info("starting", "unit", unit)
		err = h.Units.Start(ctx, unit)
	case stale:
		h.Log.Info("restarting, since its files have changed", "unit", unit)
		err = h.Units.Restart(ctx, unit)
	}
	if err != nil || !stale {
		return err
	}
	return errors.Join(os.RemoveAll(mark+replacedSuffix), os.Remove(mark))
}

// Apply prepares a plan and starts it.
func (h *Host) Apply(ctx context.Context, plan Plan) error {
	if err := h.Prepare(ctx, plan); err != nil {
		return err
	}
	return h.Start(ctx, plan)
}

func (h *Host) setSysctl(ctx context.Context, sysctl Sysctl) error {
	path := h.path("/proc/sys", sysctl.Name)
	current, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && sysctl.Module != "" {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if out, err := exec.CommandContext(ctx, "modprobe", sysctl.Module).CombinedOutput(); err != nil {
			return fmt.Errorf("load kernel module %s: %w: %s; install this kernel's modules", sysctl.Module, err, out)
		}
	}
	if strings.TrimSpace(string(current)) == sysctl.Value {
		return nil
	}
	h.Log.Info("setting", "sysctl", sysctl.Name, "value", sysctl.Value)
	return os.WriteFile(path, []byte(sysctl.Value), 0o644)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
