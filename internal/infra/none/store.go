package none

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/store"
)

// serverStore offers what the servers know as a store does. Only the revision can be written.
type serverStore struct{ *Cluster }

func (s serverStore) Get(ctx context.Context, key string) (data []byte, tag store.ETag, err error) {
	found, err := s.answering(ctx)
	if err != nil {
		return nil, tag, err
	}
	for _, server := range found.servers {
		switch {
		case key == api.RevisionKey:
			data, err = json.Marshal(found.newest().Revision)
		case key == api.FoundingKey && server.Founding.State == api.Founded:
			data, err = json.Marshal(server.Founding)
		case key == api.ReportsPrefix+server.Machine.ID:
			data, err = json.Marshal(server.Report)
		default:
			continue
		}
		return data, tag, err
	}
	return nil, tag, fmt.Errorf("%s is %w", key, store.ErrNotFound)
}

func (s serverStore) List(ctx context.Context, prefix string) (keys []string, err error) {
	for _, server := range s.ask(ctx).servers {
		if key := api.ReportsPrefix + server.Machine.ID; strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

func (s serverStore) Put(_ context.Context, key string, _ []byte) error {
	return fmt.Errorf("provider none has no store for %s", key)
}

// PutIf needs no tag: a server refuses a second revision of one number, and all operators go to the same one first.
func (s serverStore) PutIf(ctx context.Context, key string, data []byte, _ store.ETag) error {
	var signed pki.SignedRevision
	found, err := s.answering(ctx)
	if err != nil {
		return err
	}
	if key != api.RevisionKey || json.Unmarshal(data, &signed) != nil || len(found.servers) == 0 {
		return s.Put(ctx, key, data)
	}
	s.last = nil
	return found.newest().client.Revise(ctx, signed)
}
