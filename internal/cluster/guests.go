package cluster

import (
	"context"

	"github.com/gale/gale/internal/cluster/store"
)

// AdmitWorkers opens the nodes of a topology that are yet to be created to those who log in to ZooKeeper with payload.
func (s *State) AdmitWorkers(ctx context.Context, id, payload string) error {
	if err := s.store.Put(ctx, store.GuestsRoot+"/"+id, []byte(store.Digest(payload))); err != nil {
		return err
	}
	// Its workers would create these, and may not.
	for _, path := range []string{
		backpressureRoot + "/" + id, stormsRoot, assignmentsRoot, supervisorsRoot, workerBeatsRoot, errorsRoot, blobsRoot, nimbusesRoot, logConfigsRoot,
	} {
		if err := s.store.Put(ctx, path, nil); err != nil {
			return err
		}
	}
	return nil
}

// CheckACLs is [store.CheckACLs].
func (s *State) CheckACLs(ctx context.Context, fix bool) ([]string, error) {
	return store.CheckACLs(ctx, s.store, fix)
}
