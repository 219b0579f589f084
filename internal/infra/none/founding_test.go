package none

import (
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// No server answers in any of these.
func TestTheRightToFoundIsGivenOnce(t *testing.T) {
	const first = "127.250.0.1"
	s := &spec.Spec{None: &spec.None{Servers: []string{first, "127.250.0.2"}}, Certificates: spec.Certificates{Key: spec.ECDSAP256}}
	bundle, err := pki.NewBundle("c", s.Certificates, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		name       string
		record     *api.Founding
		anew       bool
		generation int
	}{
		{"with new keys", &api.Founding{}, false, 1},
		{"a second time", &api.Founding{Generation: 1, State: api.Named, Machine: first}, false, 0},
		{"once founded", &api.Founding{Generation: 1, State: api.Founded}, false, 0},
		{"with copied keys and no record", nil, false, 0},
		{"on the user's word that nothing is left", &api.Founding{Generation: 1, State: api.Founded}, true, 2},
		{"on that word, with no record", nil, true, 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c, err := New(s, bundle, store.Dir(t.TempDir()))
			if err == nil && tt.record != nil {
				err = tt.record.Replace(t.Context(), c.records)
			}
			if err != nil {
				t.Fatal(err)
			}
			starter, err := c.Starter(t.Context(), &spec.Revision{Number: 1}, tt.anew)
			if tt.generation == 0 {
				if err == nil || !strings.Contains(err.Error(), "--anew") {
					t.Fatalf("error = %v, want a refusal", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if grant := starter.Grant; grant.Generation != tt.generation || grant.Server != first {
				t.Errorf("the grant is %+v", grant)
			}
		})
	}
}

func TestTwoClustersUnderOneLockAreNamed(t *testing.T) {
	of := func(host, founder string) server {
		return server{host: host, Overview: api.Overview{Founding: api.Founding{Machine: founder}}}
	}
	if err := (&survey{servers: []server{of("a", "1"), of("b", "1")}}).checkOneCluster(); err != nil {
		t.Error(err)
	}
	err := (&survey{servers: []server{of("a", "1"), of("b", "1"), of("c", "2")}}).checkOneCluster()
	if err == nil || !strings.Contains(err.Error(), "a and c run two clusters") {
		t.Errorf("error = %v", err)
	}
}
