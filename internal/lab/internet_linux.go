package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ignitegen/ignitegen/internal/wait"
)

const (
	uplinkName  = "uplink0"
	uplinkRange = "10.250.1.0/24"
	// slirp4netns heeds no peer's segment size, so its packets must fit a pod's link as they are.
	uplinkMTU = "1400"
)

// nameServer is where slirp4netns relays to the host's resolver.
var nameServer = netip.MustParsePrefix("10.250.1.3/32")

// ConnectInternet gives the hub a way out. slirp4netns makes the connections as
// an ordinary process, so the host forwards nothing and its firewall is no matter.
func (l *Lab) ConnectInternet(ctx context.Context) error {
	uplink := l.Daemon("uplink")
	if !uplink.Running() {
		if err := l.InHub(routeOut); err != nil {
			return fmt.Errorf("set up the lab's way out: %w", err)
		}
	}
	if err := uplink.Start("slirp4netns", "--configure", "--disable-host-loopback", "--mtu="+uplinkMTU,
		"--cidr="+uplinkRange, "--netns-type=path", l.hubPath(), uplinkName); err != nil {
		return err
	}
	return wait.For(ctx, "the lab's way out", 10*time.Second, func(context.Context) error {
		if !uplink.Running() {
			return wait.Stop(errors.New("slirp4netns ended; mend this, or set local.internet to false: " + uplink.Log()))
		}
		return l.InHub(func() error {
			_, err := netlink.RouteGet(netip.MustParseAddr("192.0.2.1").AsSlice()) // any address outside
			return err
		})
	})
}

func routeOut() error {
	if err := netlink.RouteDel(answeredByHub(nameServer)); err != nil && !errors.Is(err, unix.ESRCH) {
		return err
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644); err != nil {
		return err
	}
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "lab"})
	conn.FlushTable(table)
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "out", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	})
	name := make([]byte, unix.IFNAMSIZ)
	copy(name, uplinkName)
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Meta{Key: expr.MetaKeyOIFNAME, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: name},
		&expr.Masq{},
	}})
	return conn.Flush()
}
