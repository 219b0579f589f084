package podnet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Remove takes away what this package makes. front is the address given to SyncAPI.
func Remove(front netip.Addr) error {
	err := netlink.RouteDel(&netlink.Route{Dst: ipNet(netip.PrefixFrom(front, 32)), Scope: netlink.SCOPE_LINK})
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("remove the route to %s: %w; try `ip route del %[1]s`", front, err)
	}
	return errors.Join(removeLink(linkName), removeTables(table.Name))
}

// RemoveBridge takes away what the bridge plugin has made.
func RemoveBridge() error { return removeLink("cni0") }

// Unplug deletes a pod's links, both ends at once. A namespace that is only unmounted keeps them for a while.
func Unplug(namespace string) error {
	pod, err := netns.GetFromPath(namespace)
	if err != nil {
		return err
	}
	defer func() { _ = pod.Close() }()
	inside, err := netlink.NewHandleAt(pod, unix.NETLINK_ROUTE)
	if err != nil {
		return nil //nolint:nilerr // an earlier run has unmounted it, and left a plain file
	}
	defer inside.Close()
	links, err := inside.LinkList()
	for _, link := range links {
		if link.Type() == "veth" {
			err = errors.Join(err, inside.LinkDel(link))
		}
	}
	if err != nil {
		return fmt.Errorf("remove the links of %s: %w; try `ip netns delete`", namespace, err)
	}
	return nil
}

// RemoveNodeRules takes away the rules of kube-proxy, the kubelet and the portmap plugin.
func RemoveNodeRules(ctx context.Context) error {
	return errors.Join(removeTables("kube-proxy", "cni_hostport"), removeKubeChains(ctx, "iptables"), removeKubeChains(ctx, "ip6tables"))
}

func removeLink(name string) error {
	link, err := netlink.LinkByName(name)
	if _, absent := errors.AsType[netlink.LinkNotFoundError](err); absent {
		return nil
	} else if err == nil {
		err = netlink.LinkDel(link)
	}
	if err != nil {
		return fmt.Errorf("remove link %s: %w; try `ip link del %[1]s`", name, err)
	}
	return nil
}

func removeTables(names ...string) error {
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	tables, err := conn.ListTables()
	if errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EINVAL) {
		return nil // a kernel without nftables has no tables
	}
	for _, t := range tables {
		if slices.Contains(names, t.Name) {
			conn.DelTable(t)
		}
	}
	if err = errors.Join(err, conn.Flush()); err != nil {
		return fmt.Errorf("remove nftables tables %q: %w; try `nft delete table`", names, err)
	}
	return nil
}

// removeKubeChains goes through iptables' own programs, since its tables are shared, and may not be in nftables.
func removeKubeChains(ctx context.Context, program string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	saved, err := exec.CommandContext(ctx, program+"-save").Output()
	if err != nil {
		return nil //nolint:nilerr // where iptables does not work, the kubelet has made no chain
	}
	script := withoutKubeChains(string(saved))
	if script == "" {
		return nil
	}
	restore := exec.CommandContext(ctx, program+"-restore", "--noflush", "--wait")
	restore.Stdin = strings.NewReader(script)
	if out, err := restore.CombinedOutput(); err != nil {
		return fmt.Errorf("remove the KUBE- chains of %s: %w: %s; delete them by hand", program, err, out)
	}
	return nil
}

// withoutKubeChains returns the input for iptables-restore that deletes Kubernetes' chains, and the jumps to them.
func withoutKubeChains(saved string) string {
	var script, header, jumps, flushes, deletes string
	for line := range strings.Lines(saved) {
		switch {
		case strings.HasPrefix(line, "*"):
			header, jumps, flushes, deletes = line, "", "", ""
		case strings.HasPrefix(line, ":KUBE-"):
			chain := strings.Fields(line)[0][1:]
			flushes += "-F " + chain + "\n"
			deletes += "-X " + chain + "\n"
		case strings.HasPrefix(line, "-A ") && !strings.HasPrefix(line, "-A KUBE-") && strings.Contains(line, " -j KUBE-"):
			jumps += "-D" + line[2:]
		case strings.HasPrefix(line, "COMMIT") && deletes != "":
			script += header + jumps + flushes + deletes + "COMMIT\n"
		}
	}
	return script
}
