package units_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ignitegen/ignitegen/units"
)

// oddWords pairs a user's word with the way that a unit's file must spell it.
var oddWords = []struct{ name, word, written string }{
	{"spaces", "--a=b  c", `"--a=b  c"`},
	{"quotes", `--a="b" 'c'`, `"--a=\"b\" 'c'"`},
	{"a backslash at the end", `--a=\n\`, `"--a=\\n\\"`},
	{"specifiers", "--a=%h 100%", `"--a=%%h 100%%"`},
	{"variables", "$HOME ${PATH}", `"$$HOME $${PATH}"`},
	{"a directive on a new line", "a\r\nExecStartPre=/bin/false", `"a\r\nExecStartPre=/bin/false"`},
	{"a tab", "a\tb", `"a\tb"`},
	{"a comment", "# a: b", `"# a: b"`},
	{"a command separator", ";", `";"`},
	{"letters that are not ASCII", "blåbær 東京", `"blåbær 東京"`},
	{"our own mark", "@COMMAND@", `"@COMMAND@"`},
	{"nothing", "", `""`},
}

func TestAWordIsQuoted(t *testing.T) {
	for _, tt := range oddWords {
		t.Run(tt.name, func(t *testing.T) {
			text := units.Text("etcd.service", "/bin/true", tt.word)
			if want := "\nExecStart=\"/bin/true\" \\\n  " + tt.written + "\nRestart="; !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		})
	}
}

// verify has systemd load every unit, running command, in a root of their own.
func verify(t *testing.T, logLevel string, command ...string) (names []string, output string) {
	t.Helper()
	names, _ = filepath.Glob("*.service")
	if len(names) == 0 {
		t.Fatal("found no units")
	}
	root, err := os.MkdirTemp("", "units") //nolint:usetesting // another user could not enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	files := map[string]string{"bin/true": "", "bin/sh": "", "etc/systemd/system/sysinit.target": "[Unit]\n"}
	for _, name := range names {
		files["etc/systemd/system/"+name] = units.Text(name, command...)
	}
	for name, text := range files {
		path, mode := filepath.Join(root, name), os.FileMode(0o644)
		if text == "" {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
			t.Fatal(err)
		}
	}
	analyze := exec.CommandContext(t.Context(), "systemd-analyze", append([]string{"verify", "--man=no", "--root=" + root}, names...)...)
	analyze.Dir = root
	analyze.Env = append(os.Environ(), "SYSTEMD_LOG_TARGET=console", "SYSTEMD_LOG_LEVEL="+logLevel, "TMPDIR="+root)
	if os.Geteuid() == 0 {
		// As root it would leave a file in the host's /run/systemd.
		const nobody = 65534
		analyze.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		}); err != nil {
			t.Fatal(err)
		}
	}
	out, err := analyze.CombinedOutput()
	if err != nil {
		t.Fatalf("systemd-analyze, from the systemd package: %v\n%s", err, out)
	}
	return names, string(out)
}

// A misspelt key only warns, so silence is what counts.
func TestSystemdFindsNoFault(t *testing.T) {
	if _, out := verify(t, "warning", "/bin/true", "--flag=value"); out != "" {
		t.Error(out)
	}
}

func TestSystemdReadsWordsAsTheyWereGiven(t *testing.T) {
	command, want := []string{"/bin/true"}, "Command Line: /bin/true"
	for _, tt := range oddWords {
		// With a space, every version of systemd shows the word in quotes, as Go would.
		word := " " + tt.word
		command = append(command, word)
		// It halves $$ only when it runs the command, and shows each $ as \$.
		want += " " + strings.ReplaceAll(strconv.Quote(word), "$", `\$\$`)
	}
	names, out := verify(t, "debug", command...)
	if got := strings.Count(out, want+"\n"); got != len(names) {
		_, first, _ := strings.Cut(out, "Command Line: ")
		t.Errorf("%d of %d units have\n%s\nthe first has\n%.400s", got, len(names), want, first)
	}
}

// Binding a unit to another would make it stop when the agent, or a peer, does.
func TestEveryUnitStandsAlone(t *testing.T) {
	names, _ := filepath.Glob("*.service")
	for _, name := range names {
		text := units.Text(name, "/bin/true")
		for _, line := range []string{"Restart=always", "StartLimitIntervalSec=0", "WantedBy=multi-user.target"} {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("%s lacks %s", name, line)
			}
		}
		for _, key := range []string{"Requires=", "Requisite=", "BindsTo=", "PartOf="} {
			if strings.Contains(text, "\n"+key) {
				t.Errorf("%s has %s", name, key)
			}
		}
		downloads := name == "nodeagent.service" || name == "containerd.service"
		if unset := strings.Contains(text, "\nUnsetEnvironment=HTTP_PROXY HTTPS_PROXY http_proxy https_proxy\n"); unset == downloads {
			t.Errorf("%s downloads: %t, but drops the proxy: %t", name, downloads, unset)
		}
	}
}
