package roles_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/roles"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestTaints(t *testing.T) {
	const (
		closed          = "node-role.kubernetes.io/control-plane:NoSchedule"
		control, worker = "{name: control, role: master", "}, {name: apps, role: worker"
	)
	for _, tt := range []struct{ name, pool, pools, want string }{
		{"masters are closed beside workers", "control", control + worker, closed},
		{"masters alone are open", "control", control, ""},
		{"masters beside an empty pool are open", "control", control + worker + ", count: 0", ""},
		{"masters alone keep their own taints", "control", control + ", taints: ['a:NoExecute']", "a:NoExecute"},
		{"a master's own taints are added", "control", control + ", taints: ['a=b:NoExecute']" + worker, closed + " a=b:NoExecute"},
		{"our taint, typed, is not doubled", "control", control + ", taints: ['" + closed + "']" + worker, closed},
		{"workers are open", "apps", control + worker, ""},
		{"values that YAML would misread", "apps", control + worker + ", taints: ['no=1e3:NoSchedule', 'a=null:PreferNoSchedule']", "no=1e3:NoSchedule a=null:PreferNoSchedule"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			kubelet := plans(t, input(t, tt.pool, kubernetes+"pools: ["+tt.pools+"}]"))["kubelet"]
			var got []string
			for _, taint := range config[struct {
				RegisterWithTaints []struct{ Key, Value, Effect string }
			}](t, kubelet).RegisterWithTaints {
				got = append(got, spec.Taint(taint).String())
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %q; want %q", got, tt.want)
			}
		})
	}
}

func TestNodeLabels(t *testing.T) {
	for _, tt := range []struct {
		name string
		pool spec.Pool
		want map[string]string
	}{
		{
			"a master", spec.Pool{Name: "control", Role: spec.RoleMaster},
			map[string]string{"ignitegen/pool": "control", "node-role.kubernetes.io/control-plane": ""},
		},
		{
			"a worker with labels of its own", spec.Pool{Name: "apps", Role: spec.RoleWorker, Labels: map[string]string{"tier": "web"}},
			map[string]string{"ignitegen/pool": "apps", "node-role.kubernetes.io/worker": "", "tier": "web"},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := roles.NodeLabels(tt.pool); !maps.Equal(got, tt.want) {
				t.Errorf("got %v; want %v", got, tt.want)
			}
		})
	}
}
