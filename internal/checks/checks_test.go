package checks

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func needs(role spec.Role, change func(*spec.Kubernetes)) Needs {
	k := &spec.Kubernetes{Version: "1.37", Network: spec.NetworkVXLAN}
	if change != nil {
		change(k)
	}
	return NeedsOf(roles.Input{
		Revision: &spec.Revision{Spec: spec.Spec{Kubernetes: k, Pools: []spec.Pool{{Role: spec.RoleEtcd}, {Role: spec.RoleMaster}}}},
		Machine:  provider.Machine{Role: role, Address: netip.MustParseAddr("10.0.0.5")},
	})
}

// wantProblems takes a part of each problem's text, in order.
func wantProblems(t *testing.T, got Problems, want []string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("want %q; got:\n%v", want, got)
	}
	for i, problem := range got {
		if !strings.Contains(got[i:i+1].Error(), want[i]) || problem.Cause == "" || problem.Fix == "" {
			t.Errorf("want %q, a cause and a fix; got %+v", want[i], problem)
		}
	}
}

func TestMachine(t *testing.T) {
	worker, master, etcd := needs(spec.RoleWorker, nil), needs(spec.RoleMaster, nil), needs(spec.RoleEtcd, nil)
	kubeadm := needs(spec.RoleWorker, func(k *spec.Kubernetes) { k.Kubeadm, k.Network = &spec.Kubeadm{}, spec.NetworkNone })
	tolerant := needs(spec.RoleWorker, func(k *spec.Kubernetes) { k.Kubelet = spec.Settings{"failSwapOn": false, "failCgroupV1": false} })
	old := Facts{Swap: []string{"/swapfile"}, CgroupV1: true}
	on := func(protocol, address string) Facts {
		return Facts{Listeners: []Listener{{protocol, netip.MustParseAddrPort(address), "nginx (pid 7)"}}}
	}
	network := Facts{NoNft: true, MissingModules: []string{"vxlan"}, CNIConfigs: []string{"/etc/cni/net.d/00-other.conf"}}
	leftovers := Facts{KubeletLeftovers: []string{"/kubelet.conf"}, EtcdLeftovers: []string{"/member"}}
	for _, tt := range []struct {
		name  string
		needs Needs
		facts Facts
		want  []string
	}{
		{"a blank machine", master, Facts{Disks: []Disk{{Dir: "/", Free: RoomToJoin}}}, nil},
		{"no systemd", etcd, Facts{NoSystemd: true}, []string{"systemd"}},
		{"swap and cgroup v1", worker, old, []string{"swapoff", "cgroup v1"}},
		{"settings that allow both", tolerant, old, nil},
		{"etcd minds neither", etcd, old, nil},
		{"cgroup v1 before 1.35", needs(spec.RoleWorker, func(k *spec.Kubernetes) { k.Version = "1.34.9" }), Facts{CgroupV1: true}, nil},
		{"kubeadm's settings are not in a spec", kubeadm, old, []string{"ConfigMap", "ConfigMap"}},
		{"our network's needs", worker, network, []string{"`nft`", "lacks vxlan", "00-other.conf"}},
		{"another network has none of them", kubeadm, network, nil},
		{"every Node needs overlay", kubeadm, Facts{MissingModules: []string{"overlay"}}, []string{"lacks overlay"}},
		{"CNI files that lose", worker, Facts{CNIConfigs: []string{"/etc/cni/net.d/00-a.conf.bak", "/etc/cni/net.d/87-podman.conflist"}}, nil},
		{"a port on every address", master, on("tcp", "[::]:6443"), []string{"TCP port 6443 is taken by nginx"}},
		{"a port on the machine's address", etcd, on("tcp", "10.0.0.5:2380"), []string{"2380"}},
		{"a port on another address", etcd, on("tcp", "10.9.9.9:2380"), nil},
		{"another role's port", worker, on("tcp", "0.0.0.0:6443"), nil},
		{"etcd's port, where etcd has its own pool", master, on("tcp", "0.0.0.0:2379"), nil},
		{"the tunnel's port", worker, on("udp", "0.0.0.0:8472"), []string{"UDP port 8472"}},
		{"that number in another protocol", worker, on("tcp", "0.0.0.0:8472"), nil},
		{"kubeadm's own kube-proxy", kubeadm, on("tcp", "0.0.0.0:10256"), nil},
		{"firewalls", etcd, Facts{Firewalld: true, UFW: true}, []string{"firewalld", "ufw"}},
		{"Docker", worker, Facts{Docker: true}, []string{"Docker"}},
		{"Docker that will be masked", worker, Facts{Docker: true, StockDocker: true}, nil},
		{"Docker beside etcd", etcd, Facts{Docker: true}, nil},
		{"leftovers on a worker", worker, leftovers, []string{"/kubelet.conf"}},
		{"leftovers on an etcd member", etcd, leftovers, []string{"/member"}},
		{"full disks", etcd, Facts{Disks: []Disk{{Dir: "/a", Free: 5 << 20}, {Dir: "/b", Free: 1 << 40, NoInodes: true}}}, []string{"5 MiB free", "no inodes"}},
	} {
		t.Run(tt.name, func(t *testing.T) { wantProblems(t, Machine(tt.needs, tt.facts, RoomToJoin), tt.want) })
	}
}

