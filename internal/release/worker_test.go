package release

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestResolveWorker(t *testing.T) {
	const kubelet = "dl.k8s.io/release/v1.36.8/bin/linux/arm64/kubelet"
	for name, mirror := range map[string]string{"from upstream": "", "from a mirror": mirrorURL} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			lock, err := ResolveWorker(t.Context(), Worker{Kubernetes: "1.36.8", Arch: spec.ARM64, Mirror: mirror, Transport: f})
			if err != nil {
				t.Fatal(err)
			}
			files := lock.Programs[spec.ProgramKubernetes].Files
			if got := files["kubelet"][spec.ARM64]; len(files) != 1 || got != (spec.Artifact{URL: "https://" + kubelet, SHA256: sum(kubelet)}) {
				t.Errorf("of Kubernetes it pins %v", files)
			}
			if got := slices.Sorted(maps.Keys(lock.Programs)); !slices.Equal(got, []spec.Program{"cni", "containerd", "kubernetes", "runc"}) {
				t.Errorf("it pins the programs %v", got)
			}
			if pause := lock.Images[spec.ProgramPause]; len(lock.Images) != 1 || (pause.Digest != "") != (mirror == "") || (pause.Archives != nil) != (mirror != "") {
				t.Errorf("it pins the images %v", lock.Images)
			}
		})
	}
}

func TestResolveWorkerRefusals(t *testing.T) {
	f := newFake(t)
	f.intercept = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	for _, tt := range []struct {
		version      spec.Version
		mirror, want string
	}{
		{"1.29.3", "", "knows 1.35 to 1.37"},
		{"1.37.2", "", "give --mirror URL"},
		{"1.37.2", mirrorURL, "check --mirror"},
	} {
		_, err := ResolveWorker(t.Context(), Worker{Kubernetes: tt.version, Arch: spec.AMD64, Mirror: tt.mirror, Transport: f})
		wantError(t, err, tt.want)
	}
}
