package roles_test

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/ignitegen/ignitegen/internal/roles"
)

const (
	stub     = "nameserver 127.0.0.53\noptions edns0\n"
	upstream = "nameserver 192.0.2.1\n"
	servers  = "dns: {servers: [192.0.2.53, 192.0.2.54]}\n"
	listed   = "\nnameserver 192.0.2.53\nnameserver 192.0.2.54\n"
)

func TestPodsNeverGetALoopbackServer(t *testing.T) {
	const system, behindStub, own = "/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/etc/kubernetes/resolv.conf"
	for _, tt := range []struct {
		name, dns string
		resolver  roles.Resolver
		// want is empty for a refusal.
		want string
	}{
		{name: "a real server", resolver: roles.Resolver{System: upstream, ResolvedUpstream: upstream}, want: system},
		{name: "the stub is only in a comment", resolver: roles.Resolver{System: "# nameserver 127.0.0.53\nnameserver\t192.0.2.1"}, want: system},
		{name: "the only server is 127.0.0.53", resolver: roles.Resolver{System: stub, ResolvedUpstream: upstream}, want: behindStub},
		{name: "a real server, then a loopback one", resolver: roles.Resolver{System: upstream + "nameserver ::1\n", ResolvedUpstream: upstream}, want: behindStub},
		{name: "the stub knows no server", resolver: roles.Resolver{System: stub, ResolvedUpstream: "# No DNS servers known.\n"}},
		{name: "a local cache other than systemd's", resolver: roles.Resolver{System: "nameserver 127.0.0.1\n"}},
		{name: "no resolv.conf"},
		{name: "dns.servers mends that", dns: servers, want: own},
		{name: "dns.servers comes before the machine's", dns: servers, resolver: plainResolver, want: own},
	} {
		t.Run(tt.name, func(t *testing.T) {
			plan, err := roles.Kubelet(input(t, "apps", kubernetes+pools+tt.dns), tt.resolver)
			if tt.want == "" {
				if err == nil || !strings.Contains(err.Error(), "set dns.servers") {
					t.Errorf("got %v; want a refusal with its remedy", err)
				}
				return
			}
			must(t, err)
			if got := config[struct{ ResolvConf string }](t, plan).ResolvConf; got != tt.want {
				t.Errorf("got %s; want %s", got, tt.want)
			}
			if got := file(plan, own); strings.HasSuffix(got, listed) != (tt.want == own) {
				t.Errorf("%s holds %q", own, got)
			}
		})
	}
}

func TestNameServers(t *testing.T) {
	const dropIn = "/etc/systemd/resolved.conf.d/nodeagent.conf"
	resolved := roles.Resolver{System: stub, ResolvedUpstream: upstream}
	if got := paths(roles.NameServers(input(t, "apps", kubernetes+pools), resolved)); got != nil {
		t.Errorf("with no dns.servers, it writes %v", got)
	}
	in := input(t, "apps", kubernetes+pools+servers)
	if plan := roles.NameServers(in, plainResolver); len(paths(plan)) != 1 || !strings.HasSuffix(file(plan, "/etc/resolv.conf"), listed) {
		t.Errorf("with no systemd-resolved, got %+v", plan)
	}
	if plan := roles.NameServers(in, resolved); len(plan.Files) != 1 || plan.Unit.Name != "systemd-resolved.service" || plan.Unit.Text != "" ||
		!strings.HasSuffix(file(plan, dropIn), "\n[Resolve]\nDNS=\nDNS=192.0.2.53\nDNS=192.0.2.54\nDomains=~.\n") {
		t.Errorf("with systemd-resolved, got %+v", plan)
	}
}

// object has the fields of Addons' objects that depend on the spec.
type object struct {
	Kind string
	Data struct{ Corefile string }
	Spec struct {
		ClusterIP string
		Replicas  int
		Template  struct {
			Spec struct {
				Containers  []struct{ Image string }
				Tolerations []toleration
			}
		}
	}
}

type toleration struct{ Key, Operator string }

func addons(t *testing.T, body string) map[string]object {
	t.Helper()
	byKind := map[string]object{}
	for document := range strings.SplitSeq(roles.Addons(input(t, "control", body).Revision), "\n---\n") {
		var o object
		must(t, yaml.Unmarshal([]byte(document), &o))
		byKind[o.Kind] = o
	}
	return byKind
}

func TestCoreDNSFollowsTheSpec(t *testing.T) {
	if got := addons(t, kubernetes+pools)["ConfigMap"].Data.Corefile; !strings.Contains(got, " forward . /etc/resolv.conf\n") {
		t.Errorf("with no dns.servers, the Corefile is\n%s", got)
	}
	all := addons(t, servers+"kubernetes: {version: '1.37', clusterDNS: 10.96.0.53, clusterDomain: k8s.test}\n"+
		"pools: [{name: control, role: master, taints: ['example.org/own=yes:NoExecute']}]")
	if got := all["ConfigMap"].Data.Corefile; !strings.Contains(got, " forward . 192.0.2.53 192.0.2.54\n") || !strings.Contains(got, " kubernetes k8s.test ") {
		t.Errorf("the Corefile is\n%s", got)
	}
	pod := all["Deployment"].Spec.Template.Spec
	if address, image := all["Service"].Spec.ClusterIP, pod.Containers[0].Image; address != "10.96.0.53" || image != "registry.test/coredns:1@sha256:abc" {
		t.Errorf("it runs %s at %s", image, address)
	}
	for _, key := range []string{"node-role.kubernetes.io/control-plane", "example.org/own"} {
		if !slices.Contains(pod.Tolerations, toleration{key, "Exists"}) {
			t.Errorf("it does not tolerate %s", key)
		}
	}
}

// Two replicas never share a Node, so one too many would be pending for ever.
func TestCoreDNSHasNoMoreReplicasThanHomes(t *testing.T) {
	for _, tt := range []struct {
		name, more string
		want       int
	}{
		{"one master", "", 1},
		{"a master and etcd", ", {name: members, role: etcd, count: 3}", 1},
		{"a master and tainted workers", ", {name: apps, role: worker, count: 3, taints: ['gpu:NoSchedule']}", 1},
		{"a master and workers", ", {name: apps, role: worker, count: 3}", 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := addons(t, kubernetes+"pools: [{name: control, role: master}"+tt.more+"]")["Deployment"].Spec.Replicas; got != tt.want {
				t.Errorf("got %d; want %d", got, tt.want)
			}
		})
	}
}
