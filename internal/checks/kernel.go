package checks

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// missingModules tries what it can, since a built-in feature is in no list of modules.
func missingModules(ctx context.Context) (missing []string) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	loadable := func(module string) bool {
		return exec.CommandContext(ctx, "modprobe", "--dry-run", module).Run() == nil
	}
	if !strings.Contains(read("/proc/filesystems"), "\toverlay\n") && !loadable("overlay") {
		missing = append(missing, "overlay")
	}
	if _, err := os.Stat("/proc/sys/net/bridge"); err != nil && !loadable("br_netfilter") {
		missing = append(missing, "br_netfilter")
	}
	if conn, err := nftables.New(); err == nil {
		if _, err := conn.ListTables(); errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EINVAL) {
			missing = append(missing, "nf_tables")
		}
	}
	links := make(chan []string)
	go func() { links <- missingLinkTypes() }()
	return append(missing, <-links...)
}

// missingLinkTypes makes its links in a namespace that ends with the calling goroutine's thread.
func missingLinkTypes() (missing []string) {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// Go never ends the main thread, and /proc/net follows it. While it is held here, another is used.
		defer runtime.UnlockOSThread()
		other := make(chan []string)
		go func() { other <- missingLinkTypes() }()
		return <-other
	}
	if unix.Unshare(unix.CLONE_NEWNET) != nil {
		return nil
	}
	named := func(name string) netlink.LinkAttrs {
		attrs := netlink.NewLinkAttrs()
		attrs.Name = name
		return attrs
	}
	for _, link := range []netlink.Link{
		&netlink.Bridge{LinkAttrs: named("a")},
		&netlink.Veth{LinkAttrs: named("b"), PeerName: "c"},
		&netlink.Vxlan{LinkAttrs: named("d"), VxlanId: 1},
	} {
		if errors.Is(netlink.LinkAdd(link), unix.EOPNOTSUPP) {
			missing = append(missing, link.Type())
		}
	}
	return missing
}
