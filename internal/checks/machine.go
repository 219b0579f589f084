package checks

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/roles"
)

const (
	vxlanPort = 8472

	// RoomToJoin holds the downloads, packed and unpacked, or etcd's log and the first images.
	RoomToJoin = 1 << 30
	// RoomToRun is what etcd takes for its next two log files.
	RoomToRun = 128 << 20
)

// CNIConfig is the path of ours. containerd uses only the first file of that directory.
var CNIConfig = roles.CNI(netip.Prefix{}, 0).Files[0].Path

// Facts is how a machine is. What the agent itself has made is left out.
type Facts struct {
	NoSystemd, CgroupV1, NoNft bool
	Swap                       []string
	MissingModules             []string
	Listeners                  []Listener
	Firewalld, UFW, Docker     bool
	// StockDocker is a system whose own Docker the agent masks.
	StockDocker                     bool
	KubeletLeftovers, EtcdLeftovers []string
	// CNIConfigs are the files beside CNIConfig.
	CNIConfigs []string
	Disks      []Disk
}

// Listener is a socket that holds a port.
type Listener struct {
	Protocol string
	Address  netip.AddrPort
	// Owner is empty for a socket of the kernel's.
	Owner string
}

// Disk is the filesystem that holds a directory.
type Disk struct {
	Dir      string
	Free     uint64
	NoInodes bool
}

// Machine returns all that stands between a machine and its role. room is the free bytes that each disk must have.
func Machine(n Needs, f Facts, room uint64) (p Problems) {
	if f.NoSystemd {
		p.add("systemd does not run this machine", "every program is run as a systemd unit", "use a system that boots with systemd")
	}
	if n.Node {
		p.node(n, f)
	}
	for _, port := range n.Ports {
		if i := slices.IndexFunc(f.Listeners, func(l Listener) bool { return l.blocks(port, n.Address) }); i >= 0 {
			p.add(fmt.Sprintf("%s port %d is taken by %s", strings.ToUpper(port.Protocol), port.Number, cmp.Or(f.Listeners[i].Owner, "the kernel, for a tunnel or the like")),
				port.For+" must listen there", "stop what holds it, or move that to another port")
		}
	}
	const blocks = "it drops the cluster's traffic, and its reloads can remove the cluster's rules"
	if f.Firewalld {
		p.add("firewalld is active", blocks, "run `systemctl disable --now firewalld`, and filter in front of the machine")
	}
	if f.UFW {
		p.add("ufw is active", blocks, "run `ufw disable`, and filter in front of the machine")
	}
	if n.Etcd && len(f.EtcdLeftovers) > 0 {
		p.add("another etcd has left "+strings.Join(f.EtcdLeftovers, ", "), "etcd would start as a member of that other cluster", "stop that etcd, and move its files away")
	}
	for _, disk := range f.Disks {
		switch {
		case disk.Free < room:
			p.add("the disk of "+disk.Dir+" is too full", fmt.Sprintf("it has %d MiB free, and needs %d", disk.Free>>20, room>>20), "free some space, or make the disk larger")
		case disk.NoInodes:
			p.add("the disk of "+disk.Dir+" is too full", "it has no inodes left", "delete files there: `du --inodes -x` finds them")
		}
	}
	return p
}

func (p *Problems) node(n Needs, f Facts) {
	settings := "kubernetes.kubelet in the spec"
	if n.Kubeadm {
		settings = "the cluster's kubelet-config ConfigMap"
	}
	if n.NoSwap && len(f.Swap) > 0 {
		p.add("swap is on: "+strings.Join(f.Swap, ", "), "the kubelet will not start with it",
			"run `swapoff -a` and take it out of /etc/fstab, or set `failSwapOn: false` in "+settings)
	}
	if n.CgroupV2 && f.CgroupV1 {
		p.add("this machine uses cgroup v1", "the kubelet will not start with it",
			"boot with systemd.unified_cgroup_hierarchy=1, or set `failCgroupV1: false` in "+settings)
	}
	if n.KubeProxy && f.NoNft {
		p.add("`nft` is missing", "kube-proxy writes its rules with it", "install the package nftables")
	}
	wanted := map[string]bool{"overlay": true, "br_netfilter": true, "veth": true, "nf_tables": n.KubeProxy, "bridge": n.VXLAN, "vxlan": n.VXLAN}
	if missing := slices.DeleteFunc(slices.Clone(f.MissingModules), func(module string) bool { return !wanted[module] }); len(missing) > 0 {
		p.add("the kernel lacks "+strings.Join(missing, ", "), "pods and their network need that",
			"install kmod and this kernel's modules; if the kernel was upgraded, reboot")
	}
	if f.Docker && !f.StockDocker {
		p.add("Docker is running", "it has the kernel drop forwarded packets, and its containerd would be replaced",
			"run `systemctl disable --now docker.socket docker`, then `iptables -P FORWARD ACCEPT`")
	}
	if len(f.KubeletLeftovers) > 0 {
		p.add("another kubelet has left "+strings.Join(f.KubeletLeftovers, ", "), "ours would take over its identity, settings or pods",
			"undo that installation (`kubeadm reset`, and remove its packages), or move those files away")
	}
	for _, name := range f.CNIConfigs {
		if n.VXLAN && name < CNIConfig && slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			p.add(name+" configures another pod network", "containerd would use it, since it sorts before "+path.Base(CNIConfig),
				"move it away, or set `kubernetes.network: none` to use that network")
		}
	}
}

func (l Listener) blocks(port Port, own netip.Addr) bool {
	at := l.Address.Addr()
	return l.Protocol == port.Protocol && l.Address.Port() == port.Number && (at.IsUnspecified() || at.IsLoopback() || at == own)
}
