package cluster

import (
	"errors"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// runAgents does what each running machine's agent would: found if named, join, and report.
func (f *fake) runAgents() {
	ctx := f.t.Context()
	var workers []api.Report
	var own []api.Report
	for _, m := range f.machines {
		if !m.Running || m.mute {
			continue
		}
		if record := f.record(); record.State == api.Named && record.Machine == m.ID {
			record.State = api.Founded
			must(f.t, record.Write(ctx, f.dir))
			f.founders = append(f.founders, m.Name)
		}
		founded := f.record().State == api.Founded
		m.etcdData = m.etcdData || founded && m.Role != spec.RoleWorker
		report := api.Report{
			Version: api.ReportFormat, Machine: m.ID, Time: time.Now(), Revision: f.revision().Number,
			Ready: founded, EtcdData: m.etcdData, EtcdVoter: m.etcdData && founded,
		}
		if m.edit != nil {
			m.edit(&report)
		}
		if m.Role == spec.RoleWorker {
			workers = append(workers, report)
		} else {
			own = append(own, report)
		}
	}
	for _, report := range own {
		report.Workers, workers = workers, nil // each worker talks to one master
		f.put(api.ReportsPrefix+report.Machine, report)
	}
}

func (f *fake) put(key string, value any) { must(f.t, store.PutJSON(f.t.Context(), f.dir, key, value)) }

func (f *fake) record() api.Founding {
	record, err := api.ReadFounding(f.t.Context(), f.dir)
	if !errors.Is(err, store.ErrNotFound) {
		must(f.t, err)
	}
	return record
}
