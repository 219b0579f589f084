package roles

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

const (
	// ContainerdUnit is ours, and takes the place of a distribution's unit of that name.
	ContainerdUnit   = "containerd.service"
	containerdSocket = "unix:///run/containerd/containerd.sock"
	// /etc/containerd/config.toml is the distribution's, and is neither read nor written.
	containerdConfig = "/etc/containerd/nodeagent.toml"
	containerdTrust  = "/etc/containerd/nodeagent-trust"

	// PluginDir is where other tools look for CNI plugins, and put their own.
	PluginDir = "/opt/cni/bin"
)

// Containerd is the container runtime: containerd, runc and the CNI plugins.
func Containerd(in Input) host.Plan {
	k := in.Spec.Kubernetes
	containerd, dir := in.download(spec.ProgramContainerd, "containerd", true)
	runc, runcDir := in.download(spec.ProgramRunc, "runc", false)
	cni, cniDir := in.download(spec.ProgramCNI, "cni", true)
	// Our network runs the verified plugins, and another network its own.
	pluginDirs := []string{PluginDir, cniDir}
	if k.Network == spec.NetworkVXLAN {
		slices.Reverse(pluginDirs)
	}
	restrict := k.Containerd.RestrictOOMScoreAdj
	start := []string{path.Join(dir, "bin/containerd"), "--config=" + containerdConfig}
	plan := host.Plan{
		Artifacts: []artifact.Item{containerd, runc, cni},
		Links:     []host.Link{{Path: in.Ctr(), Target: path.Join(dir, "bin/ctr")}},
		Files: []host.File{
			public(containerdConfig, render("containerd.toml", struct {
				Pause, Runc, Registries string
				PluginDirs              []string
				RestrictOOMScoreAdj     bool
			}{sandboxImage(in.Lock.Images[spec.ProgramPause]), path.Join(runcDir, "runc"), registriesDir, pluginDirs, restrict != nil && *restrict})),
			public("/etc/containerd/nodeagent.env", containerdEnvironment(in, path.Join(dir, "bin"))),
			public(unitDir+"/"+ContainerdUnit+".d/"+lastName+".conf", units.Text("containerd.conf", start...)),
		},
		Unit: host.Unit{Name: ContainerdUnit, Text: units.Text(ContainerdUnit, start...), Health: containerdSocket},
	}
	if in.Trust != "" {
		plan.Files = append(plan.Files, public(containerdTrust+"/ca.pem", in.Trust))
	}
	return plan
}

// sandboxImage has a tag or a digest. Given both, containerd pulls the image but does not pin it.
func sandboxImage(image spec.ImagePin) string {
	if image.Digest == "" {
		return image.Name
	}
	dir, last := path.Split(image.Name)
	repository, _, _ := strings.Cut(last, ":")
	return dir + repository + "@" + image.Digest
}

func containerdEnvironment(in Input, programs string) string {
	variables := []string{"PATH=" + programs + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	if proxy := in.Spec.ProxyConfig(); proxy != nil {
		// Both spellings, so that none of the machine's own shows through.
		variables = append(variables,
			"HTTP_PROXY="+proxy.HTTPProxy, "HTTPS_PROXY="+proxy.HTTPSProxy, "NO_PROXY="+proxy.NoProxy,
			"http_proxy="+proxy.HTTPProxy, "https_proxy="+proxy.HTTPSProxy, "no_proxy="+proxy.NoProxy)
	}
	if in.Trust != "" {
		// Unlike a ca in hosts.toml, this holds for every registry.
		variables = append(variables, "SSL_CERT_DIR="+containerdTrust+":/etc/ssl/certs:/etc/pki/tls/certs")
	}
	return units.Environment(variables...)
}

// Plugins shows our CNI plugins to other tools, but for the names in PluginDir that they have taken.
func Plugins(in Input, taken []string) host.Plan {
	var plan host.Plan
	// Another pod network brings plugins of its own, and must find their names free.
	if in.Spec.Kubernetes.Network != spec.NetworkVXLAN {
		return plan
	}
	cni, dir := in.download(spec.ProgramCNI, "cni", true)
	plan.Artifacts = []artifact.Item{cni}
	for _, plugin := range []string{"bridge", "host-local", "loopback", "portmap"} {
		if !slices.Contains(taken, plugin) {
			plan.Links = append(plan.Links, host.Link{Path: path.Join(PluginDir, plugin), Target: path.Join(dir, plugin)})
		}
	}
	return plan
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
	// containerd takes the first file. Ours follows Multus's, which builds on it, and precedes what other networks leave behind.
	return host.Plan{Files: []host.File{public("/etc/cni/net.d/01-nodeagent.conflist", render("cni.json", struct {
		Pods netip.Prefix
		MTU  int
	}{pods, mtu}))}}
}
