package cluster

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/ignitegen/ignitegen/internal/api"
)

// named returns a provider on which c-m-00 is named, and has not founded yet.
func named(t *testing.T) *fake {
	f := newFake(t)
	f.killed(f.cluster(demo).up, is("put founding"), true)
	equal(t, "the named machine", f.record().Machine, f.machine("c-m-00").ID)
	return f
}

func TestAnotherIsNamedWhenTheFounderIsGone(t *testing.T) {
	f := named(t)
	f.lose("c-m-00")
	must(t, f.cluster(demo).up(t.Context()))
	equal(t, "founders", f.founders, []string{"c-m-01"})
	equal(t, "the generation", f.record().Generation, 1)
}

func TestAStoppedFounderIsNotGone(t *testing.T) {
	f := named(t)
	f.machine("c-m-00").Running = false
	must(t, f.cluster(demo).up(t.Context()))
	equal(t, "founders", f.founders, []string{"c-m-00"})
}

func TestAFounderThatFoundsAtTheLastMomentIsNotOverruled(t *testing.T) {
	f := named(t)
	f.lose("c-m-00") // from the listing only
	late := f.record()
	late.State = api.Founded
	f.around = func(call string, do func() error) error {
		if call == "put founding" {
			must(t, late.Write(t.Context(), f.dir))
		}
		return do()
	}
	wantError(t, f.cluster(demo).up(t.Context()), "name the founder", "by somebody else")
	equal(t, "the founder", f.record().Machine, late.Machine)
}

func TestAnEtcdPoolFoundsAndNotTheMasters(t *testing.T) {
	f := running(t, demo+"- {name: e, role: etcd}\n")
	equal(t, "founders", f.founders, []string{"c-e-00"})
}

func TestALostRecordNeverFoundsAgain(t *testing.T) {
	for _, tt := range []struct {
		name string
		then func(*fake)
		want string
	}{
		{"the machines hold data", func(*fake) {}, "c-m-00 holds etcd data"},
		{"one stopped machine holds data", func(f *fake) {
			f.lose("c-m-00")
			f.machine("c-m-01").etcdData, f.machine("c-m-02").Running = false, false
		}, "c-m-02 holds etcd data"},
		{"only backups are left", func(f *fake) {
			f.machines = nil
			f.put(api.BackupsPrefix+"first", "snapshot")
		}, "it has backups"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := running(t, demo)
			must(t, os.Remove(filepath.Join(string(f.dir), api.FoundingKey)))
			tt.then(f)
			for range 2 {
				wantError(t, f.cluster(demo).up(t.Context()), tt.want, "no new etcd is founded")
			}
			equal(t, "writes of the record", f.changed("put founding"), nil)
		})
	}
}

func TestAnOldReportDoesNotShowThatThereIsNoData(t *testing.T) {
	f := newFake(t)
	f.killed(f.cluster(demo).up, is("put founding"), false)
	f.runAgents()
	f.machine("c-m-02").mute = true

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	looks := 0
	f.around = func(call string, do func() error) error {
		if call == "list "+api.ReportsPrefix {
			if looks++; looks == 3 {
				cancel()
			}
		}
		return do()
	}
	wantError(t, f.cluster(demo).up(ctx), "c-m-02 has not reported")
	equal(t, "writes of the record", f.changed("put founding"), nil)
}

func TestALostMemberIsNotMadeAnew(t *testing.T) {
	f := running(t, demo)
	f.lose("c-m-00")
	wantError(t, f.cluster(demo).up(t.Context()), "c-m-00 was an etcd member and is gone")
	equal(t, "changes", f.changes, nil)
}
