package host_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/host"
)

// tree describes all under /etc and /bin.
func (m *machine) tree() map[string]string {
	tree := map[string]string{}
	must(m.t, filepath.Walk(m.root, func(path string, info fs.FileInfo, err error) error {
		if name := strings.TrimPrefix(path, m.root); err == nil && (strings.HasPrefix(name, "/etc") || strings.HasPrefix(name, "/bin")) {
			data, _ := os.ReadFile(path)
			target, _ := os.Readlink(path)
			tree[name] = info.Mode().String() + " " + target + " " + string(data)
		}
		return err
	}))
	return tree
}

func TestUndoLeavesTheMachineAsItWas(t *testing.T) {
	m, plan := newMachine(t), program("a")
	m.write("/etc/a/config", "theirs", 0o640)
	m.write("/bin/a", "their program", 0o755)
	m.write("/etc/stub", "nameserver 127.0.0.53", 0o644)
	must(t, os.Symlink("stub", m.path("/etc/resolv.conf")))
	before := m.tree()

	plan.Certificates = []host.Certificate{m.certificate()}
	plan.Files = append(plan.Files, host.File{Path: "/etc/resolv.conf", Mode: 0o644}, host.File{Path: "/etc/new/deep/100% ours", Mode: 0o600})
	m.apply("enable a, reread, start a", plan)
	// Our own first version must not pass for the original.
	plan.Files[0].Data = "two"
	m.apply("reread, restart a", plan)

	for range 2 {
		must(t, m.agent().Undo())
		if diff := cmp.Diff(before, m.tree()); diff != "" {
			t.Errorf("-before +after:\n%s", diff)
		}
	}
	must(t, m.agent().CloseLedger())
	m.write("/etc/a/config", "later", 0o644)
	must(t, m.agent().Undo())
	m.wantFile(host.File{Path: "/etc/a/config", Mode: 0o644, Data: "later"})
}

func TestUndoSparesWhatOthersHaveAddedSince(t *testing.T) {
	m, _, _ := running(t)
	must(t, os.Remove(m.path("/bin/a")))
	theirs := []host.File{{Path: "/bin/a", Mode: 0o755, Data: "their program"}, {Path: "/etc/a/theirs", Mode: 0o644}}
	for _, file := range theirs {
		m.write(file.Path, file.Data, file.Mode)
	}
	must(t, m.agent().Undo())
	for _, file := range theirs {
		m.wantFile(file)
	}
}

func TestOnlyDataFromBeforeAUnitIsInherited(t *testing.T) {
	m, plan := newMachine(t), program("a")
	m.write("/var/lib/a/old", "", 0o644)
	m.apply("enable a, start a", plan)
	m.write("/var/lib/a/new", "", 0o644)
	plan.Unit.Text += "Nice=1\n"
	m.apply("reread, restart a", plan)
	if h := m.agent(); !h.Inherited("/var/lib/a/old") || h.Inherited("/var/lib/a/new") {
		t.Error("want only the older file inherited")
	}
}
