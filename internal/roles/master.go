package roles

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// APIServer is kube-apiserver, on those etcd members.
func APIServer(in Input, etcd []netip.Addr) (host.Plan, error) {
	const (
		authentication = "/etc/kubernetes/authentication.yaml"
		encryption     = "/etc/kubernetes/encryption.yaml"
		frontProxyCA   = "/etc/kubernetes/pki/front-proxy-ca.crt"
		accountKeys    = "/etc/kubernetes/pki/sa.pub"
		accountSigner  = "/etc/kubernetes/pki/sa.key"
	)
	verifiers, err := in.Bundle.ServiceAccountPublicKeys()
	if err != nil {
		return host.Plan{}, err
	}
	k := in.Spec.Kubernetes
	var servers []string
	for _, address := range etcd {
		servers = append(servers, httpsURL(address, api.EtcdClientPort))
	}
	users := maps.Clone(k.Flags.APIServer)
	if more, set := users["enable-admission-plugins"]; set {
		// Whoever adds a plugin does not mean to free the kubelets.
		users["enable-admission-plugins"] = strings.TrimSuffix("NodeRestriction,"+more, ",")
	}
	plan := in.component("kube-apiserver", spec.Flags{
		"advertise-address":                  in.Machine.Address.String(),
		"allow-privileged":                   "true",
		"authentication-config":              authentication,
		"authorization-mode":                 "Node,RBAC",
		"client-ca-file":                     KubernetesCAPath,
		"enable-admission-plugins":           "NodeRestriction",
		"encryption-provider-config":         encryption,
		"etcd-cafile":                        EtcdCAPath,
		"etcd-certfile":                      CertificatePath(pki.APIServerEtcd),
		"etcd-keyfile":                       CertificatePath(pki.APIServerEtcd),
		"etcd-servers":                       strings.Join(servers, ","),
		"kubelet-certificate-authority":      KubernetesCAPath,
		"kubelet-client-certificate":         CertificatePath(pki.APIServerKubelet),
		"kubelet-client-key":                 CertificatePath(pki.APIServerKubelet),
		"kubelet-preferred-address-types":    "InternalIP",
		"profiling":                          "false",
		"proxy-client-cert-file":             CertificatePath(pki.FrontProxyClient),
		"proxy-client-key-file":              CertificatePath(pki.FrontProxyClient),
		"requestheader-allowed-names":        pki.FrontProxyName,
		"requestheader-client-ca-file":       frontProxyCA,
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-username-headers":     "X-Remote-User",
		"secure-port":                        strconv.Itoa(api.APIServerPort),
		"service-account-issuer":             "https://kubernetes.default.svc." + k.ClusterDomain,
		"service-account-key-file":           accountKeys,
		"service-account-signing-key-file":   accountSigner,
		"service-cluster-ip-range":           k.ServiceCIDR.String(),
		"tls-cert-file":                      CertificatePath(pki.APIServer),
		"tls-private-key-file":               CertificatePath(pki.APIServer),
	}, users)
	plan.Certificates = in.certificates(pki.APIServer, pki.APIServerEtcd, pki.APIServerKubelet, pki.FrontProxyClient)
	plan.Files = []host.File{
		public(authentication, render("authentication.yaml", struct{}{})),
		public(frontProxyCA, in.Bundle.Trust(pki.FrontProxy)),
		secret(encryption, render("encryption.yaml", in.Bundle.Encryption.ActiveFirst())),
		public(accountKeys, verifiers),
		secret(accountSigner, in.Bundle.ServiceAccount.Current()),
	}
	plan.Unit.Health = APIHealth(loopback)
	return plan, nil
}

// APIHealth is the URL that answers 200 once a master's API server is ready.
func APIHealth(master netip.Addr) string { return httpsURL(master, api.APIServerPort) + "/readyz" }

// ControllerManager is kube-controller-manager. Pod ranges come from enrolment, not from it.
func ControllerManager(in Input) host.Plan {
	const (
		signer     = "/etc/kubernetes/pki/signer.crt"
		signerKey  = "/etc/kubernetes/pki/ca.key"
		accountKey = "/etc/kubernetes/pki/controller-manager-sa.key"
	)
	plan := in.controller("kube-controller-manager", pki.ControllerManager, "10257", spec.Flags{
		"cluster-name":              in.Spec.Name,
		"cluster-signing-cert-file": signer,
		"cluster-signing-key-file":  signerKey,
		"flex-volume-plugin-dir":    volumePluginDir,
		// It sets up every controller before it runs any, which takes seconds at the default rate.
		"kube-api-qps":                     "200",
		"kube-api-burst":                   "400",
		"root-ca-file":                     KubernetesCAPath,
		"service-account-private-key-file": accountKey,
		"service-cluster-ip-range":         in.Spec.Kubernetes.ServiceCIDR.String(),
		"use-service-account-credentials":  "true",
	}, in.Spec.Kubernetes.Flags.ControllerManager)
	ca := in.Bundle.CAs[pki.Kubernetes].Current()
	plan.Files = append(plan.Files,
		public(signer, ca.Certificate), secret(signerKey, ca.Key), secret(accountKey, in.Bundle.ServiceAccount.Current()))
	return plan
}

// Scheduler is kube-scheduler.
func Scheduler(in Input) host.Plan {
	return in.controller("kube-scheduler", pki.Scheduler, "10259", spec.Flags{}, in.Spec.Kubernetes.Flags.Scheduler)
}

// controller is a component that calls the API, and serves health and metrics on loopback.
func (in Input) controller(name string, purpose pki.Purpose, port string, ours, users spec.Flags) host.Plan {
	kubeconfig := in.kubeconfig(string(purpose), purpose)
	maps.Copy(ours, spec.Flags{
		"kubeconfig":                kubeconfig.Path,
		"authentication-kubeconfig": kubeconfig.Path,
		"authorization-kubeconfig":  kubeconfig.Path,
		"bind-address":              loopback.String(),
		"profiling":                 "false",
		"tls-cert-file":             CertificatePath(purpose),
		"tls-private-key-file":      CertificatePath(purpose),
	})
	plan := in.component(name, ours, users)
	plan.Certificates, plan.Files = in.certificates(purpose), []host.File{kubeconfig}
	address, err := netip.ParseAddr(users["bind-address"])
	if err != nil || address.IsUnspecified() {
		address = loopback
	}
	plan.Unit.Health = "https://" + net.JoinHostPort(address.String(), cmp.Or(users["secure-port"], port)) + "/healthz"
	return plan
}

// Kubectl gives root a kubectl that works as it is.
func Kubectl(in Input) host.Plan {
	item, dir := in.download(spec.ProgramKubernetes, "kubectl", false)
	kubeconfig := in.kubeconfig("admin", pki.MasterAdmin)
	return host.Plan{
		Artifacts: []artifact.Item{item},
		Files:     []host.File{kubeconfig},
		Links: []host.Link{
			{Path: path.Join(in.BinDir, "kubectl"), Target: path.Join(dir, "kubectl")},
			{Path: "/root/.kube/config", Target: kubeconfig.Path},
		},
	}
}
