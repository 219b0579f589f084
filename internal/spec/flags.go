package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var flagName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

const (
	healthIsProbed   = "nodeagent looks for the program's health at its usual address"
	driversMustAgree = "containerd uses the systemd cgroup driver, and the two must agree"
)

type reservation struct {
	section       keyPath
	covers        func(name string) bool
	cause, remedy string
}

func oneOfNames(pattern string) func(string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString
}

var isLoggingFlag = oneOfNames(`v|vmodule|log.*`)

// reservations are the flags that the agent must decide, or that would have no effect.
var reservations = []reservation{{
	"etcd.flags", oneOfNames(`name|data-dir|wal-dir|initial-cluster.*|initial-advertise-peer-urls|discovery.*|force-new-cluster|config-file|listen-.*-urls`),
	"nodeagent decides etcd's membership, data and listeners; another value could split the cluster or lose its data", "delete it",
}, {
	"kubernetes.flags.apiserver", oneOfNames(`secure-port`), "every machine looks for the API on port 6443", "delete it",
}, {
	"kubernetes.flags.apiserver", oneOfNames(`anonymous-auth|oidc-.*`),
	"the API server refuses it beside authentication-config, which keeps anonymous callers to the health checks",
	"have the masters' snippet write an AuthenticationConfiguration, and name it in authentication-config",
}, {
	"kubernetes.flags.kubelet", oneOfNames(`hostname-override|node-ip`),
	"each machine has a name and an address of its own, which its certificates carry", "delete it",
}, {
	"kubernetes.flags.kubelet", oneOfNames(`healthz-.*`), healthIsProbed, "delete it",
}, {
	"kubernetes.flags.kubelet", oneOfNames(`cgroup-driver`), driversMustAgree, "delete it",
}, {
	"kubernetes.flags.kubeProxy", func(name string) bool { return !isLoggingFlag(name) },
	"with a configuration file, kube-proxy ignores all flags but those for logging", "set it under kubernetes.kubeProxy",
}}

func (d decoder) flags(section keyPath, n *node) Flags {
	flags := Flags{}
	for _, e := range n.entries {
		name := strings.TrimPrefix(e.key, "--")
		_, repeated := flags[name]
		// What follows an = is a value, which may be a secret.
		shown, _, _ := strings.Cut(e.key, "=")
		what := fmt.Sprintf("flag %s in %s", quote(shown), section)
		reserved := slices.IndexFunc(reservations, func(r reservation) bool {
			return r.section == section && r.covers(strings.ReplaceAll(name, "_", "-"))
		})
		switch {
		case e.value.kind == faultyNode:
		case !flagName.MatchString(name):
			d.addAt(e.at, what+" has an odd name", "a flag's name is lower-case letters, digits and dashes",
				"write name: value, such as event-ttl: 30m")
		case repeated:
			d.addAt(e.at, what+" appears twice", "a name is the same with and without --", "keep one of the two")
		case reserved >= 0:
			d.addAt(e.at, what+" cannot be set", reservations[reserved].cause, reservations[reserved].remedy)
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
