package spec

import (
	"fmt"
	"regexp"
	"strings"
)

var flagName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// reservedFlags are those that the agent must decide.
var reservedFlags = map[keyPath]struct {
	names *regexp.Regexp
	cause string
}{
	"etcd.flags": {
		regexp.MustCompile(`^(name|data-dir|wal-dir|initial-cluster.*|initial-advertise-peer-urls|discovery.*|force-new-cluster|config-file|listen-.*-urls)$`),
		"nodeagent decides etcd's membership, data and listeners; another value could split the cluster or lose its data",
	},
	"kubernetes.flags.apiserver": {
		regexp.MustCompile(`^secure-port$`),
		"every machine looks for the API on port 6443",
	},
	"kubernetes.flags.kubelet": {
		regexp.MustCompile(`^(hostname-override|node-ip)$`),
		"each machine has a name and an address of its own, which its certificates carry",
	},
}

func (d decoder) flags(section keyPath, n *node) Flags {
	flags := Flags{}
	reserved, hasReserved := reservedFlags[section]
	for _, e := range n.entries {
		name := strings.TrimPrefix(e.key, "--")
		_, repeated := flags[name]
		// What follows an = is a value, which may be a secret.
		shown, _, _ := strings.Cut(e.key, "=")
		what := fmt.Sprintf("flag %s in %s", quote(shown), section)
		switch {
		case e.value.kind == faultyNode:
		case !flagName.MatchString(name):
			d.addAt(e.at, what+" has an odd name", "a flag's name is lower-case letters, digits and dashes",
				"write name: value, such as event-ttl: 30m")
		case repeated:
			d.addAt(e.at, what+" appears twice", "a name is the same with and without --", "keep one of the two")
		case hasReserved && reserved.names.MatchString(strings.ReplaceAll(name, "_", "-")):
			d.addAt(e.at, what+" cannot be set", reserved.cause, "delete it")
		case e.value.kind != scalarNode:
			d.addAt(e.at, what+" is "+string(e.value.kind), "a flag takes one value",
				`write true for a switch, a,b for several values, or "" for an empty one`)
		case strings.ContainsAny(e.value.text, "\n\r\x00"):
			d.addAt(e.value.at, what+" holds a line break or a NUL", "a systemd unit cannot pass those on",
				"write the value on one line")
		default:
			flags[name] = e.value.text
		}
	}
	return flags
}
