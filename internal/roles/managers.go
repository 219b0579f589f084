package roles

import (
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// podLinks are the tunnel, the bridge, and the bridge plugin's end of each pod's link.
var podLinks = []string{"pods0", "cni0", "veth????????"}

// NetworkManager is a program that would take over the pod network's links, or drop its routes.
type NetworkManager struct {
	// Unit is to be reloaded for the plan: a restart could cut the machine off.
	Unit string
	Plan host.Plan
}

// NetworkManagers returns what each must be told, on a machine that has it.
func NetworkManagers(in Input) []NetworkManager {
	if !in.Machine.Role.Node() {
		return nil
	}
	// A worker's route to the API lies on the machine's own link, whoever runs the pod network.
	networkd := NetworkManager{"systemd-networkd.service", host.Plan{Files: []host.File{
		public("/etc/systemd/networkd.conf.d/"+lastName+".conf", "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n"),
	}}}
	if in.Spec.Kubernetes.Network != spec.NetworkVXLAN {
		return []NetworkManager{networkd}
	}
	// networkd takes the first file that matches a link.
	networkd.Plan.Files = append(networkd.Plan.Files, public("/etc/systemd/network/00-nodeagent.network", render("unmanaged.network", podLinks)))
	return []NetworkManager{networkd, {"NetworkManager.service", host.Plan{Files: []host.File{
		public("/etc/NetworkManager/conf.d/"+lastName+".conf", render("unmanaged.conf", podLinks)),
	}}}}
}
