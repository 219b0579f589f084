package release

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

// bothArches expands ARCH in a URL.
func bothArches(url string) map[spec.Arch]spec.Artifact {
	artifacts := map[spec.Arch]spec.Artifact{}
	for _, arch := range []spec.Arch{spec.AMD64, spec.ARM64} {
		url := strings.ReplaceAll(url, "ARCH", string(arch))
		artifacts[arch] = spec.Artifact{URL: url, SHA256: sum(strings.TrimPrefix(url, "https://"))}
	}
	return artifacts
}

func TestFirstLock(t *testing.T) {
	type files = map[string]map[spec.Arch]spec.Artifact
	want := &spec.Lock{
		Version: 1, ID: "0123456789abcdef", Root: "root",
		Agent: spec.LockedAgent{Version: version.Number, SHA256: map[spec.Arch]string{"amd64": sum("firstamd64"), "arm64": sum("firstarm64")}},
		Programs: map[spec.Program]spec.Release{
			"kubernetes": {Version: "1.37.2", Files: files{
				"kube-apiserver":          bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kube-apiserver"),
				"kube-controller-manager": bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kube-controller-manager"),
				"kube-scheduler":          bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kube-scheduler"),
				"kubelet":                 bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kubelet"),
				"kube-proxy":              bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kube-proxy"),
				"kubectl":                 bothArches("https://dl.k8s.io/release/v1.37.2/bin/linux/ARCH/kubectl"),
			}},
			"etcd": {Version: "3.7.4", Files: files{
				"etcd": bothArches("https://github.com/etcd-io/etcd/releases/download/v3.7.4/etcd-v3.7.4-linux-ARCH.tar.gz")}},
			"containerd": {Version: "2.3.8", Files: files{
				"containerd": bothArches("https://github.com/containerd/containerd/releases/download/v2.3.8/containerd-static-2.3.8-linux-ARCH.tar.gz")}},
			"runc": {Version: "1.4.4", Files: files{
				"runc": bothArches("https://github.com/opencontainers/runc/releases/download/v1.4.4/runc.ARCH")}},
			"cni": {Version: "1.9.1", Files: files{
				"cni": bothArches("https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-ARCH-v1.9.1.tgz")}},
		},
		Images: map[spec.Program]spec.ImagePin{
			"coredns": {Version: "1.14.7", Name: "registry.k8s.io/coredns/coredns:v1.14.7", Digest: "sha256:" + sum(index("coredns/coredns:v1.14.7"))},
			"pause":   {Version: "3.10.2", Name: "registry.k8s.io/pause:3.10.2", Digest: "sha256:" + sum(index("pause:3.10.2"))},
		},
	}
	f := newFake(t)
	got, _ := resolve(t, f.request(cluster("1.37", spec.ARM64), nil))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("from upstream (-want +got):\n%s", diff)
	}

	want.Mirror = mirrorURL
	want.Images = map[spec.Program]spec.ImagePin{
		"coredns": {Version: "1.14.7", Name: "registry.k8s.io/coredns/coredns:v1.14.7",
			Archives: bothArches("https://registry.k8s.io/coredns/coredns/v1.14.7/linux-ARCH.tar")},
		"pause": {Version: "3.10.2", Name: "registry.k8s.io/pause:3.10.2",
			Archives: bothArches("https://registry.k8s.io/pause/3.10.2/linux-ARCH.tar")},
	}
	got, _ = resolve(t, f.request(withMirror(cluster("1.37", spec.ARM64), want.Mirror), nil))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("from a mirror (-want +got):\n%s", diff)
	}
}

