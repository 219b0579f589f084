package payload

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestFaultySnippets(t *testing.T) {
	const unit = "systemd:\n  units:\n    - name: "
	tests := []struct {
		name    string
		os      spec.OS
		snippet string
		line    int
		want    string
	}{
		{"tab", spec.Flatcar, "storage:\n\tfiles: []", 2, "invalid YAML"},
		{"two documents", spec.Ubuntu, "runcmd: []\n---\nbootcmd: []", 2, "more than one YAML document"},
		{"repeated key", spec.Ubuntu, "apt:\n  proxy: a\n  proxy: b", 3, "already defined"},
		{"bare command", spec.Ubuntu, "echo hello", 1, "not a YAML mapping"},

		{"unknown key", spec.Flatcar, "storage:\n  fils: []", 2, "fils"},
		{"wrong type", spec.FCOS, "passwd:\n  users: core", 2, "write a list"},
		{"relative path", spec.FCOS, "storage:\n  files:\n    - path: motd", 3, "not absolute"},
		{"local file", spec.FCOS, "storage:\n  files:\n    - path: /a\n      contents: {local: a}", 4, "inline or by URL"},
		{"merge key", spec.FCOS, "storage:\n  files:\n    - &a {path: /a}\n    - {<<: *a, path: /b}", 4, "out in full"},
		{"alias", spec.FCOS, "storage:\n  files:\n    - {path: /a, user: &u {id: 1}}\n    - {path: /b, user: *u}", 4, "out in full"},
		{"other variant", spec.Flatcar, "version: 1.0.0\nvariant: fcos", 2, "variant flatcar"},
		{"spec 3.5", spec.FCOS, "variant: fcos\nversion: 1.6.0", 2, "1.4.0, 1.5.0"},
		{"replace", spec.FCOS, "ignition:\n  config:\n    replace: {source: 'https://example.com/a'}", 3, "ignition.config.merge"},
		{"our unit's contents", spec.FCOS, unit + api.BootstrapUnit + "\n      contents: '[Unit]'", 3, "clashes"},
		{"our unit disabled", spec.FCOS, unit + api.BootstrapUnit + "\n      enabled: false", 3, "clashes"},
		{"the agent's unit masked", spec.FCOS, unit + "nodeagent.service\n      mask: true", 3, "clashes"},
		{"directory on our file", spec.FCOS, "storage:\n  directories:\n    - path: " + api.BootPath, 3, "clashes"},
		{"link on the agent", spec.Flatcar, "storage:\n  links:\n    - {path: /opt/bin/nodeagent, target: /a}", 3, "clashes"},
		{"link on our directory", spec.Flatcar, "storage:\n  links:\n    - {path: /etc/nodeagent, target: /a}", 3, "remove the link"},
		{"the agent by its real path", spec.FCOS, "storage:\n  files:\n    - path: /var/usrlocal/bin/nodeagent", 3, "clashes"},

		{"shell script", spec.Ubuntu, "\n#!/bin/sh\necho hello", 2, "shell script"},
		{"template", spec.Ubuntu, "## template: jinja\n#cloud-config\nruncmd: []", 1, "only plain cloud-config"},
		{"include", spec.Ubuntu, "#include\nhttps://example.com/a", 1, "only plain cloud-config"},
		{"runcmd as text", spec.Ubuntu, "#cloud-config\nruncmd: reboot", 2, "write a list"},
		{"command read as a mapping", spec.Ubuntu, "runcmd:\n  - echo a: b", 2, "quotes"},
		{"command read as a boolean", spec.Ubuntu, "runcmd:\n  - ls\n  - yes", 3, "quotes"},
		{"unclean path", spec.Ubuntu, "write_files:\n  - path: etc//nodeagent/./boot.json", 2, "clashes"},
		{"file on our directory", spec.Ubuntu, "write_files:\n  - path: /etc/nodeagent", 2, "clashes"},
		{"file below ours", spec.Ubuntu, "write_files:\n  - path: " + scriptPath + "/a", 2, "clashes"},
		{"clash through an alias", spec.Ubuntu, "a: &p " + scriptPath + "\nwrite_files:\n  - path: *p", 3, "clashes"},
		{"clash through a merge key", spec.Ubuntu, "<<:\n  write_files:\n    - path: " + scriptPath, 3, "clashes"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s, pool := testSpec(spec.ProviderAWS), testPool(tt.os, tt.snippet)
			_, renderErr := Render(s, testLock(), pool, "")
			for _, err := range []error{Check(s, pool), renderErr} {
				wantError(t, err, tt.want)
				key := map[bool]string{true: "butane", false: "cloudInit"}[tt.os.UsesIgnition()]
				got, ok := errors.AsType[*SnippetError](err)
				if !ok || got.Key != key || got.Line != tt.line || got.Cause == "" || got.Fix == "" {
					t.Errorf("got %#v; want a cause and a fix for %s line %d", got, key, tt.line)
				}
			}
		})
	}
}

func TestEveryPathOfOursIsReserved(t *testing.T) {
	for _, system := range systems {
		written := filesIn(t, mustRender(t, testSpec(spec.ProviderLocal), testPool(system, "")))
		written[api.AgentUnitPath], written[system.BinDir()+"/nodeagent"] = "", ""
		for path := range written {
			wantError(t, Check(testSpec(spec.ProviderLocal), testPool(system, fileSnippet(system, path, "x"))), path+" clashes")
			must(t, Check(testSpec(spec.ProviderLocal), testPool(system, fileSnippet(system, path+".mine", "x"))))
		}
	}
}

func TestCheckReportsEveryFault(t *testing.T) {
	snippet := fmt.Sprintf("storage:\n  files:\n    - path: %s\n    - path: /a\n      mod: 0644\npaswd: {}", scriptPath)
	err := Check(testSpec(spec.ProviderAWS), testPool(spec.FCOS, snippet))
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		t.Fatalf("got %v, want joined errors", err)
	}
	var lines []int
	for _, fault := range joined.Unwrap() {
		if fault, ok := errors.AsType[*SnippetError](fault); ok {
			lines = append(lines, fault.Line)
		}
	}
	if slices.Sort(lines); !slices.Equal(lines, []int{3, 5, 6}) {
		t.Errorf("faults on lines %v:\n%v", lines, err)
	}
}

func TestCheckRefusesASnippetForAnotherSystem(t *testing.T) {
	pool := spec.Pool{OS: spec.Ubuntu, Butane: "passwd: {}"}
	wantError(t, Check(testSpec(spec.ProviderAWS), pool), "butane snippet", "under cloudInit")
}

func TestEmptySnippetChangesNothing(t *testing.T) {
	s := testSpec(spec.ProviderLocal)
	for _, system := range systems {
		for _, snippet := range []string{"\n", "#cloud-config\n# nothing yet\n", "---\n"} {
			if got := mustRender(t, s, testPool(system, snippet)); !slices.Equal(got, mustRender(t, s, testPool(system, ""))) {
				t.Errorf("%s with %q:\n%s", system, snippet, got)
			}
		}
	}
}
