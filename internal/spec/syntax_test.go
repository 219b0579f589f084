package spec

import (
	"strings"
	"testing"
)

func TestFilesThatCannotBeRead(t *testing.T) {
	assertMistakes(t, []mistake{
		{"tabs", strings.ReplaceAll(minimal, "  ", "\t"), "5:1", "tab | spaces"},
		{"a tab after spaces", minimal + "    \tcount: 3\n", "9:5", "tab"},
		{"a no-break space", edited("name: dev", "name:\u00a0dev"), "2:6", "no-break space"},
		{"empty", "", "1:1", "empty | ignitegen init"},
		{"only comments", "---\n# soon\n", "1:1", "empty"},
		{"two documents", minimal + "---\n" + minimal, "10:1", "second YAML document"},
		{"an empty document between two", minimal + "---\n---\n" + minimal, "11:1", "second YAML document"},
		{"Latin-1", minimal + "# caf\xe9\n", "9:6", "UTF-8"},
		{"an unfinished merge", minimal + "<<<<<<< HEAD\n", "9:1", "conflict markers"},
		{"an open bracket", minimal + "trust: [a\n", "9:8", "not valid YAML | brackets"},
		{"a list", "- a\n", "1:1", "the file is a list"},
		{"a newer format", edited("version: 1\n", "version: 2\nnovelty: 1\n"), "1:10", "upgrade ignitegen"},
		{"an unquoted wildcard", minimal + "api: {names: [*.example.com]}\n", "9:15", "no anchor | quotes"},
		{"a merge without its anchor", minimal + "  - <<: *base\n", "9:9", "no anchor"},
		{"a merge of text", minimal + "  - <<: base\n", "9:5", "only mappings"},
		{"a tag", edited("dev", "!Ref dev"), "2:7", "tag"},
	})
}

func TestLimits(t *testing.T) {
	doubling := "a0: &a0 [x, x]\n"
	for _, level := range "123456789bcdefghijklmnopqrstuvwxyz" {
		previous := doubling[strings.LastIndex(doubling, "&")+1:][:2]
		doubling += strings.NewReplacer("N", "a"+string(level), "P", previous).Replace("N: &N [*P, *P]\n")
	}
	half := strings.Repeat("x", maxBytes/2)
	assertMistakes(t, []mistake{
		{"over 1 MB", minimal + "#" + half + half, "1:1", "larger than 1 MB"},
		{"aliases that double", doubling, "18", "expands to more than 1 MB"},
		{"one large alias", minimal + "trust: [&a " + half + ",\n  *a]\n", "10:3", "expands to more than 1 MB"},
		{"deep brackets", strings.Repeat("[", 1000), "1:65", "nested more than 64"},
		{"deep lists", strings.Repeat("- ", 1000), "1:129", "nested more than 64"},
		{"many keys", numbered(maxMappingKeys+1, "k%d: v\n"), "2001", "more than 2000 keys"},
		{"a long key", strings.Repeat("k", maxKeyBytes+1) + ": v\n", "1", "longer than 512"},
		{"many values", "[" + strings.Repeat("a,", maxTokens) + "]", "1", "more than 100000"},
	})
	large := mustParse(t, minimal+"    cloudInit: "+half+half[:maxBytes/2-1000]+"\n")
	assertEqual(t, len(large.Pools[0].CloudInit), maxBytes-1000)
}

