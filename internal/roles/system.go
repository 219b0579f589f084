package roles

import (
	"strings"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	// UpdateConf holds Flatcar's update settings.
	UpdateConf = "/etc/flatcar/update.conf"

	unitDir = "/etc/systemd/system"
	// lastName sorts after the numbered files of a directory in which the last one wins.
	lastName = "zz-nodeagent"
)

// System is what a machine really runs, whatever its pool's os says. A missing file is empty.
type System struct {
	OSRelease, UpdateConf string
}

func (s System) release(key string) string {
	for line := range strings.Lines(s.OSRelease) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), key+"="); found {
			return strings.Trim(value, `"'`)
		}
	}
	return ""
}

// Fit makes a system fit for its role. The plan masks the units in masked, which must be stopped too.
func Fit(in Input, system System) (plan host.Plan, masked []string) {
	node := in.Machine.Role.Node()
	flatcar := system.release("ID") == "flatcar"
	coreOS := system.release("ID") == "fedora" && system.release("VARIANT_ID") == "coreos"
	// Left alone, every member of etcd would reboot for the same update.
	switch {
	case flatcar:
		plan.Files, masked = []host.File{public(UpdateConf, withoutReboots(system.UpdateConf))}, []string{"locksmithd.service"}
	case coreOS:
		plan.Files, masked = []host.File{public("/etc/zincati/config.d/"+lastName+".toml", "[updates]\nenabled = false\n")}, []string{"zincati.service"}
	}
	if node {
		plan.Files = append(plan.Files, kernelAtBoot()...)
	}
	// These systems start Docker unasked, and it has the kernel drop forwarded packets.
	if node && (flatcar || coreOS) {
		masked = append(masked, "docker.socket", "docker.service")
	}
	if node && flatcar {
		plan.Links = []host.Link{off("/etc/extensions/containerd-flatcar.raw"), off("/etc/extensions/docker-flatcar.raw")}
	}
	for _, unit := range masked {
		plan.Links = append(plan.Links, off(unitDir+"/"+unit))
	}
	// Only Flatcar has that directory on its PATH.
	if spare := spec.Flatcar.BinDir(); in.BinDir == spare && !flatcar {
		plan.Files = append(plan.Files, public("/etc/profile.d/nodeagent.sh", "PATH=$PATH:"+spare+"\n"))
	}
	return plan, masked
}

func off(path string) host.Link { return host.Link{Path: path, Target: "/dev/null"} }

// withoutReboots keeps the user's other settings, such as the channel.
func withoutReboots(updateConf string) string {
	var text strings.Builder
	for line := range strings.Lines(updateConf) {
		if !strings.HasPrefix(strings.TrimSpace(line), "REBOOT_STRATEGY=") {
			text.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return text.String() + "REBOOT_STRATEGY=off\n"
}
