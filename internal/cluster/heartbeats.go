package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// HeartbeatStore stores the workers' heartbeats under /workerbeats. They carry the executors' statistics.
type HeartbeatStore struct{ nodes nodes }

func workerBeatPath(topologyID, node string, port int32) string {
	return fmt.Sprintf("%s/%s/%s-%d", workerBeatsRoot, topologyID, node, port)
}

// Put stores the heartbeat of the worker in a slot.
func (s *HeartbeatStore) Put(ctx context.Context, node string, port int32, beat storm.ClusterWorkerHeartbeat) error {
	return s.nodes.put(ctx, workerBeatPath(beat.StormID, node, port), beat)
}

// Read returns the heartbeat of each slot, with nil for a slot that has none. With [pacemaker.ErrUnavailable], it
// still returns those that it has found.
func (s *HeartbeatStore) Read(ctx context.Context, topologyID string, slots []gale.Slot) ([]*storm.ClusterWorkerHeartbeat, error) {
	var paths []string
	for _, slot := range slots {
		paths = append(paths, workerBeatPath(topologyID, slot.Node, slot.Port))
	}
	var unavailable atomic.Pointer[error]
	beats, err := readAll(paths, func(path string) (*storm.ClusterWorkerHeartbeat, error) {
		beat := new(storm.ClusterWorkerHeartbeat)
		err := s.nodes.get(ctx, path, beat)
		switch {
		case errors.Is(err, pacemaker.ErrUnavailable):
			unavailable.Store(&err)
		case !errors.Is(err, store.ErrNotFound) && !errors.Is(err, ErrUnreadable):
			return beat, err
		}
		return nil, nil
	})
	if cause := unavailable.Load(); cause != nil && err == nil {
		err = *cause
	}
	return beats, err
}
