package agent

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/provider"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// diskRig is a cluster's bundle, and the directory of one of its machines.
type diskRig struct {
	*testing.T
	bundle *pki.Bundle
	dir    string
}

func newDiskRig(t *testing.T) diskRig {
	r := diskRig{T: t, dir: filepath.Join(t.TempDir(), "nodeagent")}
	var err error
	r.bundle, err = pki.NewBundle("demo", spec.Certificates{Key: spec.ECDSAP256}, time.Now())
	r.must(err)
	return r
}

func (r diskRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// open is what each start of the agent does.
func (r diskRig) open() *disk {
	r.Helper()
	d, err := openDisk(r.dir, r.bundle.Root.Certificate)
	r.must(err)
	return d
}

func (r diskRig) revision(number int) pki.SignedRevision {
	return r.sign(spec.Revision{Version: spec.RevisionFormat, Number: number})
}

func (r diskRig) sign(revision spec.Revision) pki.SignedRevision {
	signed, err := r.bundle.SignRevision(&revision)
	r.must(err)
	return signed
}

func (r diskRig) accept(d *disk, signed pki.SignedRevision) {
	r.Helper()
	if newer, err := d.accept(signed); !newer || err != nil {
		r.Fatalf("accept = %t, %v", newer, err)
	}
}

func (r diskRig) json(value any) string {
	data, err := json.Marshal(value)
	r.must(err)
	return string(data)
}

func (r diskRig) write(name, data string) {
	r.must(errors.Join(os.MkdirAll(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, name), []byte(data), 0o600)))
}

// read returns "" for a file that does not exist.
func (r diskRig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(data)
}

func TestDiskAcceptsOnlyANewerRevisionOfItsOwnCluster(t *testing.T) {
	first, foreign := newDiskRig(t), newDiskRig(t)
	four, five := first.revision(4), first.revision(5)
	tests := []struct {
		name    string
		offered pki.SignedRevision
		newer   bool
		wantErr string
	}{
		{name: "the next number", offered: first.revision(6), newer: true},
		{name: "a number far ahead", offered: first.revision(50), newer: true},
		{name: "the same again", offered: five},
		{name: "the same number with other content", offered: first.sign(spec.Revision{Version: 1, Number: 5, Mirror: "other"})},
		{name: "a lower number", offered: four},
		{name: "another cluster's", offered: foreign.revision(6), wantErr: "not signed by this cluster's operator"},
		{name: "a newer format", offered: first.sign(spec.Revision{Version: spec.RevisionFormat + 1, Number: 6}), wantErr: "use a newer release"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			r := diskRig{t, first.bundle, t.TempDir()}
			r.accept(r.open(), four)
			r.accept(r.open(), five)
			d := r.open()
			before := d.snapshot()
			newer, err := d.accept(tt.offered)
			if newer != tt.newer || (err == nil) != (tt.wantErr == "") || err != nil && !strings.Contains(err.Error(), tt.wantErr) {
				t.Errorf("got %t, %v; want %t, %q", newer, err, tt.newer, tt.wantErr)
			}

			current, previous := five, four
			if tt.newer {
				current, previous = tt.offered, five
			}
			if r.read(revisionFile) != r.json(current) || r.read(previousRevisionFile) != r.json(previous) {
				t.Error("the disk does not hold the newest revision and the one before it")
			}
			if !reflect.DeepEqual(d.snapshot().revision, r.open().snapshot().revision) {
				t.Error("memory and disk differ")
			}
			woken := false
			select {
			case <-before.revised:
				woken = true
			default:
			}
			if woken != tt.newer {
				t.Errorf("those who wait for a revision were woken: %t", woken)
			}
		})
	}
}

func TestDiskRemembersNothingThatItCouldNotWrite(t *testing.T) {
	for _, blocked := range []string{revisionFile, previousRevisionFile} {
		t.Run(blocked, func(t *testing.T) {
			r := newDiskRig(t)
			d := r.open()
			r.accept(d, r.revision(1))
			before := d.snapshot()
			// Not even root can rename a file over a directory.
			for _, name := range []string{blocked, stateFile, bundleFile} {
				r.must(errors.Join(os.RemoveAll(d.path(name)), os.Mkdir(d.path(name), 0o700)))
			}
			_, err := d.accept(r.revision(2))
			if err == nil || d.update(func(s *state) { s.KubernetesCA = "ca" }) == nil || d.keepBundle([]byte(r.json(r.bundle))) == nil {
				t.Error("a write that failed was not reported")
			}
			if !reflect.DeepEqual(d.snapshot(), before) {
				t.Error("memory is ahead of the disk")
			}
			if err := d.update(func(s *state) { s.KubernetesCA = "" }); err != nil {
				t.Errorf("it tried to write a state that had not changed: %v", err)
			}
		})
	}
}

