package roles_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/artifact"
	"github.com/ignitegen/ignitegen/internal/host"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// eachMachine runs a test on every kind of machine.
func eachMachine(t *testing.T, test func(t *testing.T, in roles.Input, all map[string]host.Plan)) {
	const external = kubernetes + "pools: [{name: members, role: etcd}, {name: control, role: master}]"
	for _, tt := range []struct{ name, pool, body string }{
		{"standalone etcd", "members", "pools: [{name: members, role: etcd}]"},
		{"etcd beside masters", "members", external},
		{"a master beside etcd", "control", external},
		{"a master with etcd and dns.servers", "control", kubernetes + pools + "dns: {servers: [192.0.2.53]}"},
		{"a worker", "apps", kubernetes + pools},
		{"a Flatcar worker", "apps", kubernetes + strings.Replace(pools, "role: worker", "role: worker, os: flatcar", 1)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			in := input(t, tt.pool, tt.body)
			test(t, in, plans(t, in))
		})
	}
}

func paths(plan host.Plan) (all []string) {
	for _, f := range plan.Files {
		all = append(all, f.Path)
	}
	for _, link := range plan.Links {
		all = append(all, link.Path)
	}
	for _, c := range plan.Certificates {
		all = append(all, c.Path)
	}
	if plan.Unit.Name != "" {
		all = append(all, "/etc/systemd/system/"+plan.Unit.Name)
	}
	return all
}

// text is all that a plan gives its program to read.
func text(plan host.Plan) string {
	all := []string{plan.Unit.Text}
	for _, f := range plan.Files {
		all = append(all, f.Data)
	}
	for _, link := range plan.Links {
		all = append(all, link.Target)
	}
	return strings.Join(all, "\n")
}

// Only the first plan to find a shared file changed would restart its unit.
func TestNoTwoPlansNameOnePath(t *testing.T) {
	eachMachine(t, func(t *testing.T, in roles.Input, all map[string]host.Plan) {
		owners := map[string]string{}
		for name, plan := range all {
			for _, path := range paths(plan) {
				if other, taken := owners[path]; taken {
					t.Errorf("%s and %s both write %s", name, other, path)
				}
				if in.Pool.OS == spec.Flatcar && strings.HasPrefix(path, "/usr/") {
					t.Errorf("%s writes %s, where Flatcar is read-only", name, path)
				}
				owners[path] = name
			}
		}
	})
}

// A program is started after its own plan and Base, and waits for no other's files.
func TestAProgramIsGivenEveryFileThatItNames(t *testing.T) {
	named := regexp.MustCompile(`/(etc/(kubernetes|etcd|containerd)/|var/lib/kubelet/config)[\w./-]+`)
	installed := regexp.MustCompile(`[\w/]+/nodeagent\.d/\w+`)
	eachMachine(t, func(t *testing.T, in roles.Input, all map[string]host.Plan) {
		for name, plan := range all {
			// containerd does without its directory of registries.
			given := slices.Concat(paths(plan), paths(all["base"]), []string{"/etc/containerd/certs.d"})
			for _, item := range plan.Artifacts {
				given = append(given, artifact.InstallDir(roles.ArtifactDir(in.BinDir), item.Artifact))
			}
			for _, path := range slices.Concat(named.FindAllString(text(plan), -1), installed.FindAllString(text(plan), -1)) {
				if !slices.Contains(given, path) {
					t.Errorf("%s names %s, which it is not given", name, path)
				}
			}
		}
	})
}

func TestDownloadsAreThoseThatTheRevisionAnnounces(t *testing.T) {
	eachMachine(t, func(t *testing.T, in roles.Input, _ map[string]host.Plan) {
		in.Pool.Arch, in.Mirror = spec.ARM64, "http://mirror.test"
		got, want := map[spec.Artifact]bool{}, map[spec.Artifact]bool{}
		for _, plan := range plans(t, in) {
			for _, item := range plan.Artifacts {
				got[item.Artifact] = true
			}
		}
		if in.Machine.Role.Node() {
			for _, archive := range roles.ImageArchives(in) {
				got[archive.Item.Artifact] = true
			}
		}
		for _, download := range in.Downloads(in.Pool) {
			if want[download] = true; !strings.HasPrefix(download.URL, "http://mirror.test/upstream.test/arm64/") {
				t.Errorf("%s is not the mirror's, for arm64", download.URL)
			}
		}
		if !maps.Equal(got, want) {
			t.Error(cmp.Diff(want, got))
		}
		if in.RunsEtcd() && !strings.HasSuffix(words(t, roles.Etcd(in))[0], "/etcd-v1.2.3-linux-arm64/etcd") {
			t.Errorf("etcd runs from %s", words(t, roles.Etcd(in))[0])
		}
	})
}

