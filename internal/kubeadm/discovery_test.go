package kubeadm

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestDiscover(t *testing.T) {
	ours, other := newAuthority(t), newAuthority(t)
	tests := []struct {
		name      string
		server    authority
		published string
		pins      []string
		change    func(*fake)
		wantErr   string
	}{
		{name: "pinned and signed", server: ours, published: ours.pem, pins: []string{ours.pin}},
		{name: "the second hash matches", server: ours, published: ours.pem, pins: []string{other.pin, ours.pin}},
		{name: "during a rotation both CAs are kept", server: ours, published: other.pem + ours.pem, pins: []string{ours.pin}},
		{name: "wrong hash", server: ours, published: ours.pem, pins: []string{other.pin}, wantErr: "CA is " + ours.pin},
		{name: "another server repeats cluster-info", server: other, published: ours.pem, pins: []string{ours.pin}, wantErr: "does not vouch"},
		{name: "another server lists its CA beside the pinned one", server: other, published: ours.pem + other.pem, pins: []string{ours.pin}, wantErr: "does not vouch"},
		{name: "signed with another secret", server: ours, pins: []string{ours.pin}, wantErr: "has not signed",
			change: func(f *fake) { f.publish(f.URL, ours.pem, "fedcba9876543210") }},
		{name: "changed after signing", server: ours, published: ours.pem, pins: []string{ours.pin}, wantErr: "has not signed",
			change: func(f *fake) { f.configMaps["cluster-info"]["kubeconfig"] += "\n" }},
		{name: "empty signature", server: ours, published: ours.pem, pins: []string{ours.pin}, wantErr: "has not signed",
			change: func(f *fake) { f.configMaps["cluster-info"]["jws-kubeconfig-abcdef"] = "eyJhbGciOiJub25lIn0.." }},
		{name: "expired token", server: ours, published: ours.pem, pins: []string{ours.pin}, wantErr: "has expired",
			change: func(f *fake) { delete(f.configMaps["cluster-info"], "jws-kubeconfig-abcdef") }},
		{name: "plain HTTP would expose the token", server: ours, pins: []string{ours.pin}, wantErr: "no HTTPS server",
			change: func(f *fake) { f.publish("http://api.example.test", ours.pem, tokenSecret) }},
		{name: "not kubeadm's cluster", server: ours, pins: []string{ours.pin}, wantErr: "does not publish",
			change: func(f *fake) { delete(f.configMaps, "cluster-info") }},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, tt.server, tt.published)
			if tt.change != nil {
				tt.change(f)
			}
			got, err := Discover(t.Context(), f.line(t, tt.pins...), 5*time.Second)
			if tt.wantErr != "" {
				wantError(t, err, tt.wantErr)
			} else if want := (API{URL: "https://api.example.test:6443", CA: tt.published}); got != want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			if f.sawCredential.Load() {
				t.Error("discovery has sent a credential")
			}
		})
	}
}

func TestRead(t *testing.T) {
	ca := newAuthority(t)
	tests := []struct {
		name    string
		change  func(*fake)
		wantErr string
	}{
		{name: "a new name", change: func(*fake) {}},
		{name: "the name of a Node that is gone", change: func(f *fake) { f.nodes = map[string]string{"w1": "Unknown"} }},
		{name: "the name of a Ready Node", change: func(f *fake) { f.nodes = map[string]string{"w1": "True"} }, wantErr: "kubectl delete node w1"},
		{name: "expired, but still signing", change: func(f *fake) { f.refusal = http.StatusUnauthorized }, wantErr: "has expired"},
		{name: "a token of other groups", change: func(f *fake) { f.refusal = http.StatusForbidden }, wantErr: "--groups"},
		{name: "no kubelet-config", change: func(f *fake) { delete(f.configMaps, "kubelet-config") }, wantErr: "upload-config"},
		{name: "empty kubelet-config", change: func(f *fake) { clear(f.configMaps["kubelet-config"]) }, wantErr: "it is missing"},
		{name: "a vendor's build", wantErr: "no upstream release",
			change: func(f *fake) {
				f.configMaps["kubeadm-config"]["ClusterConfiguration"] = "kubernetesVersion: v1.37.2+vendor.1"
			}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFake(t, ca, ca.pem)
			tt.change(f)
			api := API{URL: f.URL, CA: ca.pem}
			got, err := Read(t.Context(), api, f.line(t, ca.pin).Token, "w1")
			if tt.wantErr != "" {
				wantError(t, err, tt.wantErr)
				return
			}
			must(t, err)
			want := Cluster{
				API: api, Version: "1.37.2", PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/12"),
				Kubelet: spec.Settings{"kind": "KubeletConfiguration", "maxOpenFiles": int64(1000000)},
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestALinePrintsWithoutItsSecret(t *testing.T) {
	line, err := ParseLine("api:6443", token, []string{newAuthority(t).pin})
	must(t, err)
	if text := fmt.Sprintf("%v %+[1]v", line); strings.Contains(text, tokenSecret) {
		t.Error(text)
	}
}
