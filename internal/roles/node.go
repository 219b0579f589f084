package roles

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	// The default is under /usr, which may be read-only.
	volumePluginDir = "/var/lib/kubelet/volumeplugins"

	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	workerLabel       = "node-role.kubernetes.io/worker"
	poolLabel         = "ignitegen/pool"
)

// NodeLabels are the labels that a pool's Nodes get. A kubelet may not set
// most of them, so the control service sets them all.
func NodeLabels(pool spec.Pool) map[string]string {
	labels := map[string]string{poolLabel: pool.Name}
	if pool.Role == spec.RoleMaster {
		labels[controlPlaneLabel] = ""
	} else {
		labels[workerLabel] = ""
	}
	maps.Copy(labels, pool.Labels)
	return labels
}

// nodeTaints are set by the kubelet as it registers, so that no pod slips in before them.
func nodeTaints(in Input) []spec.Taint {
	closed := spec.Taint{Key: controlPlaneLabel, Effect: "NoSchedule"}
	hasWorkers := slices.ContainsFunc(in.Spec.Pools, func(p spec.Pool) bool { return p.Role == spec.RoleWorker && in.Spec.Expected(p) > 0 })
	typed := slices.ContainsFunc(in.Pool.Taints, func(t spec.Taint) bool { return t.Key == closed.Key && t.Effect == closed.Effect })
	if in.Machine.Role == spec.RoleMaster && hasWorkers && !typed {
		return append([]spec.Taint{closed}, in.Pool.Taints...)
	}
	return in.Pool.Taints
}

// Kubelet is the kubelet.
func Kubelet(in Input, resolver Resolver) (host.Plan, error) {
	k := in.Spec.Kubernetes
	resolvConf, err := podResolver(in, resolver)
	if err != nil {
		return host.Plan{}, err
	}
	config, err := overlay("/var/lib/kubelet/config.yaml", render("kubelet.yaml", struct {
		*spec.Kubernetes
		Address                                       netip.Addr
		CA, Pair, Socket, ResolvConf, VolumePluginDir string
		Taints                                        []spec.Taint
	}{k, in.Machine.Address, KubernetesCAPath, CertificatePath(pki.KubeletServer), containerdSocket, resolvConf, volumePluginDir, nodeTaints(in)}), k.Kubelet)
	if err != nil {
		return host.Plan{}, err
	}
	kubeconfig := in.kubeconfig("kubelet", pki.KubeletClient)
	plan := in.component("kubelet", spec.Flags{
		"config":            config.Path,
		"kubeconfig":        kubeconfig.Path,
		"hostname-override": in.Machine.Name,
		"node-ip":           in.Machine.Address.String(),
	}, k.Flags.Kubelet)
	plan.Certificates = in.certificates(pki.KubeletClient, pki.KubeletServer)
	plan.Files = []host.File{config, kubeconfig}
	if resolvConf == podResolvConf {
		plan.Files = append(plan.Files, public(podResolvConf, render("resolv.conf", in.Spec.DNS.Servers)))
	}
	plan.Unit.Health = "http://127.0.0.1:10248/healthz"
	return plan, nil
}

// KubeProxy is kube-proxy.
func KubeProxy(in Input) (host.Plan, error) {
	k := in.Spec.Kubernetes
	kubeconfig := in.kubeconfig("kube-proxy", pki.KubeProxy)
	config, err := overlay("/etc/kubernetes/kube-proxy.yaml", render("kube-proxy.yaml", struct {
		Name, Kubeconfig string
		Address          netip.Addr
		PodCIDR          netip.Prefix
	}{in.Machine.Name, kubeconfig.Path, in.Machine.Address, k.PodCIDR}), k.KubeProxy)
	if err != nil {
		return host.Plan{}, err
	}
	plan := in.component("kube-proxy", spec.Flags{"config": config.Path}, k.Flags.KubeProxy)
	plan.Certificates = in.certificates(pki.KubeProxy)
	plan.Files = []host.File{config, kubeconfig}
	plan.Unit.Health = "http://127.0.0.1:10256/livez"
	return plan, nil
}
