// Package jstormlayout stores the cluster's state as JStorm does, so that JStorm's daemons and workers can read it.
//
// JStorm uses some of Storm's paths with another encoding, and has no place for much of what Storm's structs hold.
// So [Layout] keeps two sets of nodes. Storm's nodes are moved under /gale/storm, where JStorm does not look.
// JStorm's nodes are derived from them, and each is written after the node that it derives from. Reads go by JStorm's
// nodes where they have the answer, since a Nimbus of JStorm may have led meanwhile, and updates only those.
package jstormlayout

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/java/jvm"
)

// The paths that tell a root with this layout.
const (
	// BasesRoot has the status of each live topology.
	BasesRoot = "/topology"
	// TasksRoot has the task map of each topology.
	TasksRoot = "/tasks"
	// MasterPath holds the host:port at which the leading Nimbus serves JStorm's clients.
	MasterPath = "/nimbus_master"
	// StormNodesRoot holds the nodes of Storm's layout.
	StormNodesRoot = "/gale/storm"
)

const (
	assignmentsRoot = "/assignments"
	backupsRoot     = "/assignments_bak"
	supervisorsRoot = "/supervisors"
	heartbeatsRoot  = "/taskbeats"
	errorsRoot      = "/taskerrors"
	blacklistPath   = "/blacklist/blacklist"
)

// Layout is the [cluster.Layout] of JStorm. Its further methods read and write what only JStorm has.
type Layout struct {
	// root is the store with its real paths.
	root    store.Store
	storm   *cluster.StormLayout
	records *cluster.RecordStore
	port    int32
}

// New returns JStorm's layout in s. Every Nimbus serves JStorm's clients on port.
func New(s store.Store, port int32) *Layout {
	return &Layout{root: s, storm: cluster.NewStormLayout(relocated{s}), records: cluster.NewRecordStore(s), port: port}
}

// Family implements [cluster.Layout].
func (*Layout) Family() string { return jvm.JStorm }

// Store implements [cluster.Layout].
func (l *Layout) Store() store.Store { return l.storm.Store() }

func (l *Layout) put(ctx context.Context, path string, n jstormwire.Node) error {
	data, err := jstormwire.Encode(n)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return l.root.Put(ctx, path, data)
}

func (l *Layout) get(ctx context.Context, path string, n any) error {
	data, err := l.root.Get(ctx, path)
	if err != nil {
		return err
	}
	if err := jstormwire.Decode(data, n); err != nil {
		return fmt.Errorf("%w: %s is not as JStorm 2 writes it: %w", cluster.ErrUnreadable, path, err)
	}
	return nil
}

// JavaAddress implements [cluster.NimbusLayout].
func (l *Layout) JavaAddress(self cluster.Address) cluster.Address {
	return cluster.Address{Host: self.Host, Port: l.port}
}

// JavaLeader implements [cluster.NimbusLayout].
func (l *Layout) JavaLeader(ctx context.Context) (cluster.Address, bool, error) {
	text, err := Master(ctx, l.root)
	if err != nil || text == "" {
		return cluster.Address{}, false, err
	}
	return cluster.ParseLeader(MasterPath, text)
}

// BecomeMaster blocks until no other Nimbus holds [MasterPath], and then directs JStorm's clients to self.
// It takes the context of a term, and returns one that also ends when this Nimbus loses the node.
func BecomeMaster(term context.Context, s store.Store, self cluster.Address) (context.Context, error) {
	return s.Acquire(term, MasterPath, []byte(self.String()))
}

// Master returns the address in [MasterPath], or "" if no Nimbus leads.
func Master(ctx context.Context, s store.Store) (string, error) {
	data, err := s.Get(ctx, MasterPath)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return string(data), err
}
