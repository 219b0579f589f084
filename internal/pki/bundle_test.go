package pki_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/pki"
)

func TestANewBundle(t *testing.T) {
	_, bundle := newCluster(t, "certificates: {key: ecdsa-p384}")
	_, other := newCluster(t, "")
	if !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(bundle.Cluster) || bundle.Cluster == other.Cluster {
		t.Errorf("two clusters have the ids %q and %q", bundle.Cluster, other.Cluster)
	}
	if secret := bundle.Encryption.Current().Secret; len(secret) != 32 || slices.Equal(secret, other.Encryption.Current().Secret) {
		t.Error("the encryption key is not 32 random bytes")
	}
	_, err := age.ParseIdentities(strings.NewReader(bundle.Backup.Current()))
	must(t, err)
	for _, authority := range authorities {
		ca := parse(t, bundle.Trust(authority))
		if !ca.IsCA || !ca.MaxPathLenZero || ca.NotAfter.Year() != 9999 || ca.SignatureAlgorithm.String() != "ECDSA-SHA384" {
			t.Errorf("%s: CA %t, signs no CAs %t, expires %s, %s", authority, ca.IsCA, ca.MaxPathLenZero, ca.NotAfter, ca.SignatureAlgorithm)
		}
	}
	if !bundle.BelongsTo(strings.TrimSpace(bundle.Root.Certificate)) || bundle.BelongsTo(other.Root.Certificate) {
		t.Error("it must belong to its own root, with or without the last newline, and to no other")
	}
}

func TestARotationSignsWithOneKeyAndTrustsAll(t *testing.T) {
	s, bundle := newCluster(t, "")
	_, next := newCluster(t, "")
	profile := pki.ProfileOf(pki.AgentEtcd, s, machine)
	before := issued(t, bundle, profile)

	old, fresh := bundle.CAs[pki.Etcd].Current(), next.CAs[pki.Etcd].Current()
	bundle.CAs[pki.Etcd] = pki.Ring[pki.CA]{Active: 1, Entries: []pki.CA{old, fresh}}
	after := issued(t, bundle, profile)
	must(t, after.CheckSignatureFrom(parse(t, fresh.Certificate)))
	if len(vouchers(bundle, before)) != 1 || len(vouchers(bundle, after)) != 1 {
		t.Error("the old and the new CA are not both trusted")
	}
	if !slices.Equal(bundle.CAs[pki.Etcd].ActiveFirst(), []pki.CA{fresh, old}) {
		t.Error("ActiveFirst does not begin with the new CA")
	}

	bundle.ServiceAccount.Entries = append(bundle.ServiceAccount.Entries, next.ServiceAccount.Current())
	keys, err := bundle.ServiceAccountPublicKeys()
	must(t, err)
	if first, rest := pem.Decode([]byte(keys)); first == nil || first.Type != "PUBLIC KEY" || strings.Count(string(rest), "BEGIN PUBLIC KEY") != 1 {
		t.Errorf("want two public keys; got\n%s", keys)
	}
}

// format1 spells a bundle as release 0.1.0 stores it. Never edit it: every later release must read it.
func format1(b *pki.Bundle) string {
	ca := func(ca pki.CA) string { return fmt.Sprintf(`{"certificate":%q,"key":%q}`, ca.Certificate, ca.Key) }
	return fmt.Sprintf(`{"version":1,"cluster":%q,"root":%s,"cas":{
		"etcd":{"active":0,"entries":[%s]},"etcd-peer":{"active":0,"entries":[%s]},
		"front-proxy":{"active":0,"entries":[%s]},"kubernetes":{"active":0,"entries":[%s]}},
		"serviceAccount":{"active":0,"entries":[%q]},
		"encryption":{"active":1,"entries":[{"name":"key1","secret":"b2xk"},{"name":"key2","secret":"bmV3"}]},
		"backup":{"active":0,"entries":[%q]}}`,
		b.Cluster, ca(b.Root), ca(b.CAs[pki.Etcd].Current()), ca(b.CAs[pki.EtcdPeer].Current()),
		ca(b.CAs[pki.FrontProxy].Current()), ca(b.CAs[pki.Kubernetes].Current()), b.ServiceAccount.Current(), b.Backup.Current())
}

func TestAStoredBundleOpens(t *testing.T) {
	_, want := newCluster(t, "")
	want.Encryption = pki.Ring[pki.NamedKey]{Active: 1, Entries: []pki.NamedKey{{Name: "key1", Secret: []byte("old")}, {Name: "key2", Secret: []byte("new")}}}
	written, err := json.Marshal(want)
	must(t, err)
	for name, data := range map[string][]byte{"format 1": []byte(format1(want)), "as this release writes it": written} {
		t.Run(name, func(t *testing.T) {
			got, err := pki.ParseBundle(data)
			must(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestParseBundleRefuses(t *testing.T) {
	_, bundle := newCluster(t, "")
	const damaged = "the bundle is damaged: restore it from a copy"
	for _, tt := range []struct{ name, old, new, want string }{
		{"cut short", "]}}", "", damaged},
		{"a CA is missing", `"etcd-peer"`, `"other"`, damaged},
		{"the root is missing", `"root"`, `"other"`, damaged},
		{"the active key does not exist", `"active":1`, `"active":2`, damaged},
		{"the active key is negative", `"active":1`, `"active":-1`, damaged},
		{"a key is no base64", "b2xk", "b2x!", damaged},
		{"no version", `"version":1,`, "", "has no format version"},
		{"a newer format", `"version":1`, `"version":2`, "use a newer release"},
		{"a newer format of another shape", `"version":1`, `"version":2,"root":[]`, "use a newer release"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := pki.ParseBundle([]byte(strings.Replace(format1(bundle), tt.old, tt.new, 1)))
			wantError(t, err, tt.want)
			if tt.want == damaged && fmt.Sprint(err) != damaged {
				t.Errorf("%v may quote the bundle", err)
			}
		})
	}
}

func TestADamagedKeyIsNamedWhenItIsUsed(t *testing.T) {
	s, bundle := newCluster(t, "")
	bundle.CAs[pki.Etcd].Entries[0].Key = bundle.Root.Key
	bundle.Root.Key, bundle.ServiceAccount.Entries[0] = "garbage", "garbage"
	_, _, err := bundle.Issue(pki.EtcdUserProfile(s), now)
	wantError(t, err, "its etcd CA")
	_, err = bundle.ServiceAccountPublicKeys()
	wantError(t, err, "its service account key")
	_, err = bundle.SignRevision(nil)
	wantError(t, err, "its root key")
}
