package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/storm"
)

// An Inspector reads single nodes as they are stored, for the commands that work while Nimbus is down.
type Inspector struct {
	nodes  nodes
	layout Layout
}

// NewInspector returns an inspector of the nodes in a layout.
func NewInspector(layout Layout) *Inspector { return &Inspector{nodes{layout.Store()}, layout} }

// SupervisorIDs returns the sorted ids of the live supervisors.
func (i *Inspector) SupervisorIDs(ctx context.Context) ([]string, error) {
	return i.layout.SupervisorIDs(ctx)
}

// Supervisor returns what a supervisor has announced.
func (i *Inspector) Supervisor(ctx context.Context, id string) (storm.SupervisorInfo, error) {
	info, err := i.layout.SupervisorInfo(ctx, id)
	return info, withPath(supervisorsRoot+"/"+id, err)
}

// AssignmentIDs returns the sorted ids of the topologies that have an assignment.
func (i *Inspector) AssignmentIDs(ctx context.Context) ([]string, error) {
	return i.layout.AssignmentIDs(ctx)
}

// Assignment returns the copy of a topology's assignment that legacy daemons read.
func (i *Inspector) Assignment(ctx context.Context, id string) (storm.Assignment, error) {
	a, err := i.layout.Assignment(ctx, id)
	return a, withPath(assignmentsRoot+"/"+id, err)
}

// CredentialKeys returns the sorted keys of a topology's credentials, and never their values.
func (i *Inspector) CredentialKeys(ctx context.Context, id string) ([]string, error) {
	stored, err := readNode[storm.Credentials](ctx, i.nodes, credentialsRoot+"/"+id)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return slices.Sorted(maps.Keys(stored.Creds)), err
}

// Children returns the names of the nodes under a path of Storm's layout.
func (i *Inspector) Children(ctx context.Context, node string) ([]string, error) {
	return i.nodes.Children(ctx, path.Join("/", node))
}

// Heartbeat returns the worker's heartbeat at a path of Storm's layout.
func (i *Inspector) Heartbeat(ctx context.Context, node string) (storm.ClusterWorkerHeartbeat, error) {
	return readNode[storm.ClusterWorkerHeartbeat](ctx, i.nodes, path.Join("/", node))
}

func readNode[T any](ctx context.Context, n nodes, node string) (v T, _ error) {
	data, err := n.Get(ctx, node)
	if err == nil {
		err = stormwire.Decode(data, &v)
	}
	return v, withPath(node, err)
}

func withPath(node string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", node, err)
	}
	return nil
}
