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

// The paths of Storm's nodes, and of gale's own under /gale.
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

	galeTopologiesRoot  = "/gale/topologies"
	galeAssignmentsRoot = "/gale/assignments"
	galeEventsRoot      = "/gale/events"
	galeBlobsRoot       = "/gale/blobs"
	historyPath         = "/gale/history"
	identityRoot        = "/gale/identity"
)

// nodes is a store that can also encode and decode Thrift structs as Storm stores them.
type nodes struct{ store.Store }

func (s nodes) put(ctx context.Context, path string, v any) error {
	data, err := stormwire.Encode(v)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return s.Put(ctx, path, data)
}

func (s nodes) announce(ctx context.Context, path string, v any) error {
	data, err := stormwire.Encode(v)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return s.Announce(ctx, path, data)
}

func (s nodes) get(ctx context.Context, path string, v any) error {
	data, err := s.Get(ctx, path)
	if err != nil {
		return err
	}
	if err := stormwire.Decode(data, v); err != nil {
		return fmt.Errorf("%w: %s: %w", ErrUnreadable, path, err)
	}
	return nil
}

func (s nodes) deleteAll(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		if err := s.Delete(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// formatVersion is field 1 of each node under /gale. Raise it when an older gale must refuse to read the nodes.
const formatVersion = 1

// versioned is the content of a node under /gale.
type versioned[T any] struct {
	Version int32 `thrift:"1,required"`
	Value   T     `thrift:"2,required"`
}

func putVersioned[T any](ctx context.Context, s nodes, path string, v T) error {
	return s.put(ctx, path, versioned[T]{formatVersion, v})
}

func getVersioned[T any](ctx context.Context, s nodes, path string) (T, error) {
	var node versioned[T]
	err := s.get(ctx, path, &node)
	// The version comes first, so it is known even if the rest makes no sense.
	if node.Version > formatVersion {
		err = fmt.Errorf("%w: %s has format %d, and this gale knows only %d: upgrade it", ErrUnreadable, path, node.Version, formatVersion)
	}
	return node.Value, err
}

func getVersionedChildren[T any](ctx context.Context, s nodes, parent string) ([]T, error) {
	names, err := s.Children(ctx, parent)
	if err != nil {
		return nil, err
	}
	return readAll(names, func(name string) (T, error) { return getVersioned[T](ctx, s, parent+"/"+name) })
}

// eachChild decodes the children of a node, and visits them in order. See [eachRead] for those that it skips.
func eachChild[T any](ctx context.Context, s nodes, parent string, visit func(name string, v T)) error {
	names, err := s.Children(ctx, parent)
	if err != nil {
		return err
	}
	return eachRead(names, func(name string, v *T) error { return s.get(ctx, parent+"/"+name, v) }, visit)
}

// eachRead reads the named nodes concurrently, and visits them in order. It skips those that vanish meanwhile or
// cannot be decoded, so that one foreign node hides no others.
func eachRead[T any](names []string, read func(name string, v *T) error, visit func(name string, v T)) error {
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

// readsInFlight limits concurrent reads. They hide the round trips to ZooKeeper, which would slow a new leader's start.
const readsInFlight = 32

// readAll calls read for each name concurrently, and returns the results in the order of the names.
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
