package cluster

import (
	"context"
	"errors"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/gale"
)

// Readers are the users and groups who may see a topology's logs.
type Readers struct {
	Users  []string `thrift:"1,optional"`
	Groups []string `thrift:"2,optional"`
}

// PastTopology is a topology that was killed.
type PastTopology struct {
	ID        string      `thrift:"1,required"`
	EndedSecs int64       `thrift:"2,required"`
	Readers   Readers     `thrift:"3,required"`
	Former    SlotHistory `thrift:"4,optional"`
}

// EventRecord is the stored part of a topology's health: its latest events, and its counts of exits, restarts and
// rollbacks. Its maps and lists are replaced, never changed, so a copy is a snapshot.
type EventRecord struct {
	History gale.History `thrift:"1,required"`
	// Counted says, by worker address, how much of each worker's counts History includes. A new leader therefore
	// counts nothing twice.
	Counted map[string]ProcessCounts `thrift:"2,required"`
}

// ProcessCounts holds the counts of one worker process.
type ProcessCounts struct {
	StartedSecs int64            `thrift:"1,required"`
	Restarts    map[string]int64 `thrift:"2,required"`
	Rollbacks   int64            `thrift:"3,required"`
}

// HistoryStore stores the killed topologies, and the events of the live ones.
type HistoryStore struct{ nodes nodes }

// Past returns the topologies that were killed, oldest first.
func (s *HistoryStore) Past(ctx context.Context) ([]PastTopology, error) {
	past, err := getVersioned[[]PastTopology](ctx, s.nodes, historyPath)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return past, err
}

// PutPast stores as many of the newest killed topologies as fit one node, and returns those.
func (s *HistoryStore) PutPast(ctx context.Context, past []PastTopology) ([]PastTopology, error) {
	for {
		err := putVersioned(ctx, s.nodes, historyPath, past)
		if !errors.Is(err, store.ErrTooLarge) {
			return past, err
		}
		past = past[(len(past)+1)/2:]
	}
}

// PutEvents stores a topology's events.
func (s *HistoryStore) PutEvents(ctx context.Context, id string, r EventRecord) error {
	return putVersioned(ctx, s.nodes, galeEventsRoot+"/"+id, r)
}

// Events returns the events of each topology by id. An unreadable node gives a zero record, since a topology can
// run without its events.
func (s *HistoryStore) Events(ctx context.Context) (map[string]EventRecord, error) {
	ids, err := s.nodes.Children(ctx, galeEventsRoot)
	if err != nil {
		return nil, err
	}
	records, err := readAll(ids, func(id string) (EventRecord, error) {
		r, err := getVersioned[EventRecord](ctx, s.nodes, galeEventsRoot+"/"+id)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrUnreadable) {
			return EventRecord{}, nil
		}
		return r, err
	})
	byID := map[string]EventRecord{}
	for i, r := range records {
		byID[ids[i]] = r
	}
	return byID, err
}
