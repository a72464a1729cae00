package cluster

import (
	"context"
	"errors"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/observe/condition"
)

// PutEvents stores a topology's latest events, and its counts of exits, restarts and rollbacks.
func (s *State) PutEvents(ctx context.Context, id string, r condition.Record) error {
	return putOwn(ctx, s, ownEventsRoot+"/"+id, r)
}

// Events returns what [State.PutEvents] has stored, by topology id. A node that cannot be read is left out, since a topology runs without it.
func (s *State) Events(ctx context.Context) (map[string]condition.Record, error) {
	ids, err := s.store.Children(ctx, ownEventsRoot)
	if err != nil {
		return nil, err
	}
	records, err := readAll(ids, func(id string) (condition.Record, error) {
		r, err := getOwn[condition.Record](ctx, s, ownEventsRoot+"/"+id)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrUnreadable) {
			return condition.Record{}, nil
		}
		return r, err
	})
	byID := map[string]condition.Record{}
	for i, r := range records {
		byID[ids[i]] = r
	}
	return byID, err
}
