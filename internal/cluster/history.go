package cluster

import (
	"context"
	"errors"

	"github.com/gale/gale/internal/cluster/store"
)

// Readers are the users and groups who may see a topology's logs.
type Readers struct {
	Users  []string `thrift:"1,optional"`
	Groups []string `thrift:"2,optional"`
}

// PastTopology is one that was killed.
type PastTopology struct {
	ID        string      `thrift:"1,required"`
	EndedSecs int64       `thrift:"2,required"`
	Readers   Readers     `thrift:"3,required"`
	Former    SlotHistory `thrift:"4,optional"`
}

// History returns the topologies that were killed, oldest first.
func (s *State) History(ctx context.Context) ([]PastTopology, error) {
	past, err := getOwn[[]PastTopology](ctx, s, historyPath)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return past, err
}

// PutHistory stores the newest of past that fit one node, and returns those.
func (s *State) PutHistory(ctx context.Context, past []PastTopology) ([]PastTopology, error) {
	for {
		err := putOwn(ctx, s, historyPath, past)
		if !errors.Is(err, store.ErrTooLarge) {
			return past, err
		}
		past = past[(len(past)+1)/2:]
	}
}
