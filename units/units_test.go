package units_test

import (
	"path/filepath"
	"strings"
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
