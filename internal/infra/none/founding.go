package none

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

const grantLife = time.Hour

// record takes a lost record for a right that was given: only the one made with the keys says otherwise.
func (c *Cluster) record(ctx context.Context) (api.Founding, error) {
	record, err := api.ReadFounding(ctx, c.records)
	if errors.Is(err, store.ErrNotFound) {
		return api.Founding{Generation: 1, State: api.Named}, nil
	}
	return record, err
}

// answering notes that the cluster is founded, the first time that a server says so.
// From then on, silence is an error and not a cluster that is yet to be made.
func (c *Cluster) answering(ctx context.Context) (*survey, error) {
	found := c.ask(ctx)
	record, err := c.record(ctx)
	if err != nil {
		return nil, err
	}
	if record.State == api.Founded && len(found.servers) == 0 {
		return nil, c.noAnswer(found)
	}
	if err := found.checkOneCluster(); err != nil {
		return nil, err
	}
	for _, server := range found.servers {
		if seen := server.Founding; seen.State == api.Founded && (record.State != api.Founded || record.Generation < seen.Generation) {
			return found, seen.Replace(ctx, c.records)
		}
	}
	return found, nil
}

// checkOneCluster finds servers that `bundle --anew` was wrongly told to give up.
func (s *survey) checkOneCluster() error {
	for _, server := range s.servers {
		if first := s.servers[0]; server.Founding.Machine != first.Founding.Machine && server.Founding.Machine != "" && first.Founding.Machine != "" {
			return fmt.Errorf("%s and %s run two clusters under the same keys, of generations %d and %d\n"+
				"  fix: run `nodeagent reset --force` on each machine of the one that you give up",
				first.host, server.host, first.Founding.Generation, server.Founding.Generation)
		}
	}
	return nil
}

// Starter returns the file for the first control-plane machine. The right to found is given
// once, unless the user says with anew that nothing is left of what it may have founded.
func (c *Cluster) Starter(ctx context.Context, first *spec.Revision, anew bool) (*api.Starter, error) {
	bundle, err := json.Marshal(c.bundle)
	if err != nil {
		return nil, err
	}
	starter := &api.Starter{Version: api.StarterFormat, Bundle: bundle}
	if found := c.ask(ctx); len(found.servers) > 0 {
		if anew {
			return nil, fmt.Errorf("%s still runs this cluster, so no other is founded: run `nodeagent reset` on each machine first", found.servers[0].host)
		}
		starter.Revision = found.newest().Revision
		_, err := c.answering(ctx)
		return starter, err
	}

	record, err := c.record(ctx)
	if err != nil {
		return nil, err
	}
	if record.State != "" && !anew {
		return nil, fmt.Errorf("the right to found this cluster may have been used, but %w\n"+
			"  fix: if it was never founded, or all its machines are reset or gone, run `ignitegen bundle --anew`", c.noAnswer(c.last))
	}
	record.Generation++
	record.State, record.Machine, record.EtcdCluster = api.Named, c.spec.None.Servers[0], 0
	if err := record.Write(ctx, c.records); err != nil {
		return nil, fmt.Errorf("name the founder: %w; run this again", err)
	}
	starter.Grant = &api.Grant{Generation: record.Generation, Server: record.Machine, Until: time.Now().Add(grantLife)}
	starter.Revision, err = c.bundle.SignRevision(first)
	return starter, err
}
