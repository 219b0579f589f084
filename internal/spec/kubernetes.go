package spec

import "net/netip"

// NodePodBits is the prefix length of each machine's share of the pod range.
const NodePodBits = 24

// Kubernetes holds the settings of Kubernetes and its container runtime.
type Kubernetes struct {
	Version       Version      `json:"version"`
	PodCIDR       netip.Prefix `json:"podCIDR"`
	ServiceCIDR   netip.Prefix `json:"serviceCIDR"`
	ClusterDNS    netip.Addr   `json:"clusterDNS"`
	ClusterDomain string       `json:"clusterDomain"`
	Network       Network      `json:"network"`
	CloudProvider string       `json:"cloudProvider,omitempty"`
	Kubeadm       *Kubeadm     `json:"kubeadm,omitempty"`
	Addons        []string     `json:"addons,omitempty"`

	Flags      ComponentFlags `json:"flags,omitzero"`
	Kubelet    Settings       `json:"kubelet,omitempty"`
	KubeProxy  Settings       `json:"kubeProxy,omitempty"`
	Containerd Containerd     `json:"containerd,omitzero"`
}

// Network says who runs the pod network.
type Network string

// The pod networks.
const (
	NetworkVXLAN Network = "vxlan"
	NetworkNone  Network = "none"
)

// Kubeadm names a cluster that kubeadm made, for workers to join.
type Kubeadm struct {
	Server     string `json:"server"`
	CACertHash string `json:"caCertHash"`
	TokenEnv   string `json:"tokenEnv"`
}

// ComponentFlags are laid over the flags that each component gets anyway.
type ComponentFlags struct {
	APIServer         Flags `json:"apiserver,omitempty"`
	ControllerManager Flags `json:"controllerManager,omitempty"`
	Scheduler         Flags `json:"scheduler,omitempty"`
	Kubelet           Flags `json:"kubelet,omitempty"`
	KubeProxy         Flags `json:"kubeProxy,omitempty"`
}

// Flags maps a flag's name, without dashes in front, to its value as typed.
type Flags map[string]string

// Containerd holds the container runtime's settings.
type Containerd struct {
	// RestrictOOMScoreAdj is for machines that may not lower a process's OOM score.
	RestrictOOMScoreAdj *bool `json:"restrictOOMScoreAdj,omitempty"`
}

// Settings is part of an upstream configuration file, whose shape changes
// with the Kubernetes version. Nested mappings are map[string]any.
type Settings map[string]any

// Over returns base with s laid over it. Mappings merge; anything else replaces.
func (s Settings) Over(base Settings) Settings {
	merged := make(Settings, len(base)+len(s))
	for key, value := range base {
		merged[key] = value
	}
	for key, value := range s {
		upper, upperIsMap := value.(map[string]any)
		lower, lowerIsMap := merged[key].(map[string]any)
		if upperIsMap && lowerIsMap {
			value = map[string]any(Settings(upper).Over(lower))
		}
		merged[key] = value
	}
	return merged
}

// APIServiceIP is the address of the Service named kubernetes.
func (k *Kubernetes) APIServiceIP() netip.Addr { return k.ServiceCIDR.Addr().Next() }
