package roles

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

// Paths that several programs, or the agent too, read.
const (
	KubernetesCAPath = "/etc/kubernetes/pki/ca.crt"
	EtcdCAPath       = "/etc/etcd/pki/ca.crt"

	ResolvConf = "/etc/resolv.conf"
	// ResolvedUpstream lists the servers behind systemd-resolved's stub.
	ResolvedUpstream = "/run/systemd/resolve/resolv.conf"
	podResolvConf    = "/etc/kubernetes/resolv.conf"
)

// AgentUnit keeps the agent running.
const AgentUnit = "nodeagent.service"

// Agent installs the resident agent.
func Agent(executable string) host.Plan {
	return host.Plan{
		// The bootstrap unit retires once the unit's file exists, so it is enabled before that.
		Links: []host.Link{{Path: host.WantsDir + "/" + AgentUnit, Target: api.AgentUnitPath}},
		Unit:  host.Unit{Name: AgentUnit, Text: units.Text(AgentUnit, executable, "run")},
	}
}

// Base is what a machine's programs share: CAs, kernel settings and the agent's own certificates.
func Base(in Input) host.Plan {
	var plan host.Plan
	if in.Machine.Role.ControlPlane() {
		plan.Files = append(plan.Files, public(EtcdCAPath, in.Bundle.Trust(pki.Etcd)))
		plan.Certificates = in.certificates(pki.AgentEtcd, pki.ControlService)
	}
	if in.Machine.Role == spec.RoleMaster {
		plan.Certificates = append(plan.Certificates, in.certificates(pki.MasterAdmin)...)
	}
	if in.Machine.Role.Node() {
		plan.Files = append(plan.Files, public(KubernetesCAPath, in.KubernetesCA))
		plan.Sysctls = nodeSysctls
	}
	return plan
}

// Resolver is what a machine's two resolv.conf files hold. A missing one is empty.
type Resolver struct {
	System, ResolvedUpstream string
}

// NameServers makes the machine ask dns.servers.
func NameServers(in Input, resolver Resolver) host.Plan {
	servers := in.Spec.DNS.Servers
	if len(servers) == 0 {
		return host.Plan{}
	}
	if resolver.ResolvedUpstream == "" {
		return host.Plan{Files: []host.File{public(ResolvConf, render("resolv.conf", servers))}}
	}
	return host.Plan{
		Files: []host.File{public("/etc/systemd/resolved.conf.d/nodeagent.conf", render("resolved.conf", servers))},
		Unit:  host.Unit{Name: "systemd-resolved.service"},
	}
}

// podResolver returns the resolv.conf for pods. In a pod, a loopback server
// is the pod itself, and CoreDNS would ask itself for ever.
func podResolver(in Input, resolver Resolver) (string, error) {
	switch {
	case len(in.Spec.DNS.Servers) > 0:
		return podResolvConf, nil
	case usableInPods(resolver.System):
		return ResolvConf, nil
	case usableInPods(resolver.ResolvedUpstream):
		return ResolvedUpstream, nil
	}
	return "", errors.New(ResolvConf + " names a loopback DNS server or none, so pods cannot use it, and systemd-resolved knows no other: set dns.servers in the spec")
}

func usableInPods(resolvConf string) bool {
	found := false
	for line := range strings.Lines(resolvConf) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == "nameserver" {
			if server, err := netip.ParseAddr(fields[1]); err != nil || server.IsLoopback() {
				return false
			}
			found = true
		}
	}
	return found
}
