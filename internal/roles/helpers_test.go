package roles_test

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	kubernetes = "kubernetes: {version: '1.37'}\n"
	pools      = "pools: [{name: control, role: master}, {name: apps, role: worker}]\n"
)

var (
	private       = netip.MustParseAddr("10.0.0.7")
	plainResolver = roles.Resolver{System: "nameserver 192.0.2.1\n"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// input is that of a pool's machine. body is a spec without its header.
func input(t *testing.T, poolName, body string) roles.Input {
	t.Helper()
	s, err := spec.Parse("cluster.yaml", []byte("version: 1\nname: demo\nprovider: local\n"+body))
	must(t, err)
	pool, found := s.Pool(poolName)
	if !found {
		t.Fatalf("the spec has no pool %s", poolName)
	}
	bundle, err := pki.NewBundle(s.Name, s.Certificates, time.Now())
	must(t, err)
	in := roles.Input{
		Revision: &spec.Revision{Spec: *s, Lock: lock()}, Pool: pool, KubernetesCA: bundle.Trust(pki.Kubernetes), BinDir: pool.OS.BinDir(),
		Machine: provider.Machine{Name: "m0", Pool: pool.Name, Role: pool.Role, Address: private, PublicAddress: netip.MustParseAddr("203.0.113.9")},
	}
	if pool.Role.ControlPlane() {
		in.Bundle = bundle
	}
	return in
}

func downloads(file string) map[spec.Arch]spec.Artifact {
	all := map[spec.Arch]spec.Artifact{}
	for _, arch := range []spec.Arch{spec.AMD64, spec.ARM64} {
		url := fmt.Sprintf("https://upstream.test/%s/%s", arch, file)
		all[arch] = spec.Artifact{URL: url, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(url)))}
	}
	return all
}

func lock() spec.Lock {
	l := spec.Lock{Programs: map[spec.Program]spec.Release{}, Images: map[spec.Program]spec.ImagePin{
		spec.ProgramPause:   {Name: "registry.test/pause:1", Archives: downloads("pause")},
		spec.ProgramCoreDNS: {Name: "registry.test/coredns:1", Digest: "sha256:abc"},
	}}
	for program, files := range map[spec.Program]string{
		spec.ProgramKubernetes: "kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet kube-proxy",
		spec.ProgramEtcd:       "etcd", spec.ProgramContainerd: "containerd", spec.ProgramRunc: "runc", spec.ProgramCNI: "cni",
	} {
		l.Programs[program] = spec.Release{Version: "1.2.3", Files: map[string]map[spec.Arch]spec.Artifact{}}
		for file := range strings.FieldsSeq(files) {
			l.Programs[program].Files[file] = downloads(file)
		}
	}
	return l
}

// plans returns every plan of a machine, by name.
func plans(t *testing.T, in roles.Input) map[string]host.Plan {
	t.Helper()
	checked := func(plan host.Plan, err error) host.Plan {
		must(t, err)
		return plan
	}
	all := map[string]host.Plan{"agent": roles.Agent(in.BinDir + "/nodeagent"), "base": roles.Base(in), "names": roles.NameServers(in, plainResolver)}
	all["system"], _ = roles.Fit(in, roles.System{OSRelease: "ID=" + string(in.Pool.OS)})
	for _, manager := range roles.NetworkManagers(in) {
		all[manager.Unit] = manager.Plan
	}
	if in.RunsEtcd() {
		all["etcd"] = roles.Etcd(in)
	}
	if in.Machine.Role == spec.RoleMaster {
		all["apiserver"] = checked(roles.APIServer(in, []netip.Addr{netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("10.0.0.3")}))
		all["controllerManager"], all["scheduler"], all["kubectl"] = roles.ControllerManager(in), roles.Scheduler(in), roles.Kubectl(in)
	}
	if in.Machine.Role.Node() {
		all["containerd"], all["cni"] = roles.Containerd(in), roles.CNI(netip.MustParsePrefix("10.208.1.0/24"), 1450)
		all["plugins"], all["registries"] = roles.Plugins(in, nil), roles.Registries(in)
		all["kubelet"], all["kubeProxy"] = checked(roles.Kubelet(in, plainResolver)), checked(roles.KubeProxy(in))
	}
	return all
}

// words undoes the quoting of a unit's command, which package units tests against systemd.
func words(t *testing.T, plan host.Plan) (all []string) {
	t.Helper()
	_, rest, _ := strings.Cut(plan.Unit.Text, "\nExecStart=")
	for line := range strings.Lines(rest) {
		quoted, more := strings.CutSuffix(strings.TrimSpace(line), ` \`)
		word, err := strconv.Unquote(quoted)
		must(t, err)
		if all = append(all, strings.NewReplacer("%%", "%", "$$", "$").Replace(word)); !more {
			break
		}
	}
	return all
}

func flags(t *testing.T, plan host.Plan) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, word := range words(t, plan)[1:] {
		name, value, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		if _, twice := all[name]; twice {
			t.Errorf("%s gets --%s twice", plan.Unit.Name, name)
		}
		all[name] = value
	}
	return all
}

// file returns the text of a plan's file, or "" if it has no such file.
func file(plan host.Plan, path string) string {
	for _, f := range plan.Files {
		if f.Path == path {
			return f.Data
		}
	}
	return ""
}

// config decodes the file that a plan's --config names.
func config[T any](t *testing.T, plan host.Plan) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(file(plan, flags(t, plan)["config"])), &value))
	return value
}
