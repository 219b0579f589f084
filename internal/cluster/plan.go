package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/payload"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// Plan is the difference between the spec and the cluster.
type Plan struct {
	// Revision is the number that the cluster has afterwards.
	Revision    int  `json:"revision"`
	NewRevision bool `json:"newRevision"`
	// Create and Start name machines.
	Create []string `json:"create"`
	Start  []string `json:"start"`

	exists       bool
	slots        []slot
	userData     map[string][]byte
	seenRevision store.ETag
	founding     api.Founding
}

// Empty reports whether there is nothing to change.
func (p *Plan) Empty() bool { return !p.NewRevision && len(p.Create)+len(p.Start) == 0 }

func (p *Plan) String() string {
	if p.Empty() {
		return "  nothing to change"
	}
	var lines []string
	if p.NewRevision {
		lines = append(lines, fmt.Sprintf("  + revision %d", p.Revision))
	}
	for _, s := range p.slots {
		if s.machine == nil {
			lines = append(lines, fmt.Sprintf("  + %s (%s, %s)", s.name, s.pool.Role, payload.FormatOf(s.pool.OS)))
		} else if !s.machine.Running {
			lines = append(lines, fmt.Sprintf("  ~ %s: power on", s.name))
		}
	}
	return strings.Join(lines, "\n")
}

// Plan works out what Up would do, refuses what it cannot, and changes nothing.
func (c *Cluster) Plan(ctx context.Context) (*Plan, error) {
	p := &Plan{Revision: 1, NewRevision: true, Create: []string{}, Start: []string{}, userData: map[string][]byte{}}
	var err error
	for _, pool := range c.Spec.Pools {
		if !c.Spec.MakesMachines() {
			break
		}
		if p.userData[pool.Name], err = payload.Render(c.Spec, c.Lock, pool, ""); err != nil {
			return nil, err
		}
	}
	if err := c.Infra.Check(); err != nil {
		return nil, err
	}
	if p.founding, err = c.founding(ctx); err != nil {
		return nil, err
	}
	if p.founding.State == api.Ending || p.founding.State == api.Ended {
		return nil, errors.New("a `down` of this cluster was cut short: finish it with `ignitegen down --yes`, then run this again")
	}

	old, seen, err := c.deployed(ctx)
	if err != nil {
		return nil, err
	}
	if p.seenRevision, p.exists = seen, old != nil; p.exists {
		if p.NewRevision, err = growth(old, c.Revision(old.Number)); err != nil {
			return nil, err
		}
		if p.Revision = old.Number; p.NewRevision {
			p.Revision++
		}
	}

	machines, err := c.Infra.Machines(ctx)
	if err != nil {
		return nil, err
	}
	p.slots = slotsOf(c.Spec, machines)
	for _, s := range p.slots {
		if s.machine == nil {
			p.Create = append(p.Create, s.name)
		} else if !s.machine.Running {
			p.Start = append(p.Start, s.name)
		}
	}
	if i := slices.IndexFunc(p.slots, func(s slot) bool { return s.machine == nil && s.pool.Role == c.Spec.EtcdRole() }); i >= 0 && p.founding.State == api.Founded {
		return nil, fmt.Errorf("%s was an etcd member and is gone, and this release can neither replace a member nor restore etcd\n"+
			"  fix: to give the cluster and its data up, run `ignitegen down --yes`, then `ignitegen up`", p.slots[i].name)
	}
	return p, nil
}

// Revision is what the operator wants, under that number.
func (c *Cluster) Revision(number int) *spec.Revision {
	return &spec.Revision{
		Version: spec.RevisionFormat, Number: number, Spec: *c.Spec, Lock: *c.Lock,
		Mirror: c.Infra.MirrorURL(), Trust: c.Trust, Logins: c.Logins,
	}
}
