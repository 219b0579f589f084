package roles

import (
	"net/netip"
	"path"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

const containerdSocket = "unix:///run/containerd/containerd.sock"

// Containerd is the container runtime: containerd, runc and the CNI plugins.
func Containerd(in Input) host.Plan {
	const unit, config, pluginDir = "containerd.service", "/etc/containerd/config.toml", "/opt/cni/bin"
	k := in.Spec.Kubernetes
	containerd, dir := in.download(spec.ProgramContainerd, "containerd", true)
	runc, runcDir := in.download(spec.ProgramRunc, "runc", false)
	cni, cniDir := in.download(spec.ProgramCNI, "cni", true)
	links := []host.Link{{Path: in.Ctr(), Target: path.Join(dir, "bin/ctr")}}
	// Another pod network brings plugins of its own, and must find their names free.
	if k.Network == spec.NetworkVXLAN {
		for _, plugin := range []string{"bridge", "host-local", "loopback", "portmap"} {
			links = append(links, host.Link{Path: path.Join(pluginDir, plugin), Target: path.Join(cniDir, plugin)})
		}
	}
	restrict := k.Containerd.RestrictOOMScoreAdj
	return host.Plan{
		Artifacts: []artifact.Item{containerd, runc, cni},
		Links:     links,
		Files: []host.File{
			public(config, render("containerd.toml", struct {
				Pause, Runc         string
				PluginDirs          []string
				RestrictOOMScoreAdj bool
			}{in.Lock.Images[spec.ProgramPause].Reference(), path.Join(runcDir, "runc"), []string{pluginDir, cniDir}, restrict != nil && *restrict})),
			public("/etc/containerd/environment", "PATH="+path.Join(dir, "bin")+":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"),
		},
		Unit: host.Unit{Name: unit, Text: units.Text(unit, path.Join(dir, "bin/containerd"), "--config="+config), Health: containerdSocket},
	}
}

// Ctr is the path of containerd's own client.
func (in Input) Ctr() string { return path.Join(in.BinDir, "ctr") }

// ImageArchive is a container image that comes from a mirror, not from a registry.
type ImageArchive struct {
	Name, Path string
	Item       artifact.Item
}

// ImageArchives returns the images that containerd must be given, since it cannot pull them.
func ImageArchives(in Input) []ImageArchive {
	const file = "image.tar"
	var all []ImageArchive
	for _, program := range []spec.Program{spec.ProgramPause, spec.ProgramCoreDNS} {
		image := in.Lock.Images[program]
		if archive, found := image.Archives[in.Pool.Arch]; found {
			all = append(all, ImageArchive{
				Name: image.Name,
				Path: path.Join(artifact.InstallDir(ArtifactDir(in.BinDir), archive), file),
				Item: artifact.Item{Name: file, Artifact: archive.Via(in.Mirror)},
			})
		}
	}
	return all
}

// CNI connects pods to a bridge, with addresses from the machine's own range.
func CNI(pods netip.Prefix, mtu int) host.Plan {
	return host.Plan{Files: []host.File{public("/etc/cni/net.d/10-nodeagent.conflist", render("cni.json", struct {
		Pods netip.Prefix
		MTU  int
	}{pods, mtu}))}}
}
