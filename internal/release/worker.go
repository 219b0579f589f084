package release

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/version"
)

// Worker is a machine that joins a cluster with no spec or lock of its own.
type Worker struct {
	Kubernetes spec.Version
	Arch       spec.Arch
	// Mirror is the URL that --mirror gives, or empty for upstream.
	Mirror string
	// Transport carries the requests. Nil means http.DefaultTransport.
	Transport http.RoundTripper
}

// ResolveWorker pins the kubelet and its container runtime, and nothing else.
func ResolveWorker(ctx context.Context, w Worker) (*spec.Lock, error) {
	chosen := maps.Clone(suited[w.Kubernetes.Minor()])
	if chosen == nil {
		known := slices.Sorted(maps.Keys(suited))
		return nil, fmt.Errorf("the cluster runs Kubernetes %s, and nodeagent %s knows %s to %s: use a release that knows %s, or upgrade the cluster",
			w.Kubernetes, version.Number, known[0], known[len(known)-1], w.Kubernetes.Minor())
	}
	delete(chosen, spec.ProgramEtcd)
	delete(chosen, spec.ProgramCoreDNS)
	chosen[spec.ProgramKubernetes] = w.Kubernetes

	r := Request{Spec: &spec.Spec{Mirror: w.Mirror, Pools: []spec.Pool{{Arch: w.Arch}}}, Old: &spec.Lock{}, kubeletOnly: true}
	src := &source{mirror: w.Mirror, byFlag: true, transport: cmp.Or(w.Transport, http.DefaultTransport)}
	lock := &spec.Lock{Version: spec.LockFormat, Mirror: w.Mirror, Programs: map[spec.Program]spec.Release{}}
	return lock, pin(ctx, src, r, chosen, lock)
}