func TestVersionsThatSuit(t *testing.T) {
	kubeadm := cluster("1.37")
	kubeadm.Kubernetes.Kubeadm, kubeadm.Pools[0].Role = &spec.Kubeadm{}, spec.RoleWorker
	tests := []struct {
		name string
		spec *spec.Spec
		want string
	}{
		{"1.35", cluster("1.35"), "kubernetes 1.35.12; etcd 3.6.17; containerd 2.2.10; runc 1.4.4; cni 1.9.1; coredns 1.13.1; pause 3.10.1"},
		{"1.36", cluster("1.36"), "kubernetes 1.36.8; etcd 3.6.17; containerd 2.3.8; runc 1.4.4; cni 1.9.1; coredns 1.14.2; pause 3.10.2"},
		{"1.37.1", cluster("1.37.1"), "kubernetes 1.37.1; etcd 3.7.4; containerd 2.3.8; runc 1.4.4; cni 1.9.1; coredns 1.14.7; pause 3.10.2"},
		{"kubeadm workers", kubeadm, "kubernetes 1.37.2; containerd 2.3.8; runc 1.4.4; cni 1.9.1; coredns 1.14.7; pause 3.10.2"},
		{"standalone etcd", cluster(""), "etcd 3.7.4"},
		{"etcd by minor", withEtcd(cluster(""), "3.6"), "etcd 3.6.17"},
		{"etcd in full", withEtcd(cluster(""), "3.7.5"), "etcd 3.7.5"},
	}
	f := newFake(t)
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, got := resolve(t, f.request(tt.spec, nil)); got != tt.want+"; nodeagent "+version.Number {
				t.Errorf("got  %s\nwant %s, and the agent", got, tt.want)
			}
		})
	}
	wantFailure(t, f.request(cluster("1.40"), nil), "Kubernetes 1.40", "between 1.35 and 1.37")
	wantFailure(t, f.request(withEtcd(cluster(""), "3.5"), nil), "etcd 3.5", "in full")
}

// olderLock is the lock that an ignitegen with older picks made.
func olderLock(t *testing.T, f *fake, s *spec.Spec) *spec.Lock {
	current := suited
	defer func() { suited = current }()
	suited = map[string]versions{}
	for minor, picks := range current {
		suited[minor] = maps.Clone(picks)
		suited[minor][spec.ProgramRunc], suited[minor][spec.ProgramContainerd] = "1.4.0", "2.3.1"
	}
	lock, _ := resolve(t, f.request(s, nil))
	lock.Agent.Version = "0.0.1"
	return lock
}

func TestWhatMoves(t *testing.T) {
	upgraded := "containerd 2.3.1 -> 2.3.8; runc 1.4.0 -> 1.4.4; nodeagent 0.0.1 -> " + version.Number
	tests := []struct {
		name          string
		before, after *spec.Spec
		upgrade       bool
		want          string
	}{
		{name: "nothing edited", before: cluster("1.37"), after: cluster("1.37")},
		{name: "nothing edited, with a mirror", before: withMirror(cluster("1.37"), mirrorURL), after: withMirror(cluster("1.37"), mirrorURL)},
		{name: "slash after the mirror", before: withMirror(cluster("1.37"), mirrorURL), after: withMirror(cluster("1.37"), mirrorURL+"/")},
		{name: "patch left open", before: cluster("1.37.1"), after: cluster("1.37")},
		{name: "patch edited", before: cluster("1.37.1"), after: cluster("1.37.2"), want: "kubernetes 1.37.1 -> 1.37.2"},
		{name: "minor edited", before: cluster("1.36"), after: cluster("1.37"),
			want: "kubernetes 1.36.8 -> 1.37.3; etcd 3.6.17 -> 3.7.4; coredns 1.14.2 -> 1.14.7"},
		{name: "minor edited back", before: cluster("1.36"), after: cluster("1.35"),
			want: "kubernetes 1.36.8 -> 1.35.12; containerd 2.3.1 -> 2.2.10; coredns 1.14.2 -> 1.13.1; pause 3.10.2 -> 3.10.1"},
		{name: "minor edited, etcd held", before: withEtcd(cluster("1.36"), "3.6"), after: withEtcd(cluster("1.37"), "3.6"),
			want: "kubernetes 1.36.8 -> 1.37.3; coredns 1.14.2 -> 1.14.7"},
		{name: "etcd edited", before: cluster("1.37"), after: withEtcd(cluster("1.37"), "3.7.5"), want: "etcd 3.7.4 -> 3.7.5"},
		{name: "etcd's minor edited", before: cluster("1.36"), after: withEtcd(cluster("1.36"), "3.7"), want: "etcd 3.6.17 -> 3.7.4"},
		{name: "etcd's patch left open", before: withEtcd(cluster(""), "3.7.1"), after: withEtcd(cluster(""), "3.7")},
		{name: "an old etcd's patch left open", before: withEtcd(cluster(""), "3.5.32"), after: withEtcd(cluster(""), "3.5")},
		{name: "etcd.version removed", before: withEtcd(cluster("1.37"), "3.6"), after: cluster("1.37")},
		{name: "architecture added", before: cluster("1.37"), after: cluster("1.37", spec.ARM64),
			want: "kubernetes 1.37.2: arm64 added; etcd 3.7.4: arm64 added; containerd 2.3.1: arm64 added; runc 1.4.0: arm64 added; cni 1.9.1: arm64 added"},
		{name: "architecture dropped", before: cluster("", spec.ARM64), after: cluster(""), want: "etcd 3.7.4: arm64 dropped"},
		{name: "mirror set", before: cluster("1.37"), after: withMirror(cluster("1.37"), mirrorURL),
			want: "mirror upstream -> " + mirrorURL + "; coredns 1.14.7: now from the mirror; pause 3.10.2: now from the mirror"},
		{name: "mirror removed", before: withMirror(cluster("1.37"), mirrorURL), after: cluster("1.37"),
			want: "mirror " + mirrorURL + " -> upstream; coredns 1.14.7: now from the registry; pause 3.10.2: now from the registry"},
		{name: "upgrade", before: cluster("1.37"), after: cluster("1.37"), upgrade: true, want: "kubernetes 1.37.2 -> 1.37.3; " + upgraded},
		{name: "upgrade keeps a version given in full", before: cluster("1.37.1"), after: cluster("1.37.1"), upgrade: true, want: upgraded},
		{name: "upgrade never lowers etcd", before: withEtcd(cluster("1.36"), "3.7"), after: cluster("1.36"), upgrade: true, want: upgraded},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFake(t)
			old := olderLock(t, f, tt.before)
			f.files["dl.k8s.io/release/stable-1.37.txt"] = "v1.37.3"
			f.requests.Store(0)

			r := f.request(tt.after, old)
			r.ID, r.Root, r.Upgrade, r.Agents = "other", "other", tt.upgrade, agents("second")
			lock, got := resolve(t, r)
			if got != tt.want {
				t.Errorf("changes:\n got %s\nwant %s", got, tt.want)
			}
			if lock.ID != old.ID || lock.Root != old.Root {
				t.Errorf("id and root became %q and %q", lock.ID, lock.Root)
			}
			if diff := cmp.Diff(old, lock); tt.want == "" && (diff != "" || f.requests.Load() > 0) {
				t.Errorf("with nothing to change: %d requests, and (-old +new):\n%s", f.requests.Load(), diff)
			}
		})
	}
}

