package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/podnet"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// nodeSteps make the machine a Node. control and apiReady are nil on a worker.
func (a *Agent) nodeSteps(p *pass, in roles.Input, base, control, apiReady *step) {
	vxlan := in.Spec.Kubernetes.Network == spec.NetworkVXLAN
	enrolled := p.step("enrolment", func(context.Context) error { return a.enrolled(p.lifetime) }, control)
	network := p.step("pod network", func(ctx context.Context) error {
		if err := a.syncNetwork(); err != nil || !vxlan {
			return err
		}
		mtu, err := podnet.PodMTU(in.Machine.Address)
		if err != nil {
			return err
		}
		self, _ := a.disk.snapshot().self()
		return a.host.Apply(ctx, roles.CNI(self.PodCIDR, mtu))
	}, enrolled, base)
	if apiReady == nil {
		apiReady = p.step("Kubernetes API", func(context.Context) error { return a.findAPI(p.lifetime, in) }, network)
	}

	containerd := a.program(p, in, "containerd", fixed(roles.Containerd(in)), base)
	images := p.step("images", once(&a.imagesImported, in, func(ctx context.Context) error { return a.importImages(ctx, in) }), containerd)
	// A kubelet that cannot register at once backs off for long, so it waits for the API.
	kubelet := a.program(p, in, "kubelet", func() (host.Plan, error) { return roles.Kubelet(in, readResolver()) }, base, apiReady, network, images)
	node := p.step("Node", func(ctx context.Context) error { return a.checkNode(ctx, in) }, kubelet)
	// kube-proxy looks for its Node only once a second.
	proxy := a.program(p, in, "kube-proxy", func() (host.Plan, error) { return roles.KubeProxy(in) }, base, kubelet)
	// With another pod network, Nodes and DNS wait for the user to install it.
	if vxlan {
		p.step("cluster DNS", func(ctx context.Context) error { return checkDNS(ctx, in.Spec.Kubernetes) }, node, proxy)
	}
}

func (a *Agent) checkNode(ctx context.Context, in roles.Input) error {
	client, err := a.kubeClient(in)
	if err != nil {
		return err
	}
	node, err := client.Node(ctx, in.Machine.Name)
	if err != nil {
		return err
	}
	if !node.Complete(roles.NodeLabels(in.Pool)) {
		control, err := a.stream.client()
		if err != nil {
			return err
		}
		if err := control.CompleteNode(ctx); err != nil {
			return err
		}
	}
	if in.Spec.Kubernetes.Network != spec.NetworkVXLAN {
		return nil
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	return node.Ready(strings.TrimSpace(string(bootID)))
}

// importImages gives containerd the mirror's images, pinned, since it could not get them again.
func (a *Agent) importImages(ctx context.Context, in roles.Input) error {
	ctr := func(args ...string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		out, err := exec.CommandContext(ctx, in.Ctr(), append([]string{"--namespace=k8s.io", "images"}, args...)...).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("ctr images %s: %w: %s", args[0], err, out)
		}
		return string(out), nil
	}
	archives := roles.ImageArchives(in)
	if len(archives) == 0 {
		return nil
	}
	whole, err := ctr("check", "--quiet")
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := a.host.Artifacts.Install(ctx, archive.Item); err != nil {
			return err
		}
		if !slices.Contains(strings.Fields(whole), archive.Name) {
			if _, err := ctr("import", "--local", "--label=io.cri-containerd.pinned=pinned", archive.Path); err != nil {
				return err
			}
		}
	}
	return nil
}
