package checks

import (
	"net/netip"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// Needs is what a role asks of a machine.
type Needs struct {
	Etcd, Node, KubeProxy, VXLAN bool
	NoSwap, CgroupV2             bool
	// Kubeadm says that the kubelet's settings are that cluster's, and not a spec's.
	Kubeadm bool
	Address netip.Addr
	Ports   []Port
}

// Port is one that a program will listen on.
type Port struct {
	Protocol string
	Number   uint16
	For      string
}

// NeedsOf returns the needs of that machine.
func NeedsOf(in roles.Input) Needs {
	k, role := in.Spec.Kubernetes, in.Machine.Role
	n := Needs{Etcd: role.ControlPlane() && in.RunsEtcd(), Node: role.Node(), Address: in.Machine.Address}
	// A port that the user has moved is the user's to keep free.
	listen := func(number uint16, program string, moved bool) {
		if !moved {
			n.Ports = append(n.Ports, Port{"tcp", number, program})
		}
	}
	if role.ControlPlane() {
		listen(api.ControlPort, "nodeagent", false)
	}
	if n.Etcd {
		listen(api.EtcdClientPort, "etcd", false)
		listen(api.EtcdPeerPort, "etcd", false)
	}
	if !n.Node {
		return n
	}
	if role == spec.RoleMaster {
		listen(api.APIServerPort, "kube-apiserver", false)
		listen(10257, "kube-controller-manager", k.Flags.ControllerManager["secure-port"] != "")
		listen(10259, "kube-scheduler", k.Flags.Scheduler["secure-port"] != "")
	}
	listen(10248, "kubelet", k.Kubelet["healthzPort"] != nil && k.Kubelet["healthzPort"] != int64(10248))
	listen(10250, "kubelet", k.Kubelet["port"] != nil)
	n.Kubeadm = k.Kubeadm != nil
	if n.KubeProxy = !n.Kubeadm; n.KubeProxy {
		listen(10249, "kube-proxy", k.KubeProxy["metricsBindAddress"] != nil)
		listen(10256, "kube-proxy", false)
	}
	if n.VXLAN = k.Network == spec.NetworkVXLAN; n.VXLAN {
		n.Ports = append(n.Ports, Port{"udp", vxlanPort, "the pod network"})
	}
	n.NoSwap = k.Kubelet["failSwapOn"] != false && k.Flags.Kubelet["fail-swap-on"] != "false"
	// The kubelet's default changed in 1.35.
	n.CgroupV2 = k.Version.Compare("1.35") >= 0
	if fail, set := k.Kubelet["failCgroupV1"].(bool); set {
		n.CgroupV2 = fail
	}
	return n
}
