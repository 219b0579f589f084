package checks

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/systemd"
)

// Ours tells the agent's own work from other tools', so that a join that was cut short can run again.
type Ours struct {
	BinDir string
	Units  []string
	Wrote  func(path string) bool
}

var (
	stockDocker = regexp.MustCompile(`(?m)^(ID="?flatcar|VARIANT_ID="?coreos)"?$`)
	// ufw's unit is active even when the firewall is off.
	ufwEnabled = regexp.MustCompile(`(?mi)^ENABLED="?yes`)
)

// Gather reads this machine's facts. What cannot be read counts as being in order.
func Gather(ctx context.Context, n Needs, units *systemd.Manager, ours Ours) Facts {
	active := func(unit string) bool {
		state, _ := units.State(ctx, unit)
		return state.Active
	}
	foreign := func(patterns ...string) (found []string) {
		for _, pattern := range patterns {
			matches, _ := filepath.Glob(pattern)
			found = append(found, slices.DeleteFunc(matches, ours.Wrote)...)
		}
		return found
	}
	_, noSystemd := os.Stat("/run/systemd/system")
	_, noNft := exec.LookPath("nft")
	var cgroups unix.Statfs_t
	f := Facts{
		NoSystemd:   noSystemd != nil,
		CgroupV1:    unix.Statfs("/sys/fs/cgroup", &cgroups) == nil && cgroups.Type != unix.CGROUP2_SUPER_MAGIC,
		NoNft:       noNft != nil,
		Listeners:   listeners(n.Ports, roles.ArtifactDir(ours.BinDir)),
		Firewalld:   active("firewalld.service"),
		UFW:         active("ufw.service") && ufwEnabled.MatchString(read("/etc/ufw/ufw.conf")),
		Docker:      active("docker.service") || active("snap.docker.dockerd.service"),
		StockDocker: stockDocker.MatchString(read("/etc/os-release")),
		CNIConfigs:  foreign(filepath.Dir(CNIConfig) + "/*"),
	}
	for _, row := range table("/proc/swaps") {
		f.Swap = append(f.Swap, row[0])
	}
	dirs := []string{ours.BinDir, "/var/lib/nodeagent"}
	if n.Etcd {
		dirs = append(dirs, roles.EtcdDataDir)
	}
	if n.Node {
		dirs = append(dirs, "/var/lib/containerd", "/var/lib/kubelet")
		f.MissingModules = missingModules(ctx)
	}
	f.Disks = disks(dirs)
	if !slices.Contains(ours.Units, "etcd.service") {
		f.EtcdLeftovers = foreign(roles.EtcdDataDir + "/member")
	}
	if !slices.Contains(ours.Units, "kubelet.service") {
		f.KubeletLeftovers = foreign("/etc/kubernetes/kubelet.conf", "/etc/kubernetes/manifests/*.yaml",
			"/var/lib/kubelet/pki/kubelet-client-current.pem", "/var/lib/kubelet/pods/*-*-*-*-*")
	}
	// kubeadm's package has this replace the command line of any kubelet.service.
	f.KubeletLeftovers = append(f.KubeletLeftovers, foreign(
		"/etc/systemd/system/kubelet.service.d/*kubeadm.conf", "/usr/lib/systemd/system/kubelet.service.d/*kubeadm.conf")...)
	return f
}

// disks returns each filesystem once. A directory that does not exist will be on its parent's.
func disks(dirs []string) (found []Disk) {
	seen := map[unix.Fsid]bool{}
	for _, dir := range dirs {
		var fs unix.Statfs_t
		for unix.Statfs(dir, &fs) != nil && dir != "/" {
			dir = filepath.Dir(dir)
		}
		if fs.Blocks > 0 && (fs.Fsid == unix.Fsid{} || !seen[fs.Fsid]) {
			found = append(found, Disk{Dir: dir, Free: fs.Bavail * uint64(fs.Bsize), NoInodes: fs.Files > 0 && fs.Ffree == 0})
		}
		seen[fs.Fsid] = true
	}
	return slices.Compact(found)
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// table returns the rows of a file in /proc, without its heading.
func table(path string) (rows [][]string) {
	_, body, _ := strings.Cut(read(path), "\n")
	for line := range strings.Lines(body) {
		if fields := strings.Fields(line); len(fields) > 0 {
			rows = append(rows, fields)
		}
	}
	return rows
}