func TestDiagnose(t *testing.T) {
	now := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	down := Server{Name: "m1", Error: errors.New("refused")}
	kubelet := func(u Unit) func(*Health) {
		u.Name, u.LastWords = "kubelet.service", "unknown flag"
		return func(h *Health) { h.Units = append(h.Units, u) }
	}
	for _, tt := range []struct {
		name   string
		change func(*Health)
		want   []string
	}{
		{"well", func(*Health) {}, nil},
		{"a dead agent's report is not told", func(h *Health) { h.Units[0].Active, h.Report.Ready = false, false }, []string{"systemctl start nodeagent"}},
		{"a silent agent", func(h *Health) { h.ReportError = errors.New("silent for 1m") }, []string{"silent for 1m"}},
		{"a step that waits", func(h *Health) { h.Report = api.Report{Steps: []api.Step{{Name: "etcd", Cause: "no leader"}}} }, []string{"no leader"}},
		{"a failed unit", kubelet(Unit{Exited: true}), []string{"unknown flag"}},
		{"a unit between two exits", kubelet(Unit{Active: true, Restarts: 9, Uptime: time.Second}), []string{"unknown flag"}},
		{"a unit that has recovered", kubelet(Unit{Active: true, Restarts: 9, Uptime: time.Hour}), nil},
		{"no server answers", func(h *Health) { h.Servers = []Server{down} }, []string{"m1: refused"}},
		{"one server of two answers", func(h *Health) { h.Servers = []Server{down, {Name: "m2"}} }, nil},
		{"the servers have another time", func(h *Health) { h.Servers = []Server{down, {Name: "m2", Ahead: -time.Hour}} }, []string{"m2 by 1h"}},
		{"only one server has", func(h *Health) { h.Servers = []Server{{Ahead: time.Hour}, {}} }, nil},
		{"an expired certificate", func(h *Health) { h.Now = now.Add(2 * time.Hour) }, []string{"/a.pem expired"}},
		{"a certificate from the future", func(h *Health) { h.Now = now.Add(-2 * time.Hour) }, []string{"is behind"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			h := Health{
				Now: now, Units: []Unit{{Name: roles.AgentUnit, Active: true}}, Report: api.Report{Ready: true},
				Certificates: []Certificate{{"/a.pem", now.Add(-time.Hour), now.Add(time.Hour)}},
			}
			tt.change(&h)
			wantProblems(t, Diagnose(h), tt.want)
		})
	}
}

func TestListenersNameTheirOwner(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	address := netip.MustParseAddrPort(listener.Addr().String())
	found := listeners([]Port{{Protocol: "tcp", Number: address.Port()}}, "/downloads")
	if len(found) != 1 || found[0].Address != address || !strings.HasPrefix(found[0].Owner, "checks.test (pid ") {
		t.Errorf("found %+v; want this test at %s", found, address)
	}
}
