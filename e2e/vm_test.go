//go:build e2e && soak

package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ignitegen/ignitegen/internal/lab"
	"github.com/ignitegen/ignitegen/internal/wait"
)

const (
	vmName = "vm"
	vmTap  = "vm0"
	// An emulated processor is ten times slower than the host's, or more.
	vmPatience = 15 * time.Minute
)

// vmAddress is the one in testdata/vm-network.yaml.
var vmAddress = netip.MustParseAddr("10.250.0.200")

// vm is an emulated machine with a kernel of its own. Its only link is to a rack's hub.
type vm struct {
	rack *cluster
	dir  string
	qemu lab.Daemon
}

// bootVM returns once cloud-init is done. The machine sees a copy of each
// of the host's shared directories, at the same path.
func (c *cluster) bootVM(t *testing.T, userData string, shared ...string) *vm {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Fatal("the virtual machine runs this host's build and mirror, so the host must be amd64")
	}
	// As a daemon of the lab, QEMU ends with the rack, on an interrupt too.
	v := &vm{rack: c, dir: t.TempDir(), qemu: c.lab.Daemon("qemu")}
	image := vmImage(t)
	c.serveHubDNS(t)
	check(t, c.lab.InHub(addTap))
	words := slices.Concat(c.wrapper, []string{
		"qemu-system-x86_64", "-nodefaults", "-display", "none", "-accel", "tcg", "-smp", "2", "-m", "4G",
		"-kernel", image + "/kernel", "-initrd", image + "/initrd", "-append", "root=LABEL=root console=ttyS0",
		"-serial", "stdio", "-device", "virtio-rng-pci",
		"-nic", "tap,model=virtio-net-pci,script=no,downscript=no,ifname=" + vmTap,
		"-drive", "if=virtio,readonly=on,driver=vvfat,label=cidata,dir=" + v.seed(t, userData),
	})
	disks := []string{image + "/root.img", image + "/swap.img"}
	for i, dir := range shared {
		disks = append(disks, filepath.Join(v.dir, fmt.Sprintf("shared%d.img", i)))
		execute("", "mke2fs", "-q", "-t", "ext4", "-L", fmt.Sprint("shared", i), "-d", dir, disks[len(disks)-1], "8G").ok(t)
	}
	for _, disk := range disks {
		words = append(words, "-drive", "if=virtio,format=raw,snapshot=on,file="+disk)
	}
	check(t, v.qemu.Start(words...))
	t.Cleanup(func() {
		if t.Failed() {
			v.explain(t)
		}
		check(t, v.qemu.Stop(context.Background()))
	})

	v.awaitCloudInit(t)
	for i, dir := range shared {
		v.run(fmt.Sprintf("mount --mkdir -o ro LABEL=shared%d %s", i, quote(dir))).ok(t)
	}
	return v
}

// vmImage returns the directory that testdata/vm-disk.sh fills, once for each version of it.
func vmImage(t *testing.T) string {
	const script = "testdata/vm-disk.sh"
	path := filepath.Join(lab.CacheDir, "vm", fmt.Sprintf("%.6x", sha256.Sum256([]byte(readFile(t, script)))))
	check(t, lab.BuildOnce(t.Context(), path, func() { t.Log("building the virtual machine's disk in " + path) },
		func(dir string, sources []string) [][]string {
			return [][]string{append([]string{"/bin/sh", script, dir}, sources...)}
		}))
	return path
}

