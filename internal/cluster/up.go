package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/store"
)

// UpOptions are what Up needs beside the spec and the lock.
type UpOptions struct {
	Bundle *pki.Bundle
	// Agent returns the pinned agent. It is called only if the store lacks it.
	Agent func(spec.Arch) ([]byte, error)
	// Timeout bounds the wait for the machines.
	Timeout time.Duration
}

// Up makes the cluster, and returns when it works.
func (c *Cluster) Up(ctx context.Context, options UpOptions) error {
	began := time.Now()
	if err := c.make(ctx, options); err != nil {
		return err
	}
	return c.awaitHealth(ctx, began, options.Timeout)
}

func (c *Cluster) make(ctx context.Context, options UpOptions) error {
	agents, err := c.missingAgents(ctx, options.Agent)
	if err != nil {
		return err
	}
	release, err := c.Infra.Exclusive(ctx)
	if err != nil {
		return err
	}
	defer release()
	// Planned again, since another command may have had its turn meanwhile.
	plan, err := c.Plan(ctx)
	if err != nil {
		return err
	}
	if err := c.Infra.Prepare(ctx, func(what string) { c.say("  ..  %s", what) }); err != nil {
		return err
	}

	// All that a machine will ask for is in the store before the machine exists.
	objects := c.Infra.Store()
	for key, agent := range agents {
		if err := objects.Put(ctx, key, agent); err != nil {
			return err
		}
	}
	if err := putChanged(ctx, objects, api.BundleKey, options.Bundle); err != nil {
		return err
	}
	revision := c.revision(plan.Revision)
	if plan.NewRevision {
		signed, err := options.Bundle.SignRevision(revision)
		if err != nil {
			return err
		}
		if err := store.PutJSONIf(ctx, objects, api.RevisionKey, signed, plan.seenRevision); err != nil {
			return err
		}
	}

	for _, s := range plan.slots {
		if s.machine == nil {
			if err := c.Infra.Create(ctx, s.name, s.pool, plan.userData[s.pool.Name]); err != nil {
				return fmt.Errorf("create %s: %w", s.name, err)
			}
		}
	}
	if err := c.writeHints(ctx, revision); err != nil {
		return err
	}
	if err := c.Infra.Start(ctx); err != nil {
		return err
	}
	return c.nameFounder(ctx, plan)
}

func (c *Cluster) missingAgents(ctx context.Context, read func(spec.Arch) ([]byte, error)) (map[string][]byte, error) {
	agents := map[string][]byte{}
	for _, arch := range c.Spec.Arches() {
		key := api.AgentKey(c.Lock.Agent.SHA256[arch])
		present, err := c.Infra.Store().List(ctx, key)
		if err == nil && len(present) == 0 {
			agents[key], err = read(arch)
		}
		if err != nil {
			return nil, err
		}
	}
	return agents, nil
}

func (c *Cluster) writeHints(ctx context.Context, revision *spec.Revision) error {
	machines, err := c.Infra.Machines(ctx)
	if err != nil {
		return err
	}
	hints := api.Hints{Version: api.HintsFormat, Downloads: map[string][]spec.Artifact{}}
	for _, m := range machines {
		if m.Role == spec.RoleMaster {
			hints.Masters = append(hints.Masters, m.Address)
		}
	}
	for _, pool := range c.Spec.Pools {
		if pool.Role == spec.RoleWorker {
			hints.Downloads[pool.Name] = revision.Downloads(pool)
		}
	}
	return putChanged(ctx, c.Infra.Store(), api.HintsKey, hints)
}

func putChanged[T any](ctx context.Context, s store.Store, key string, value T) error {
	want, err := json.Marshal(value)
	if err != nil {
		return err
	}
	have, _, err := s.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) || bytes.Equal(have, want) {
		return err
	}
	return s.Put(ctx, key, want)
}
