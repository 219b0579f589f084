package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/infra"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// Status is how a cluster is.
type Status struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	// Problem is what is wrong with the cluster as a whole.
	Problem   string          `json:"problem,omitempty"`
	Revision  int             `json:"revision"`
	Endpoints infra.Endpoints `json:"endpoints"`
	Etcd      EtcdStatus      `json:"etcd"`
	Machines  []MachineStatus `json:"machines"`

	// vacancies name the pools that wait for the user to join machines.
	vacancies []string
}

// EtcdStatus is how etcd is.
type EtcdStatus struct {
	State      api.FoundingState `json:"state,omitempty"`
	Generation int               `json:"generation"`
	// Voters name the members that serve, of Wanted.
	Voters []string `json:"voters"`
	Wanted int      `json:"wanted"`
}

// MachineStatus is how a machine is.
type MachineStatus struct {
	Name               string     `json:"name"`
	Pool               string     `json:"pool"`
	Role               spec.Role  `json:"role"`
	Address            netip.Addr `json:"address"`
	Ready              bool       `json:"ready"`
	CertificatesExpire time.Time  `json:"certificatesExpire,omitzero"`
	// Problem says how far it got and why, unless it is ready.
	Problem string `json:"problem,omitempty"`

	// silent is set if it exists, and has no fresh report.
	silent *infra.Machine
	broken bool
}

// Status asks the provider and the store, and looks into machines that do not report.
func (c *Cluster) Status(ctx context.Context) (*Status, error) {
	status, err := c.reported(ctx)
	if err == nil {
		c.diagnose(ctx, status)
	}
	return status, err
}

func (c *Cluster) reported(ctx context.Context) (*Status, error) {
	status := &Status{Name: c.Spec.Name, Etcd: EtcdStatus{Voters: []string{}}, Machines: []MachineStatus{}}
	revision, _, err := c.deployed(ctx)
	if err != nil {
		return nil, err
	}
	if revision == nil {
		status.Problem = "the cluster does not exist: " + c.howToBegin()
		return status, nil
	}
	record, err := c.founding(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := c.Infra.Machines(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := c.reports(ctx)
	if err != nil {
		return nil, err
	}

	status.Revision, status.Etcd.State, status.Etcd.Generation = revision.Number, record.State, record.Generation
	status.Etcd.Wanted = revision.Spec.Count(revision.Spec.EtcdRole())
	if status.Endpoints, err = c.Infra.Endpoints(ctx); err != nil {
		status.Problem = err.Error()
	} else if record.State != api.Founded {
		status.Problem = "etcd is not founded"
	}
	if !revision.Spec.MakesMachines() {
		status.Etcd.Wanted = max(status.Etcd.Wanted, len(slices.DeleteFunc(slices.Clone(machines), func(m infra.Machine) bool { return m.Role != revision.Spec.EtcdRole() })))
		status.vacancies = vacancies(&revision.Spec, machines)
		status.Problem = cmp.Or(status.Problem, strings.Join(status.vacancies, "\n"))
	}
	status.Healthy = status.Problem == ""
	for _, s := range slotsOf(&revision.Spec, machines) {
		m := MachineStatus{Name: s.name, Pool: s.pool.Name, Role: s.pool.Role, Problem: "it does not exist: run `ignitegen up`", broken: true}
		if s.machine != nil {
			report := reports[s.machine.ID]
			if m.judge(s.machine, report, revision.Number); m.silent == nil && report.EtcdVoter {
				status.Etcd.Voters = append(status.Etcd.Voters, s.name)
			}
		}
		status.Healthy = status.Healthy && m.Ready
		status.Machines = append(status.Machines, m)
	}
	return status, nil
}

func vacancies(s *spec.Spec, machines []infra.Machine) (lines []string) {
	for _, pool := range s.Pools {
		want := pool.Count
		if pool.Role.ControlPlane() {
			want = s.Expected(pool)
		}
		if have := len(givenSlots(pool, machines)); have < want {
			lines = append(lines, fmt.Sprintf("pool %q has %d of %d machines: join one with the line from `ignitegen token --pool %[1]s`", pool.Name, have, want))
		}
	}
	return lines
}

func (m *MachineStatus) judge(machine *infra.Machine, report api.Report, revision int) {
	m.Address, m.broken = machine.Address, !machine.Running
	if !machine.Running || report.Time.Before(machine.Booted) || time.Since(report.Time) > api.ReportStale {
		m.silent, m.Problem = machine, "it does not report"
		return
	}
	m.CertificatesExpire, m.broken = report.CertificatesExpire, report.Broken()
	switch {
	case !report.Ready:
		m.Problem = report.Story()
	case report.Revision != revision:
		m.Problem = fmt.Sprintf("it is at revision %d, not %d", report.Revision, revision)
	default:
		m.Ready, m.Problem = true, ""
	}
}

func (c *Cluster) diagnose(ctx context.Context, status *Status) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range status.Machines {
		if m := &status.Machines[i]; m.silent != nil {
			group.Go(func() error {
				m.Problem += "\n" + c.Infra.Diagnose(ctx, *m.silent)
				return nil
			})
		}
	}
	_ = group.Wait()
}

// reports returns each machine's newest report, by its id.
func (c *Cluster) reports(ctx context.Context) (map[string]api.Report, error) {
	keys, err := c.Infra.Store().List(ctx, api.ReportsPrefix)
	if err != nil {
		return nil, err
	}
	newest := map[string]api.Report{}
	for _, key := range keys {
		own, _, err := store.GetJSON[api.Report](ctx, c.Infra.Store(), key)
		if errors.Is(err, store.ErrNotFound) {
			continue // its machine has fallen silent since the listing
		} else if err != nil {
			return nil, err
		}
		for _, report := range append(own.Workers, own) {
			if report.Time.After(newest[report.Machine].Time) {
				newest[report.Machine] = report
			}
		}
	}
	return newest, nil
}
