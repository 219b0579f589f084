package podnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ignitegen/ignitegen/internal/api"
)

const (
	linkName  = "pods0"
	vxlanID   = 1
	vxlanPort = 8472
)

// A machine's end of the tunnel has the first address of its pod range, and a
// MAC made from that range, so peers need to be told nothing more.
func tunnelMAC(peer api.Peer) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x6e}, peer.PodCIDR.Addr().AsSlice()...)
}

// SyncVXLAN connects self to the peers, and to nobody else. The list must be complete.
func SyncVXLAN(self api.Peer, peers []api.Peer) error {
	link, err := keepLink(self)
	if err != nil {
		return fmt.Errorf("set up link %s: %w", linkName, err)
	}
	index := link.Attrs().Index
	var forwards, neighbours []netlink.Neigh
	var routes []netlink.Route
	for _, peer := range peers {
		if peer.Name == self.Name {
			continue
		}
		mac, gateway := tunnelMAC(peer), peer.PodCIDR.Addr().AsSlice()
		forwards = append(forwards, netlink.Neigh{
			LinkIndex: index, Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF, State: netlink.NUD_PERMANENT,
			HardwareAddr: mac, IP: peer.Address.AsSlice(),
		})
		neighbours = append(neighbours, netlink.Neigh{
			LinkIndex: index, Family: unix.AF_INET, State: netlink.NUD_PERMANENT, HardwareAddr: mac, IP: gateway,
		})
		routes = append(routes, netlink.Route{LinkIndex: index, Dst: ipNet(peer.PodCIDR), Gw: gateway, Flags: int(netlink.FLAG_ONLINK)})
	}

	neighbourKey := func(n *netlink.Neigh) string { return n.IP.String() + n.HardwareAddr.String() }
	for family, want := range map[int][]netlink.Neigh{unix.AF_BRIDGE: forwards, unix.AF_INET: neighbours} {
		have, err := netlink.NeighList(index, family)
		if err == nil {
			err = converge(have, want, neighbourKey, netlink.NeighSet, netlink.NeighDel)
		}
		if err != nil {
			return fmt.Errorf("set the neighbours of %s: %w", linkName, err)
		}
	}
	have, err := netlink.RouteList(link, netlink.FAMILY_V4)
	if err == nil {
		err = converge(have, routes, func(r *netlink.Route) string { return r.Dst.String() + r.Gw.String() }, netlink.RouteReplace, netlink.RouteDel)
	}
	if err != nil {
		return fmt.Errorf("set the routes of %s: %w", linkName, err)
	}
	return nil
}

func converge[T any](have, want []T, key func(*T) string, add, remove func(*T) error) error {
	missing := make(map[string]*T, len(want))
	for i := range want {
		missing[key(&want[i])] = &want[i]
	}
	var failures []error
	for i := range have {
		if name := key(&have[i]); missing[name] != nil {
			delete(missing, name)
		} else {
			failures = append(failures, remove(&have[i]))
		}
	}
	for _, entry := range missing {
		failures = append(failures, add(entry))
	}
	return errors.Join(failures...)
}

func keepLink(self api.Peer) (netlink.Link, error) {
	parent, err := underlay(self.Address)
	if err != nil {
		return nil, err
	}
	want := &netlink.Vxlan{
		LinkAttrs: netlink.NewLinkAttrs(),
		VxlanId:   vxlanID, Port: vxlanPort, VtepDevIndex: parent.Attrs().Index, SrcAddr: self.Address.AsSlice(),
	}
	// systemd replaces a MAC that the kernel chose, so it is given at creation.
	want.Name, want.HardwareAddr, want.MTU = linkName, tunnelMAC(self), parent.Attrs().MTU-vxlanOverhead

	link, err := netlink.LinkByName(linkName)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); err != nil && !absent {
		return nil, err
	}
	if link != nil && !sameTunnel(link, want) {
		if err := netlink.LinkDel(link); err != nil {
			return nil, err
		}
		link = nil
	}
	if link == nil {
		if err := netlink.LinkAdd(want); err != nil {
			return nil, fmt.Errorf("%w; the kernel needs its vxlan module, and UDP port %d must be free", err, vxlanPort)
		}
		link = want
	}
	own := &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(self.PodCIDR.Addr(), 32))}
	if err := netlink.AddrAdd(link, own); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	if err := keepOffloadOff(); err != nil {
		return nil, fmt.Errorf("turn off %s: %w; the kernel must allow ethtool's calls", checksumOffload, err)
	}
	return link, netlink.LinkSetUp(link)
}

func sameTunnel(link netlink.Link, want *netlink.Vxlan) bool {
	have, ok := link.(*netlink.Vxlan)
	return ok && have.VtepDevIndex == want.VtepDevIndex && have.SrcAddr.Equal(want.SrcAddr) &&
		have.MTU == want.MTU && have.HardwareAddr.String() == want.HardwareAddr.String()
}