func TestSecretsStayPrivate(t *testing.T) {
	eachMachine(t, func(t *testing.T, in roles.Input, all map[string]host.Plan) {
		for name, plan := range all {
			for _, f := range append(plan.Files, host.File{Path: plan.Unit.Name, Mode: 0o644, Data: plan.Unit.Text}) {
				secret := strings.Contains(f.Data, "PRIVATE KEY") || strings.Contains(f.Data, "secretbox")
				if secret && (f.Mode != 0o600 || in.Machine.Role != spec.RoleMaster) {
					t.Errorf("%s writes a secret to %s, with mode %s", name, f.Path, f.Mode)
				}
			}
			for _, c := range plan.Certificates {
				if in.Bundle == nil && (!c.Profile.Purpose.ForWorker() || c.Trust != in.KubernetesCA) {
					t.Errorf("%s wants %s, which a worker cannot get", name, c.Path)
				}
				if in.Bundle != nil && c.Trust != in.Bundle.Trust(c.Profile.Authority) {
					t.Errorf("%s is not checked against the CA that signs it", c.Path)
				}
			}
		}
	})
}

// Any difference would restart a unit on every pass, or on every boot.
func TestPlansAreRepeatable(t *testing.T) {
	eachMachine(t, func(t *testing.T, in roles.Input, all map[string]host.Plan) {
		stored, err := json.Marshal(in.Revision)
		must(t, err)
		in.Revision = &spec.Revision{}
		must(t, json.Unmarshal(stored, in.Revision))
		in.Number++
		if diff := cmp.Diff(all, plans(t, in)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestClusterTrafficUsesThePrivateAddress(t *testing.T) {
	in := input(t, "control", kubernetes+pools)
	all := plans(t, in)
	for name, plan := range all {
		if strings.Contains(text(plan), in.Machine.PublicAddress.String()) {
			t.Errorf("%s names the public address", name)
		}
	}
	etcd := flags(t, all["etcd"])
	got := fmt.Sprintln(flags(t, all["kubelet"])["node-ip"], flags(t, all["apiserver"])["advertise-address"],
		config[struct{ BindAddress string }](t, all["kubeProxy"]).BindAddress,
		etcd["advertise-client-urls"], etcd["initial-advertise-peer-urls"], etcd["listen-peer-urls"])
	if want := "10.0.0.7 10.0.0.7 10.0.0.7 https://10.0.0.7:2379 https://10.0.0.7:2380 https://10.0.0.7:2380\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestWhereAMachineReachesTheAPI(t *testing.T) {
	for pool, want := range map[string]string{"control": "https://127.0.0.1:6443", "apps": "https://169.254.64.43:6443"} {
		kubelet := plans(t, input(t, pool, kubernetes+pools))["kubelet"]
		if got := file(kubelet, flags(t, kubelet)["kubeconfig"]); !strings.Contains(got, want) {
			t.Errorf("pool %s: no %s in\n%s", pool, want, got)
		}
	}
}

func TestAnotherPodNetworkFindsThePluginsNamesFree(t *testing.T) {
	for network, want := range map[string]bool{"vxlan": true, "none": false} {
		plan := roles.Plugins(input(t, "apps", "kubernetes: {version: '1.37', network: "+network+"}\n"+pools), nil)
		if got := strings.Contains(strings.Join(paths(plan), " "), "/opt/cni/bin/"); got != want {
			t.Errorf("network %s: it writes %v", network, paths(plan))
		}
	}
}

func TestCNIFollowsTheMachinesRangeAndMTU(t *testing.T) {
	var got struct {
		Plugins []struct {
			MTU  int
			IPAM struct{ Ranges [][]struct{ Subnet string } }
		}
	}
	must(t, json.Unmarshal([]byte(plans(t, input(t, "apps", kubernetes+pools))["cni"].Files[0].Data), &got))
	if bridge := got.Plugins[0]; bridge.MTU != 1450 || bridge.IPAM.Ranges[0][0].Subnet != "10.208.1.0/24" {
		t.Errorf("got %+v", bridge)
	}
}
