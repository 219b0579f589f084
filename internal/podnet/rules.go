package podnet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Offsets in an IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

var table = &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nodeagent"}

// rule's comment says all that it does, so comments can be compared in place of rules.
type rule struct {
	comment string
	exprs   []expr.Any
}

// SyncMasquerade gives pods the machine's address when they leave the pod range.
func SyncMasquerade(pods netip.Prefix) error {
	return syncChain(&nftables.Chain{
		Table: table, Name: "masquerade-pods", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	}, []rule{{
		comment: "leaving " + pods.String(),
		exprs: slices.Concat(
			matchAddress(sourceOffset, expr.CmpOpEq, pods), matchAddress(destinationOffset, expr.CmpOpNeq, pods),
			[]expr.Any{&expr.Masq{FullyRandom: true}}),
	}})
}

// SyncAPI spreads this machine's new connections to front evenly over the masters.
func SyncAPI(front, self netip.Addr, masters []netip.Addr) error {
	only := netip.PrefixFrom(front, 32)
	var rules []rule
	for i, master := range masters {
		// Each rule takes its share of what the ones before it left.
		left := len(masters) - i
		rules = append(rules, rule{
			comment: fmt.Sprintf("1 in %d from %s to %s", left, front, master),
			exprs: append(matchAddress(destinationOffset, expr.CmpOpEq, only),
				&expr.Numgen{Register: 1, Type: unix.NFT_NG_RANDOM, Modulus: uint32(left)},
				&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, 0)},
				&expr.Immediate{Register: 1, Data: master.AsSlice()},
				&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1},
			),
		})
	}
	if err := syncChain(&nftables.Chain{
		Table: table, Name: "api", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
	}, rules); err != nil {
		return err
	}
	// The source address is chosen before the rule applies, and must be the private one.
	link, err := underlay(self)
	if err != nil {
		return err
	}
	err = netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(only), Src: self.AsSlice(), Scope: netlink.SCOPE_LINK})
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add the route to %s: %w", front, err)
	}
	return nil
}

// syncChain replaces a chain's rules in one transaction, if they differ.
func syncChain(chain *nftables.Chain, want []rule) error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	comment := func(r rule) []byte { return userdata.AppendString(nil, userdata.TypeComment, r.comment) }
	have, err := conn.GetRules(table, chain)
	if err == nil && slices.EqualFunc(have, want, func(h *nftables.Rule, w rule) bool { return bytes.Equal(h.UserData, comment(w)) }) {
		return nil
	}
	conn.AddTable(table)
	conn.AddChain(chain)
	conn.FlushChain(chain)
	for _, r := range want {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: r.exprs, UserData: comment(r)})
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write nftables chain %s: %w; the kernel needs nftables with NAT", chain.Name, err)
	}
	return nil
}

func matchAddress(offset uint32, op expr.CmpOp, prefix netip.Prefix) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: ipNet(prefix).Mask, Xor: make([]byte, 4)},
		&expr.Cmp{Op: op, Register: 1, Data: prefix.Addr().AsSlice()},
	}
}