func TestMirrorWithOtherBytesNeedsUpgrade(t *testing.T) {
	const kubelet = "dl.k8s.io/release/v1.37.2/bin/linux/amd64/kubelet"
	f := newFake(t)
	old, _ := resolve(t, f.request(cluster("1.37"), nil))
	f.files[kubelet+".sha256"] = sum("rebuilt")
	r := f.request(withMirror(cluster("1.37"), mirrorURL), old)
	wantFailure(t, r, mirrorURL+"/"+kubelet, sum(kubelet), sum("rebuilt"), "ignitegen lock --upgrade")

	r.Upgrade = true
	lock, changes := resolve(t, r)
	if lock.Programs["kubernetes"].Files["kubelet"]["amd64"].SHA256 != sum("rebuilt") ||
		!strings.Contains(changes, "kubernetes 1.37.2: new checksums for amd64") {
		t.Errorf("the new checksum was not taken and reported: %s", changes)
	}
	if old.Programs["kubernetes"].Files["kubelet"]["amd64"].SHA256 != sum(kubelet) {
		t.Error("the old lock was modified")
	}
}

func TestAgent(t *testing.T) {
	f := newFake(t)
	r := f.request(cluster("1.37", spec.ARM64), nil)
	r.Agents = func() (map[spec.Arch]string, error) { return map[spec.Arch]string{spec.AMD64: sum("agent")}, nil }
	wantFailure(t, r, "arm64", "make build")

	r.Spec = cluster("1.37")
	r.Old, _ = resolve(t, r)
	r.Agents = func() (map[spec.Arch]string, error) { return nil, errors.New("no agent here") }
	resolve(t, r)

	r.Spec = cluster("1.37", spec.ARM64)
	wantFailure(t, r, "arm64", "ignitegen lock --upgrade")
	r.Upgrade = true
	wantFailure(t, r, "no agent here")
}