func addTap() error {
	bridge, err := netlink.LinkByName(lab.BridgeName)
	if err != nil {
		return err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex = vmTap, bridge.Attrs().Index
	tap := &netlink.Tuntap{LinkAttrs: attrs, Mode: netlink.TUNTAP_MODE_TAP}
	if err := netlink.LinkAdd(tap); err != nil {
		return err
	}
	return netlink.LinkSetUp(tap)
}

// seed writes a NoCloud seed. The login key goes into meta-data, so that the user_data stays as it was given.
func (v *vm) seed(t *testing.T, userData string) string {
	key, dir := filepath.Join(v.dir, "key"), filepath.Join(v.dir, "seed")
	execute("", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", key).ok(t)
	check(t, os.Mkdir(dir, 0o700))
	for name, text := range map[string]string{
		"user-data":      userData,
		"meta-data":      fmt.Sprintf("instance-id: %[1]s\nlocal-hostname: %[1]s\npublic-keys: [%[2]q]\n", vmName, readFile(t, key+".pub")),
		"network-config": readFile(t, "testdata/vm-network.yaml"),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// run runs a script as root, by way of the image's own user.
func (v *vm) run(script string) result { return v.feed("", script) }

// feed does without execute, whose limit is too short for `ignitegen up` under emulation.
func (v *vm) feed(stdin, script string) result {
	ctx, cancel := context.WithTimeout(context.Background(), vmPatience+time.Minute)
	defer cancel()
	words := slices.Concat(v.rack.wrapper, []string{
		"ssh", "-F", "none", "-i", filepath.Join(v.dir, "key"), "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes",
		"-o", "UserKnownHostsFile=" + filepath.Join(v.dir, "known_hosts"), "-o", "StrictHostKeyChecking=accept-new",
		"-o", "LogLevel=ERROR", "-o", "ConnectTimeout=120", "-o", "ServerAliveInterval=30",
		"debian@" + vmAddress.String(), "sudo bash -c " + quote("set -euo pipefail; cd; "+script),
	})
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(&stderr, errors.Join(err, ctx.Err()))
	}
	return result{vmName + ": " + script, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// eventually is patient enough for emulation, and gives up when QEMU does.
func (v *vm) eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	check(t, wait.For(t.Context(), what, vmPatience, func(context.Context) error {
		if !v.qemu.Running() {
			return wait.Stop(errors.New("QEMU ended during the wait for " + what))
		}
		return try()
	}))
}

func (v *vm) awaitCloudInit(t *testing.T) {
	t.Helper()
	v.eventually(t, "cloud-init to finish", func() error { return v.run("test -e /run/cloud-init/result.json").err() })
	outcome := decode[struct {
		V1 struct {
			Datasource string
			Errors     []string
		}
	}](t, v.run("cat /run/cloud-init/result.json").ok(t)).V1
	if !strings.HasPrefix(outcome.Datasource, "DataSourceNoCloud [seed=/dev/") || len(outcome.Errors) > 0 {
		t.Fatalf("cloud-init ended with %+v", outcome)
	}
}

func (v *vm) reboot(t *testing.T) {
	t.Helper()
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	old := v.run(bootID).ok(t)
	// The command may go down with the machine.
	v.run("systemctl --no-block reboot")
	v.eventually(t, "a new boot", func() error { return v.run(fmt.Sprintf(`test "$(%s)" != %s`, bootID, old)).err() })
	v.awaitCloudInit(t)
}

// checkRealMachine checks all that a container machine hides.
func (v *vm) checkRealMachine(t *testing.T) {
	t.Helper()
	for script, want := range map[string]string{
		"systemd-detect-virt":                 "qemu",
		"stat -f -c %T /sys/fs/cgroup":        "cgroup2fs",
		"swapon --noheadings --show=TYPE":     "partition",
		"grep '^nameserver' /etc/resolv.conf": "nameserver 127.0.0.53",
	} {
		check(t, v.run(script).says(want))
	}
}

func (v *vm) explain(t *testing.T) {
	console := v.qemu.Log()
	t.Logf("the console ends with:\n%s", console[max(0, len(console)-2000):])
	r := v.run("systemctl --failed; journalctl --boot --no-pager --no-hostname --lines=40 --unit='nodeagent*' --unit=kubelet")
	t.Logf("%s:\n%s%s", vmName, r.stdout, r.stderr)
}
