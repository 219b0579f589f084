package local_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/provider/ec2meta"
	"github.com/ignitegen/ignitegen/internal/provider/local"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

var worker = provider.Machine{ID: "i-1", Name: "demo-apps-00", Pool: "apps", Role: spec.RoleWorker, Address: netip.MustParseAddr("10.0.0.7")}

// metadata serves worker's values and more. With late, each path is absent when first asked for.
func metadata(t *testing.T, more map[string]string, late bool) *ec2meta.Client {
	t.Helper()
	values := map[string]string{
		"instance-id":                  "i-1",
		"local-ipv4":                   "10.0.0.7",
		"tags/instance/Name":           "demo-apps-00",
		"tags/instance/ignitegen-pool": "apps",
		"tags/instance/ignitegen-role": "worker",
	}
	maps.Copy(values, more)
	var asked sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, found := values[strings.TrimPrefix(r.URL.Path, "/latest/meta-data/")]
		_, again := asked.LoadOrStore(r.URL.Path, true)
		switch {
		case r.Method == http.MethodPut:
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			_, _ = io.WriteString(w, "token")
		case !found || late && !again:
			http.NotFound(w, r)
		case value == "forbidden":
			http.Error(w, "203.0.113.1", http.StatusForbidden)
		default:
			_, _ = io.WriteString(w, value)
		}
	}))
	t.Cleanup(server.Close)
	return ec2meta.New(server.URL)
}

func TestSelf(t *testing.T) {
	tests := []struct {
		name       string
		more       map[string]string
		late       bool
		wantPublic netip.Addr
		wantErr    string
	}{
		{name: "no public address"},
		{name: "metadata fills in late", late: true},
		{
			name:       "a public and an anchor address beside the private one",
			more:       map[string]string{"public-ipv4": "203.0.113.9", "network/interfaces/macs/02:00:00:00:00:01/local-ipv4s": "10.10.0.5"},
			wantPublic: netip.MustParseAddr("203.0.113.9"),
		},
		{name: "a page in place of the private address", more: map[string]string{"local-ipv4": "<html>"}, wantErr: "local-ipv4 is no address"},
		{name: "a page in place of the public address", more: map[string]string{"public-ipv4": "<html>"}, wantErr: "public-ipv4 is no address"},
		{name: "a refusal is not the lack of a public address", more: map[string]string{"public-ipv4": "forbidden"}, wantErr: "read instance metadata public-ipv4"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := local.Provider{Metadata: metadata(t, tt.more, tt.late)}.Self(t.Context())
			want := worker
			want.PublicAddress = tt.wantPublic
			if tt.wantErr == "" && (err != nil || got != want) {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			if tt.wantErr != "" && (err == nil || !strings.Contains(err.Error(), tt.wantErr)) {
				t.Errorf("got %v; want %q", err, tt.wantErr)
			}
		})
	}
}

func TestVerify(t *testing.T) {
	master := provider.Machine{ID: "i-2", Name: "demo-control-00", Pool: "control", Role: spec.RoleMaster, Address: netip.MustParseAddr("10.0.0.2")}
	p := local.Provider{Store: store.Dir(t.TempDir())}
	if _, err := p.Verify(t.Context(), provider.Proof{ID: worker.ID}, worker.Address); err == nil || errors.Is(err, provider.ErrUnproven) {
		t.Errorf("with no inventory to look at, got %v; want a fault that is no verdict", err)
	}
	if err := store.PutJSON(t.Context(), p.Store, local.InventoryKey, []provider.Machine{master, worker}); err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name, id string
		from     netip.Addr
		want     provider.Machine
		wantErr  error
	}{
		{name: "its own id from its own address", id: worker.ID, from: worker.Address, want: worker},
		{name: "a master's id from a worker's address", id: master.ID, from: worker.Address, wantErr: provider.ErrUnproven},
		{name: "an id that is gone, from its old address", id: "i-0", from: worker.Address, wantErr: provider.ErrUnproven},
		{name: "a known id from a stranger", id: worker.ID, from: netip.MustParseAddr("10.0.0.99"), wantErr: provider.ErrUnproven},
		{name: "no id", from: worker.Address, wantErr: provider.ErrUnproven},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got, err := p.Verify(t.Context(), provider.Proof{ID: tt.id}, tt.from); got != tt.want || !errors.Is(err, tt.wantErr) {
				t.Errorf("got %+v, %v; want %+v, %v", got, err, tt.want, tt.wantErr)
			}
		})
	}
}
