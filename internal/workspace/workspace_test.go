package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ignitegen/ignitegen/internal/release/upstream"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// open returns a new workspace with a mirror, and puts agents beside the test's binary.
func open(t *testing.T) *Workspace {
	dir := t.TempDir()
	etcd := upstream.Files(spec.ProgramEtcd, "3.7.4", spec.AMD64)[0]
	write(t, spec.Artifact{URL: etcd.SumsURL}.Via(filepath.Join(dir, "mirror")).URL, strings.Repeat("a", 64)+"  "+filepath.Base(etcd.URL))
	for _, arch := range []spec.Arch{spec.AMD64, spec.ARM64} {
		write(t, agentPath(t, arch), "agent for "+string(arch))
		t.Cleanup(func() { _ = os.Remove(agentPath(t, arch)) })
	}
	path := filepath.Join(dir, "cluster.yaml")
	must(t, Init(path, []byte("{version: 1, name: demo, provider: local, mirror: mirror, etcd: {version: 3.7.4}, pools: [{name: a, role: etcd}]}")))
	w, err := Open(path)
	must(t, err)
	return w
}

func agentPath(t *testing.T, arch spec.Arch) string {
	executable, err := os.Executable()
	must(t, err)
	return filepath.Join(filepath.Dir(executable), "nodeagent-linux-"+string(arch))
}

func resolve(t *testing.T, w *Workspace) *Resolution {
	t.Helper()
	r, err := w.Resolve(t.Context(), false)
	must(t, err)
	return r
}

func TestOnlyTheOwnerReadsTheSecrets(t *testing.T) {
	w := open(t)
	owner := os.Geteuid()
	if owner == 0 { // as under sudo, in somebody's directory
		owner = 1234
		must(t, os.Chown(w.Dir, owner, owner))
	}
	must(t, w.Save(resolve(t, w)))
	must(t, w.WriteSecret("kubeconfig", []byte("secret")))
	for path, want := range map[string]fs.FileMode{
		w.LockPath(): 0o644, w.SecretPath(""): 0o700, w.SecretPath(bundleFile): 0o600, w.SecretPath("kubeconfig"): 0o600,
	} {
		info, err := os.Stat(path)
		must(t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode().Perm() != want || uid != owner {
			t.Errorf("%s has mode %o and owner %d, want %o and %d", path, info.Mode().Perm(), uid, want, owner)
		}
	}
	if ignored, _ := os.ReadFile(w.SecretPath(".gitignore")); string(ignored) != "*\n" {
		t.Errorf(".gitignore holds %q", ignored)
	}
	if entries, _ := os.ReadDir(w.SecretPath("")); len(entries) != 3 {
		t.Errorf("temporary files are left among %v", entries)
	}
}

func TestTwoFirstLocksMakeOneCA(t *testing.T) {
	w := open(t)
	first, second := resolve(t, w), resolve(t, w)
	must(t, w.Save(first))
	wantError(t, w.Save(second), "another ignitegen has just made this cluster's keys")

	again := resolve(t, w)
	bundle, err := w.Bundle(again.Lock)
	must(t, err)
	if again.NewBundle != nil || bundle.Root != first.NewBundle.Root {
		t.Error("the first lock's keys were not kept")
	}
}

func TestAnUnchangedLockIsNotWritten(t *testing.T) {
	w := open(t)
	must(t, w.Save(resolve(t, w)))
	before, err := os.Stat(w.LockPath())
	must(t, err)
	must(t, w.Save(resolve(t, w)))
	if after, _ := os.Stat(w.LockPath()); !os.SameFile(before, after) {
		t.Error("the lock was replaced")
	}
}

func TestDamageIsNeverMendedWithNewKeys(t *testing.T) {
	t.Run("damaged keys and no lock", func(t *testing.T) {
		w := open(t)
		write(t, w.SecretPath(bundleFile), `{"version": 1, "root": {"key": "cut sh`)
		_, err := w.Resolve(t.Context(), false)
		wantError(t, err, "bundle.json: the bundle is damaged")
	})
	t.Run("an empty lock and no keys", func(t *testing.T) {
		w := open(t)
		write(t, w.LockPath(), "")
		_, err := w.Resolve(t.Context(), true)
		wantError(t, err, "cluster.lock")
	})
}

func TestOnlyThePinnedAgentIsHandedOut(t *testing.T) {
	w := open(t)
	lock := resolve(t, w).Lock
	if agent, err := PinnedAgent(lock, spec.ARM64); string(agent) != "agent for arm64" {
		t.Errorf("PinnedAgent = %q, %v", agent, err)
	}

	write(t, agentPath(t, spec.ARM64), "a newer agent")
	_, err := PinnedAgent(lock, spec.ARM64)
	wantError(t, err, "ignitegen lock --upgrade")

	must(t, os.Remove(agentPath(t, spec.ARM64)))
	_, err = w.Resolve(t.Context(), false)
	wantError(t, err, "keep ignitegen beside its two Linux agents")
	if _, err := os.Stat(w.SecretPath("")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Resolve made the secrets' directory: %v", err)
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(text), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}
