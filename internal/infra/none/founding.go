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

func (c *Cluster) record(ctx context.Context) (api.Founding, error) {
	record, err := api.ReadFounding(ctx, c.records)
	if errors.Is(err, store.ErrNotFound) {
		return record, nil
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
	for _, server := range found.servers {
		if seen := server.Founding; seen.State == api.Founded && (record.State != api.Founded || record.Generation < seen.Generation) {
			return found, seen.Replace(ctx, c.records)
		}
	}
	return found, nil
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
	now, founder := time.Now(), c.spec.None.Servers[0]
	if record.State == "" || anew {
		record.Generation++
		record.State, record.Machine, record.Until, record.EtcdCluster = api.Named, founder, now.Add(grantLife), 0
		if err := record.Write(ctx, c.records); err != nil {
			return nil, fmt.Errorf("name the founder: %w; run this again", err)
		}
	}
	if record.State != api.Named || record.Machine != founder || now.After(record.Until) {
		return nil, fmt.Errorf("the right to found this cluster was given before, so it may exist, but %w\n"+
			"  fix: if it was never founded, or all its machines are reset or gone, run `ignitegen bundle --anew`", c.noAnswer(c.last))
	}
	starter.Grant = &api.Grant{Generation: record.Generation, Server: founder, Until: record.Until}
	starter.Revision, err = c.bundle.SignRevision(first)
	return starter, err
}
