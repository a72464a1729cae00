package jstormd

import (
	"context"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/jstorm"
)

// jstormNodes are the ZooKeeper nodes that only JStorm's clients and workers ask about.
type jstormNodes interface {
	SupervisorConf(ctx context.Context, id string) (map[string]any, error)
	TaskErrors(ctx context.Context, id string, wanted func(task int32) bool) (map[int32][]jstormwire.TaskError, error)
	HasRecentError(ctx context.Context, id string, now time.Time) bool
	PutTaskHeartbeats(ctx context.Context, beats jstorm.TopologyTaskHbInfo, runtime string) error
}

// nodesOf returns JStorm's nodes in a layout. JStorm's clients may also call a cluster whose root has Storm's layout.
func nodesOf(layout cluster.Layout) jstormNodes {
	if own, ok := layout.(*jstormlayout.Layout); ok {
		return own
	}
	return noNodes{}
}

// noNodes answers for a root that has none of JStorm's nodes.
type noNodes struct{}

func (noNodes) SupervisorConf(context.Context, string) (map[string]any, error) {
	return nil, store.ErrNotFound
}

func (noNodes) TaskErrors(context.Context, string, func(int32) bool) (map[int32][]jstormwire.TaskError, error) {
	return nil, nil
}

func (noNodes) HasRecentError(context.Context, string, time.Time) bool { return false }

func (noNodes) PutTaskHeartbeats(context.Context, jstorm.TopologyTaskHbInfo, string) error {
	return nil
}
