package none

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestAdmit(t *testing.T) {
	s, err := spec.Parse("cluster.yaml", []byte(`{version: 1, name: c, provider: none, none: {servers: [192.0.2.1, m2.example.test]},
  dns: {domain: example.test}, api: {names: [k8s.test]}, kubernetes: {version: 1.37},
  pools: [{name: masters, role: master}, {name: workers, role: worker}]}`))
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	ours, err := pki.NewBundle("c", s.Certificates, now)
	theirs, otherErr := pki.NewBundle("c", s.Certificates, now)
	if err := errors.Join(err, otherErr); err != nil {
		t.Fatal(err)
	}
	token := func(bundle *pki.Bundle, pool string, life time.Duration) string {
		text, err := bundle.NewToken(pool, pki.NewMachineID(), now.Add(life))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	worker, master := token(ours, "workers", time.Hour), token(ours, "masters", time.Hour)

	for _, tt := range []struct{ name, token, machine, address, refusal string }{
		{"a worker", worker, "w1.example.test", "192.0.2.9", ""},
		{"a token with a line ending", worker + "\r\n", "w1", "192.0.2.9", ""},
		{"a master at a server's address", master, "m2", "192.0.2.1", ""},
		{"no token", "", "w1", "192.0.2.9", "not enrolled"},
		{"a token cut short", worker[:len(worker)-1], "w1", "192.0.2.9", "cut short"},
		{"an expired token", token(ours, "workers", -time.Minute), "w1", "192.0.2.9", "expired"},
		{"another cluster's token", token(theirs, "workers", time.Hour), "w1", "192.0.2.9", "not this cluster's"},
		{"a worker's token edited for the masters", strings.Replace(worker, ".workers.", ".masters.", 1), "w1", "192.0.2.9", "was changed"},
		{"a pool that is not in the revision", token(ours, "new", time.Hour), "w1", "192.0.2.9", "ignitegen up"},
		{"a name that is no DNS name", worker, "W_1", "192.0.2.9", "--name"},
		{"a name too long for a label", worker, strings.Repeat("a", 64), "192.0.2.9", "--name"},
		{"the API's name", worker, "kubernetes.default.svc", "192.0.2.9", "kept for the control plane"},
		{"one of api.names", worker, "k8s.test", "192.0.2.9", "kept for the control plane"},
		{"a server's name, by the domain", worker, "m2", "192.0.2.9", "kept for the control plane"},
		{"a server's address", worker, "w1", "192.0.2.1", "kept for the control plane"},
		{"an address as the name", worker, "10.96.0.1", "192.0.2.9", "another machine's address"},
		{"the API's Service address", worker, "w1", "10.96.0.1", "serviceCIDR"},
		{"loopback", worker, "w1", "127.0.0.1", "--address"},
		{"the workers' way to the API", worker, "w1", pki.WorkerAPIAddress.String(), "--address"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m, err := Admit(ours, s, provider.Proof{Token: tt.token, Name: tt.machine, Address: netip.MustParseAddr(tt.address)}, now)
			if tt.refusal == "" {
				if err != nil || m.Name != tt.machine || m.Pool != string(m.Role)+"s" || !strings.Contains(tt.token, "."+m.Pool+"."+m.ID+".") {
					t.Errorf("got %+v, %v", m, err)
				}
			} else if !errors.Is(err, provider.ErrUnproven) || !strings.Contains(err.Error(), tt.refusal) || strings.Contains(err.Error(), "ign1.") {
				t.Errorf("error = %v, want one with %q and no token", err, tt.refusal)
			}
		})
	}
}
