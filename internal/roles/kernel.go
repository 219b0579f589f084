package roles

import (
	"fmt"
	"strings"

	"github.com/ignitegen/ignitegen/internal/host"
)

var nodeSysctls = []host.Sysctl{
	{Name: "net/ipv4/ip_forward", Value: "1"},
	// A reply from a pod on the same bridge must pass the Service's rules too.
	{Name: "net/bridge/bridge-nf-call-iptables", Value: "1", Module: "br_netfilter"},
}

// kernelAtBoot has systemd repeat Base's kernel settings early in each boot, with no help from the agent.
func kernelAtBoot() []host.File {
	var modules, sysctls strings.Builder
	for _, sysctl := range nodeSysctls {
		fmt.Fprintf(&sysctls, "%s = %s\n", sysctl.Name, sysctl.Value)
		if sysctl.Module != "" {
			fmt.Fprintln(&modules, sysctl.Module)
		}
	}
	return []host.File{
		public("/etc/modules-load.d/nodeagent.conf", modules.String()),
		public("/etc/sysctl.d/"+lastName+".conf", sysctls.String()),
	}
}
