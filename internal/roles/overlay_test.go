package roles_test

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/roles"
)

// master is a master's input, with more keys under kubernetes.
func master(t *testing.T, more string) roles.Input {
	t.Helper()
	return input(t, "control", "kubernetes: {version: '1.37', "+more+"}\n"+pools)
}

func TestFlagsAreLaidOverOursAndChangeOneUnit(t *testing.T) {
	for component, ours := range map[string]string{
		"etcd": "max-learners", "apiserver": "profiling", "controllerManager": "kube-api-qps",
		"scheduler": "profiling", "kubelet": "kubeconfig", "kubeProxy": "",
	} {
		t.Run(component, func(t *testing.T) {
			typed, theirs := "{v: 4}", map[string]string{"v": "4"}
			if ours != "" { // none of kube-proxy's may be replaced
				typed, theirs[ours] = "{"+ours+": theirs, v: 4}", "theirs"
			}
			body := "kubernetes: {version: '1.37', flags: {" + component + ": " + typed + "}}\n"
			if component == "etcd" {
				body = kubernetes + "etcd: {flags: " + typed + "}\n"
			}
			in := input(t, "control", kubernetes+pools)
			before := plans(t, in)
			in.Spec = input(t, "control", body+pools).Spec
			after := plans(t, in)

			want := flags(t, before[component])
			if ours != "" && want[ours] == "" {
				t.Fatalf("--%s is not one of ours", ours)
			}
			maps.Copy(want, theirs)
			if diff := cmp.Diff(want, flags(t, after[component])); diff != "" {
				t.Error(diff)
			}
			for name := range after {
				if name != component && !reflect.DeepEqual(before[name], after[name]) {
					t.Errorf("%s changed too", name)
				}
			}
		})
	}
}

func TestFlagsThatTheClusterRestsOn(t *testing.T) {
	all := plans(t, master(t, "serviceCIDR: 10.50.0.0/20"))
	for component, want := range map[string]map[string]string{
		"etcd": {
			"name": "m0", "client-cert-auth": "true", "peer-client-cert-auth": "true",
			"initial-cluster": "", "initial-cluster-state": "", "auto-compaction-retention": "",
		},
		"apiserver": {
			"authorization-mode": "Node,RBAC", "etcd-servers": "https://10.0.0.2:2379,https://10.0.0.3:2379",
			"service-cluster-ip-range": "10.50.0.0/20", "requestheader-allowed-names": "front-proxy-client",
		},
		"controllerManager": {"bind-address": "127.0.0.1", "service-cluster-ip-range": "10.50.0.0/20"},
		"scheduler":         {"bind-address": "127.0.0.1"},
		"kubelet":           {"hostname-override": "m0"},
	} {
		got := flags(t, all[component])
		for name, value := range want {
			if got[name] != value {
				t.Errorf("%s has --%s=%q; want %q", component, name, got[name], value)
			}
		}
	}
	if flags(t, roles.Etcd(input(t, "members", "pools: [{name: members, role: etcd}]")))["auto-compaction-retention"] == "" {
		t.Error("nobody compacts a standalone etcd")
	}
}

func TestNodeRestrictionIsKept(t *testing.T) {
	for _, tt := range []struct{ name, typed, want string }{
		{"nothing is typed", "", "NodeRestriction"},
		{"plugins are added", "enable-admission-plugins: 'AlwaysPullImages,DenyServiceExternalIPs'", "NodeRestriction,AlwaysPullImages,DenyServiceExternalIPs"},
		{"the list is empty", "enable-admission-plugins: ''", "NodeRestriction"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			in := master(t, "flags: {apiserver: {"+tt.typed+"}}")
			// The second pass would show a change to the revision itself.
			for range 2 {
				if got := flags(t, plans(t, in)["apiserver"])["enable-admission-plugins"]; got != tt.want {
					t.Errorf("got %q; want %q", got, tt.want)
				}
			}
		})
	}
}

func TestHealthIsAskedWhereTheUserMovedIt(t *testing.T) {
	for _, tt := range []struct{ name, component, typed, want string }{
		{"a controller as it comes", "scheduler", "", "https://127.0.0.1:10259/healthz"},
		{"a controller on another port", "controllerManager", "flags: {controllerManager: {secure-port: 9443}}", "https://127.0.0.1:9443/healthz"},
		{"a controller on every address", "scheduler", "flags: {scheduler: {bind-address: 0.0.0.0}}", "https://127.0.0.1:10259/healthz"},
		{"a controller on every IPv6 address too", "scheduler", "flags: {scheduler: {bind-address: '::'}}", "https://127.0.0.1:10259/healthz"},
		{"a controller on one address", "scheduler", "flags: {scheduler: {bind-address: 10.0.0.7}}", "https://10.0.0.7:10259/healthz"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := plans(t, master(t, tt.typed))[tt.component].Unit.Health; got != tt.want {
				t.Errorf("got %s; want %s", got, tt.want)
			}
		})
	}
}

func TestSettingsAreLaidOverOurs(t *testing.T) {
	all := plans(t, master(t, `clusterDNS: 10.96.0.53, kubeProxy: {nftables: {syncPeriod: 5s}},
  kubelet: {podPidsLimit: 1000000, serializeImagePulls: true, authentication: {webhook: {cacheTTL: 1m}}}`))
	for component, wants := range map[string][]string{
		"kubelet": {
			"podPidsLimit: 1000000\n", "serializeImagePulls: true\n", "readOnlyPort: 0\n", "clusterDNS:\n- 10.96.0.53\n",
			"  anonymous:\n    enabled: false\n  webhook:\n    cacheTTL: 1m\n    enabled: true\n",
		},
		"kubeProxy": {"mode: nftables\n", "nftables:\n  minSyncPeriod: 100ms\n  syncPeriod: 5s\n"},
	} {
		got := file(all[component], flags(t, all[component])["config"])
		for _, want := range wants {
			if !strings.Contains(got, "\n"+want) {
				t.Errorf("no %q in\n%s", want, got)
			}
		}
	}
}

func TestUserTextStaysText(t *testing.T) {
	for name, odd := range map[string]string{
		"quotes and a backslash":     `"a" 'b' \n\`,
		"YAML's marks":               "- a: b # {c} *d",
		"systemd's and a template's": "%h $HOME ${PATH} ; {{.CA}}",
		"HTML's marks":               "<a&b>",
		"letters that are not ASCII": "blåbær 東京 🚀",
		"a word for false":           "no",
		"a number":                   "0777",
		"a long line":                strings.Repeat("word  ", 40),
		"several lines":              "a\n  b: c\n",
	} {
		t.Run(name, func(t *testing.T) {
			// The spec refuses a line break in a flag.
			flag := strings.ReplaceAll(odd, "\n", " ")
			all := plans(t, master(t, fmt.Sprintf("kubelet: {providerID: %[1]q}, kubeProxy: {providerID: %[1]q}, flags: {apiserver: {odd: %[2]q}}", odd, flag)))
			for _, component := range []string{"kubelet", "kubeProxy"} {
				if got := config[map[string]any](t, all[component])["providerID"]; got != odd {
					t.Errorf("%s gets %#v; want %q", component, got, odd)
				}
			}
			if got := flags(t, all["apiserver"])["odd"]; got != flag {
				t.Errorf("the flag is %q; want %q", got, flag)
			}
		})
	}
}