func TestKeysAndValuesThatCannotBeDecoded(t *testing.T) {
	assertMistakes(t, []mistake{
		{"a misspelt key", minimal + "    cout: 3\n", "9:5", `"cout" | did you mean "count"?`},
		{"a misspelt required key", edited("role:", "rol:"), "8:5", `did you mean "role"?`},
		{"a misspelt section", edited("kubernetes", "kuberentes"), "4:1", `did you mean "kubernetes"?`},
		{"a key in the wrong case", withKubernetes("podCidr: 10.1.0.0/16"), "6:3", `did you mean "podCIDR"?`},
		{"a key like no other", minimal + "dns: {flavour: mint}\n", "9:7", "the keys here are domain, servers"},
		{"a misspelt key in an anchor", minimal + "  - &w {name: a, role: worker, cout: 1}\n  - {<<: *w, name: b}\n", "9:32", `"count"`},
		{"the same key twice", minimal + "    role: worker\n", "9:5", `"role" appears twice | line 8`},
		{"organization", minimal + "certificates: {subject: {organization: x}}\n", "9:26", "as a group | organizationalUnit"},
		{"commonName", minimal + "certificates: {subject: {commonName: x}}\n", "9:26", "as the user"},
		{"a misspelt role", edited("role: master", "role: mastre"), "8:11", `did you mean "master"?`},
		{"an unknown provider", edited("local", "azure") + "aws: {}\n", "3:11", "aws, digitalocean, local or none"},
		{"a count in words", minimal + "    count: three\n", "9:12", "whole number"},
		{"a negative count", minimal + "    count: -1\n", "9:12", "whole number"},
		{"a count left empty", minimal + "    count:\n", "9", "pools[0].count is empty"},
		{"days", minimal + "certificates: {lifetime: 30d, renewBefore: 800h}\n", "9:26", "a day is 24h"},
		{"a switch", minimal + "local: {internet: maybe}\n", "9:19", "true or false"},
		{"one value for a list", minimal + "dns: {servers: 10.0.0.2}\n", "9:16", "must be a list"},
		{"a version for a section", edited("\n  version: 1.37.2", " 1.37.2"), "4:13", "must be a mapping"},
		{"a snippet without its bar", minimal + "    cloudInit:\n      packages: [jq]\n", "10:7", "under a |"},
		{"an empty item", minimal + "  - ~\n", "9:5", "pools[1] is empty"},
		{"not a version", edited("1.37.2", "latest"), "5:12", "MAJOR.MINOR"},
		{"host bits", withKubernetes("podCIDR: 10.1.2.3/16"), "6:12", "host bits | 10.1.0.0/16"},
		{"an IPv6 range", withKubernetes("serviceCIDR: fd00::/108", "clusterDNS: 10.1.0.10"), "6:16", "IPv4"},
		{"an IPv6 address", minimal + "dns: {servers: ['fd00::1']}\n", "9:17", "IPv4"},
		{"a taint without its effect", minimal + "    taints: [a=b]\n", "9:14", "NoSchedule"},
		{"a taint with a bad key", minimal + "    taints: ['a b:NoSchedule']\n", "9:14", "example.com/tier"},
	})
}

func TestRefusedFlags(t *testing.T) {
	mistakes := []mistake{
		{"a value in the name", minimal + "etcd: {flags: {log-level=debug: x}}\n", "9:16", "odd name"},
		{"twice", minimal + "etcd: {flags: {a: x, --a: y}}\n", "9:22", "twice"},
		{"no value", minimal + "etcd: {flags: {a: }}\n", "9:16", "true for a switch"},
		{"a list", minimal + "etcd: {flags: {a: [x]}}\n", "9:16", "a,b"},
		{"a newline", minimal + `etcd: {flags: {a: "x\ny"}}`, "9:19", "line break"},
		{"a NUL", minimal + `etcd: {flags: {a: "x\0y"}}`, "9:19", "NUL"},
	}
	for _, name := range strings.Fields(`name --data-dir initial-cluster initial-cluster-state initial-advertise-peer-urls
		force-new-cluster config-file listen-peer-urls listen-client-http-urls`) {
		mistakes = append(mistakes, mistake{name, minimal + "etcd: {flags: {" + name + ": x}}\n", "9:16", "cannot be set | membership"})
	}
	for _, name := range []string{"hostname-override", "node-ip", "node_ip"} {
		mistakes = append(mistakes, mistake{name, withKubernetes("flags: {kubelet: {" + name + ": x}}"), "6:21", "cannot be set"})
	}
	assertMistakes(t, mistakes)
}
