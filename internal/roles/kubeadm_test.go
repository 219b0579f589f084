package roles_test

import (
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestKubeadmKubelet(t *testing.T) {
	stub := roles.Resolver{System: "nameserver 127.0.0.53\n", ResolvedUpstream: "nameserver 192.0.2.1\n"}
	tests := []struct {
		name     string
		theirs   spec.Settings
		resolver roles.Resolver
		want     string
	}{
		{"the cluster's settings stay", spec.Settings{"maxOpenFiles": int64(1000000)}, plainResolver, "maxOpenFiles: 1000000"},
		{"another runtime's socket goes", spec.Settings{"containerRuntimeEndpoint": "unix:///run/crio/crio.sock"}, plainResolver, "containerd.sock"},
		{"the driver is containerd's", spec.Settings{"cgroupDriver": "cgroupfs"}, plainResolver, "cgroupDriver: systemd"},
		{"the CA is set beside their authentication", spec.Settings{"authentication": map[string]any{"anonymous": map[string]any{"enabled": false}}},
			plainResolver, "enabled: false\n  x509:\n    clientCAFile: " + roles.KubernetesCAPath},
		{"only the masters have systemd-resolved", spec.Settings{"resolvConf": roles.ResolvedUpstream}, plainResolver, "resolvConf: " + roles.ResolvConf},
		{"only this machine has it", nil, stub, "resolvConf: " + roles.ResolvedUpstream},
		{"a resolv.conf of the cluster's own stays", spec.Settings{"resolvConf": "/etc/pods.conf"}, stub, "resolvConf: /etc/pods.conf"},
		{"health is asked where they serve it", spec.Settings{"healthzPort": int64(9000), "healthzBindAddress": "0.0.0.0"}, plainResolver, "http://127.0.0.1:9000/healthz"},
		{"health cannot be off", spec.Settings{"healthzPort": int64(0)}, plainResolver, "healthzPort: 10248"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			in := input(t, "apps", kubernetes+pools)
			in.Spec.Kubernetes.Kubelet = tt.theirs
			plan, err := roles.KubeadmKubelet(in, tt.resolver)
			must(t, err)
			if got := plan.Files[0].Data + plan.Unit.Health; !strings.Contains(got, tt.want) {
				t.Errorf("%q is missing from:\n%s", tt.want, got)
			}
		})
	}
}
