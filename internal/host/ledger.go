package host

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// LedgerDir records each change before it is made, so that Undo can take it back.
// An entry is a file named for its subject: nothing is parsed, and two processes need no lock.
// Its name carries the format's version.
const LedgerDir = "/var/lib/nodeagent/ledger.v1"

// section is a directory of the ledger.
type section string

const (
	madeFiles section = "files"
	madeLinks section = "links"
	madeDirs  section = "directories"
	// originals holds a copy of each file or link that was replaced.
	originals section = "originals"
	ownUnits  section = "units"
	// systemUnits are the operating system's own, and read a file of ours.
	systemUnits section = "system-units"
	// inherited lists a unit's data directory, and what it held, from before the unit was ours.
	inherited section = "inherited"
)

func (h *Host) entry(s section, subject string) string {
	return h.path(LedgerDir, string(s), "_"+url.PathEscape(subject))
}

func (h *Host) noted(s section, subject string) bool { return exists(h.entry(s, subject)) }

func (h *Host) note(s section, subject string) error {
	if h.noted(s, subject) {
		return nil
	}
	// Originals may be secret.
	if err := os.MkdirAll(h.path(LedgerDir), 0o700); err != nil {
		return err
	}
	return WriteFile(h.entry(s, subject), nil, 0o600)
}

// subjects returns a section's, sorted.
func (h *Host) subjects(s section) (subjects []string, err error) {
	entries, err := os.ReadDir(h.path(LedgerDir, string(s)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; move %s away, and run this again", err, LedgerDir)
	}
	for _, entry := range entries {
		escaped, isEntry := strings.CutPrefix(entry.Name(), "_")
		if subject, err := url.PathUnescape(escaped); isEntry && err == nil {
			subjects = append(subjects, subject)
		}
	}
	slices.Sort(subjects)
	return subjects, nil
}

// Wrote reports whether a plan has put a file or link at that path.
func (h *Host) Wrote(name string) bool { return h.noted(madeFiles, name) || h.noted(madeLinks, name) }

// claim comes before the first write to a path. It keeps what is there, and notes the directories that are not.
func (h *Host) claim(as section, name string) error {
	if h.Wrote(name) {
		return nil
	}
	for dir := filepath.Dir(name); dir != filepath.Dir(dir) && !exists(h.path(dir)); dir = filepath.Dir(dir) {
		if err := h.note(madeDirs, dir); err != nil {
			return err
		}
	}
	if exists(h.path(name)) {
		if err := os.MkdirAll(h.path(LedgerDir), 0o700); err != nil {
			return err
		}
		if err := duplicate(h.path(name), h.entry(originals, name)); err != nil {
			return fmt.Errorf("keep a copy of %s before replacing it: %w", name, err)
		}
	}
	return h.note(as, name)
}

// claimUnit comes before any of a plan's files, since some lie in the unit's data directory.
func (h *Host) claimUnit(unit Unit) error {
	switch {
	case unit.Name == "":
		return nil
	case unit.Text == "":
		return h.note(systemUnits, unit.Name)
	case h.noted(ownUnits, unit.Name):
		return nil
	}
	// If the unit is ours already, the ledger was lost, and the data is not inherited.
	if text, _ := os.ReadFile(h.path(UnitDir, unit.Name)); string(text) == unit.Text {
		return nil
	}
	if err := h.inherit(DataDir(unit.Name), 2); err != nil {
		return err
	}
	return h.note(ownUnits, unit.Name)
}

// inherit notes a path if it exists, and what it holds down to that depth.
func (h *Host) inherit(name string, depth int) error {
	info, err := os.Stat(h.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := h.note(inherited, name); err != nil || depth == 0 || !info.IsDir() {
		return err
	}
	entries, err := os.ReadDir(h.path(name))
	for _, entry := range entries {
		err = errors.Join(err, h.inherit(filepath.Join(name, entry.Name()), depth-1))
	}
	return err
}

// DataDir is where a unit keeps its data, by convention.
func DataDir(unit string) string { return "/var/lib/" + strings.TrimSuffix(unit, filepath.Ext(unit)) }

// Inherited reports whether a DataDir, or a path up to two levels under it, is older than our unit.
func (h *Host) Inherited(name string) bool { return h.noted(inherited, name) }

// OwnUnits returns the units that plans have installed.
func (h *Host) OwnUnits() ([]string, error) { return h.subjects(ownUnits) }

// SystemUnits returns the operating system's units that plans have configured.
func (h *Host) SystemUnits() ([]string, error) { return h.subjects(systemUnits) }

// duplicate copies a file with its mode, or a link as a link.
func duplicate(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return WriteFile(to, data, info.Mode().Perm())
	}
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return renameio.Symlink(target, to)
}
