//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func withKubeadm(t testing.TB, b *bench) entry {
	first, random := b.master(), strings.ToLower(rand.Text())
	values := map[string]string{
		"TOKEN":           random[:6] + "." + random[6:22],
		"CERTIFICATE_KEY": fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))),
		"FIRST":           first.Address.String(),
		"VERSION":         "v" + string(b.lock.Programs[spec.ProgramKubernetes].Version),
	}
	b.installKubeadm(t)
	b.feed(first, os.Expand(readFile(t, "testdata/kubeadm.yaml"), func(key string) string { return values[key] }), "cat >/etc/kubeadm.yaml").ok(t)
	for image := range strings.FieldsSeq(b.on(first, "kubeadm config images list --config /etc/kubeadm.yaml").ok(t)) {
		b.provideImage(t, image)
	}

	const lenient = " --ignore-preflight-errors=all"
	initialise := "kubeadm init --config /etc/kubeadm.yaml" + lenient
	if len(b.with(spec.RoleMaster)) > 1 {
		initialise += " --upload-certs"
	}
	return entry{
		kubeconfig: func() ([]byte, error) {
			return os.ReadFile(filepath.Join(b.lab.Dir, "machines", first.Name, "disk/etc/kubernetes/super-admin.conf"))
		},
		start: func() error {
			if err := b.shell(first, initialise).err(); err != nil {
				return err
			}
			return each(b.machines[1:], func(m machine) error {
				join := "kubeadm join " + values["FIRST"] + ":6443 --discovery-token-unsafe-skip-ca-verification --token " + values["TOKEN"] + lenient
				if m.Role == spec.RoleMaster {
					join += " --control-plane --certificate-key " + values["CERTIFICATE_KEY"]
				}
				return b.shell(m, join).err()
			})
		},
	}
}

func (b *bench) installKubeadm(t testing.TB) {
	kubeadm, script := readFile(t, kubernetesBinary(t, "kubeadm")), readFile(t, "testdata/kubeadm-machine.sh")
	var addresses string
	for _, m := range b.machines {
		addresses += " " + m.Address.String()
	}
	for _, m := range b.machines {
		cni := roles.CNI(netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 208, m.Address.As4()[3], 0}), 24), 1450).Files[0]
		b.feed(m, cni.Data, "install -D -m 644 /dev/stdin "+cni.Path).ok(t)
		b.feed(m, kubeadm, "install /dev/stdin /usr/local/bin/kubeadm").ok(t)
		b.feed(m, script, "bash -eus "+m.Address.String()+addresses).ok(t)
	}
}

// provideImage gives the machines one of kubeadm's images, made of the binary that the product runs.
func (b *bench) provideImage(t testing.TB, image string) {
	program, _, _ := strings.Cut(path.Base(image), ":")
	if ours, found := b.lock.Images[spec.Program(program)]; found {
		if ours.Name != image {
			check(t, each(b.machines, func(m machine) error { return b.on(m, "ctr -n k8s.io images tag "+ours.Name+" "+image).err() }))
		}
		return
	}
	machines, more := b.with(spec.RoleMaster), ""
	if program == "kube-proxy" {
		machines, more = b.machines, `/usr/sbin/nft $(ldd /usr/sbin/nft | grep -o '/[^ ]*')`
	}
	layer := b.on(b.master(), `tar -c --dereference --transform='s|.*nodeagent.d/.*/|usr/local/bin/|' `+
		`$(find /usr/local/bin/nodeagent.d -type f -name `+program+`) `+more)
	check(t, layer.err())

	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/usr/local/bin:/usr/sbin"}},
	})
	check(t, err)
	whole, err := mutate.AppendLayers(base, static.NewLayer([]byte(layer.stdout), types.DockerUncompressedLayer))
	check(t, err)
	tag, err := name.NewTag(image)
	check(t, err)
	var archive strings.Builder
	check(t, tarball.Write(tag, whole, &archive))
	check(t, each(machines, func(m machine) error {
		return b.feed(m, archive.String(), "ctr -n k8s.io images import --local -").err()
	}))
}
