package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/store"
	"github.com/ignitegen/ignitegen/internal/wait"
)

// Down removes the cluster. The record is closed first, so that nothing founds meanwhile.
func (c *Cluster) Down(ctx context.Context) error {
	release, err := c.Infra.Exclusive(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := c.advance(ctx, api.Ending); err != nil {
		return err
	}
	if err := c.Infra.RemoveMachines(ctx); err != nil {
		return fmt.Errorf("%w; run `ignitegen down --yes` again", err)
	}
	if err := c.advance(ctx, api.Ended); err != nil {
		return err
	}
	return c.Infra.Remove(ctx)
}

func (c *Cluster) advance(ctx context.Context, to api.FoundingState) error {
	return wait.For(ctx, "the founding record to say "+string(to), 30*time.Second, func(ctx context.Context) error {
		record, err := c.founding(ctx)
		if errors.Is(err, store.ErrDamaged) {
			err = nil // what it said no longer matters
		}
		if err != nil || record.State == api.Ended {
			return err
		}
		record.State = to
		return record.Write(ctx, c.Infra.Store())
	})
}