func TestDiskKeepsAllForTheNextStartAndForRootAlone(t *testing.T) {
	r := newDiskRig(t)
	d := r.open()
	r.must(d.update(func(s *state) { s.Machine.Name, s.KubernetesCA = "m0", "ca" }))
	r.must(d.keepBundle([]byte(r.json(r.bundle))))
	r.accept(d, r.revision(1))
	key, err := d.machineKey()
	if err == nil {
		err = d.keepKey()
	}
	r.must(err)
	if err := d.keepBundle([]byte(r.json(newDiskRig(t).bundle))); err == nil {
		t.Error("it took another cluster's bundle")
	}

	again := r.open()
	if got := again.snapshot(); !reflect.DeepEqual(got.state, d.snapshot().state) || !reflect.DeepEqual(got.bundle, r.bundle) || got.revision.Number != 1 {
		t.Errorf("it starts again with %+v and revision %d, or another bundle", got.state, got.revision.Number)
	}
	if same, err := again.machineKey(); err != nil || !reflect.DeepEqual(same.Public(), key.Public()) {
		t.Errorf("the machine has a new key: %v", err)
	}
	for _, name := range []string{".", stateFile, bundleFile, revisionFile, keyFile} {
		info, err := os.Stat(d.path(name))
		r.must(err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
}

func TestDiskNamesAFileThatItCannotUse(t *testing.T) {
	own, foreign := newDiskRig(t), newDiskRig(t)
	const newer, away = "use a newer release", "move it away"
	for _, tt := range []struct{ name, file, data, want string }{
		{"an empty state", stateFile, "", away},
		{"a state cut short", stateFile, `{"version":1,"mach`, away},
		{"a state with no version", stateFile, `{}`, "no format version"},
		{"a state of a newer format", stateFile, `{"version":2}`, newer},
		{"a state of a newer format and another shape", stateFile, `{"version":2,"peers":{}}`, newer},
		{"a bundle cut short", bundleFile, own.json(own.bundle)[:1000], "damaged"},
		{"another cluster's bundle", bundleFile, own.json(foreign.bundle), "another cluster's"},
		{"a bundle of a newer format", bundleFile, `{"version":2}`, newer},
		{"a revision cut short", revisionFile, `{"document":"e3`, away},
		{"another cluster's revision", revisionFile, own.json(foreign.revision(1)), "not signed"},
		{"a revision of a newer format", revisionFile, own.json(own.sign(spec.Revision{Version: 2})), newer},
		// A new key would not be the one that the machine is pinned to.
		{"an empty key", keyFile, "", "put it back, or replace the machine"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := diskRig{t, own.bundle, t.TempDir()}
			r.write(tt.file, tt.data)
			d, err := openDisk(r.dir, r.bundle.Root.Certificate)
			if err == nil {
				_, err = d.machineKey()
			}
			if err == nil || !strings.Contains(err.Error(), filepath.Join(r.dir, tt.file)) || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v; want the file's path and %q", err, tt.want)
			}
			if r.read(tt.file) != tt.data {
				t.Error("the file was changed")
			}
		})
	}
}

func TestDiskOpensAFormat1State(t *testing.T) {
	r := newDiskRig(t)
	// This is as release 0.1.0 stores it. Never edit it: every later release must read it.
	r.write("state.json", `{"version":1,
		"machine":{"id":"i-1","name":"demo-control-00","pool":"control","role":"master","address":"10.0.0.2","publicAddress":"203.0.113.9"},
		"etcdServers":["10.0.0.9"],"kubernetesCA":"a PEM text\n",
		"peers":[{"name":"demo-apps-00","role":"worker","address":"10.0.0.7","podCIDR":"10.208.1.0/24"},
			{"name":"demo-control-00","role":"master","address":"10.0.0.2","podCIDR":"10.208.0.0/24"}]}`)
	address, pods := netip.MustParseAddr, netip.MustParsePrefix
	want := state{
		Version: 1,
		Machine: provider.Machine{
			ID: "i-1", Name: "demo-control-00", Pool: "control", Role: spec.RoleMaster,
			Address: address("10.0.0.2"), PublicAddress: address("203.0.113.9"),
		},
		EtcdServers: []netip.Addr{address("10.0.0.9")}, KubernetesCA: "a PEM text\n",
		Peers: []api.Peer{
			{Name: "demo-apps-00", Role: spec.RoleWorker, Address: address("10.0.0.7"), PodCIDR: pods("10.208.1.0/24")},
			{Name: "demo-control-00", Role: spec.RoleMaster, Address: address("10.0.0.2"), PodCIDR: pods("10.208.0.0/24")},
		},
	}
	got := r.open().snapshot().state
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if self, _ := got.self(); self != want.Peers[1] || !reflect.DeepEqual(got.masters(), []netip.Addr{self.Address}) {
		t.Errorf("it is %+v, and the masters are %v", self, got.masters())
	}
}
