// Package cluster is the cluster's stored state, in the layout of Apache Storm or JStorm.
// What Storm has no place for lies under /gale. See docs/zookeeper.md.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
)

const (
	stormsRoot       = "/storms"
	assignmentsRoot  = "/assignments"
	supervisorsRoot  = "/supervisors"
	workerBeatsRoot  = "/workerbeats"
	errorsRoot       = "/errors"
	nimbusesRoot     = "/nimbuses"
	leaderLockRoot   = "/leader-lock"
	credentialsRoot  = "/credentials"
	logConfigsRoot   = "/logconfigs"
	profilesRoot     = "/profilerconfigs"
	backpressureRoot = "/backpressure"
	blobsRoot        = "/blobstore"
	blobSequenceRoot = "/blobstoremaxkeysequencenumber"

	ownTopologiesRoot  = "/gale/topologies"
	ownAssignmentsRoot = "/gale/assignments"
	ownEventsRoot      = "/gale/events"
	ownBlobsRoot       = "/gale/blobs"
	historyPath        = "/gale/history"
	identityRoot       = "/gale/identity"
)

// ErrUnreadable marks stored state that gale cannot use. Trying again will not help.
var ErrUnreadable = errors.New("unreadable cluster state")

// State reads and writes the nodes of one cluster. It is safe for concurrent use.
type State struct {
	store store.Store
	// jstorm is nil unless the root has JStorm's layout.
	jstorm *jstormNodes
}

// New returns the state that s holds in Storm's layout. See [Open].
func New(s store.Store) *State { return &State{store: s} }

func (s *State) put(ctx context.Context, path string, v any) error {
	data, err := stormwire.Encode(v)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return s.store.Put(ctx, path, data)
}

func (s *State) announce(ctx context.Context, path string, v any) error {
	data, err := stormwire.Encode(v)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return s.store.Announce(ctx, path, data)
}

func (s *State) get(ctx context.Context, path string, v any) error {
	data, err := s.store.Get(ctx, path)
	if err != nil {
		return err
	}
	if err := stormwire.Decode(data, v); err != nil {
		return fmt.Errorf("%w: %s: %w", ErrUnreadable, path, err)
	}
	return nil
}

// eachChild decodes the children of a node in order. It passes over those that
// vanish meanwhile or cannot be read, so that one stranger hides no others.
func eachChild[T any](ctx context.Context, s *State, parent string, visit func(name string, v T)) error {
	return eachRead(ctx, s.store, parent, func(name string, v *T) error { return s.get(ctx, parent+"/"+name, v) }, visit)
}

func eachRead[T any](ctx context.Context, s store.Store, parent string, read func(name string, v *T) error, visit func(name string, v T)) error {
	names, err := s.Children(ctx, parent)
	if err != nil {
		return err
	}
	values, err := readAll(names, func(name string) (*T, error) {
		v := new(T)
		err := read(name, v)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrUnreadable) {
			return nil, nil
		}
		return v, err
	})
	for i, v := range values {
		if v != nil {
			visit(names[i], *v)
		}
	}
	return err
}

// readsInFlight hides the round trips to ZooKeeper, on which a takeover would otherwise wait.
const readsInFlight = 32

func readAll[T any](names []string, read func(name string) (T, error)) ([]T, error) {
	values := make([]T, len(names))
	var reads errgroup.Group
	var failed atomic.Bool
	reads.SetLimit(readsInFlight)
	for i := 0; i < len(names) && !failed.Load(); i++ {
		reads.Go(func() (err error) {
			values[i], err = read(names[i])
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return values, nil
}

func (s *State) deleteAll(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		if err := s.store.Delete(ctx, path); err != nil {
			return err
		}
	}
	return nil
}
