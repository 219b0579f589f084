// Package podnet keeps a machine's links, routes and rules: VXLAN between the
// machines' pod ranges, and a worker's one address for the API.
//
// All of it lives in the kernel, and works on without the agent. Every call
// changes only what differs.
package podnet

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// vxlanOverhead is what the tunnel's headers take of each frame.
const vxlanOverhead = 50

// underlay returns the link that carries the machine's private address.
func underlay(address netip.Addr) (netlink.Link, error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	for _, candidate := range all {
		if candidate.IP.Equal(address.AsSlice()) {
			return netlink.LinkByIndex(candidate.LinkIndex)
		}
	}
	return nil, fmt.Errorf("no link has the private address %s: check the machine's network configuration", address)
}

// PodMTU returns the largest packet that pods can send over the link with that address.
func PodMTU(address netip.Addr) (int, error) {
	link, err := underlay(address)
	if err != nil {
		return 0, err
	}
	return link.Attrs().MTU - vxlanOverhead, nil
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}
