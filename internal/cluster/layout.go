package cluster

import (
	"context"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/storm"
)

// A Layout reads and writes the nodes that Storm and JStorm store differently. Its arguments and results have
// Storm's types in either layout. A ZooKeeper root has exactly one layout: [StormLayout], or the one in the
// package jstormlayout.
//
// Callers use the stores of [State], which add gale's own nodes and keep the order of the writes.
type Layout interface {
	// Family returns the family of the legacy daemons and workers that can read this layout, such as [jvm.Storm].
	Family() string
	// Store returns a view in which the nodes that need no translation have the paths that Storm gives them.
	Store() store.Store

	TopologyLayout
	AssignmentLayout
	SupervisorLayout
	ErrorLayout
	NimbusLayout
}

// TopologyLayout stores which topologies exist, and their status.
type TopologyLayout interface {
	// RejectForeign fails with [ErrUnreadable] if the root also holds topologies in another layout.
	RejectForeign(ctx context.Context) error
	// TopologyIDs returns the sorted ids of the live topologies.
	TopologyIDs(ctx context.Context) ([]string, error)
	// Base returns a topology's status.
	Base(ctx context.Context, id string) (storm.StormBase, error)
	// PutBase stores a topology's status, and thereby makes it exist. Its record must be stored first.
	PutBase(ctx context.Context, id string, base storm.StormBase) error
	// RemoveTopology deletes a topology's status and assignment.
	RemoveTopology(ctx context.Context, id string) error
	// PurgeTopology deletes the nodes that only this layout has for a topology that no longer exists.
	PurgeTopology(ctx context.Context, id string) error
}

// AssignmentLayout stores the copy of each assignment that legacy daemons and stock workers read.
type AssignmentLayout interface {
	// AssignmentIDs returns the sorted ids of the topologies that have an assignment.
	AssignmentIDs(ctx context.Context) ([]string, error)
	// Assignment returns a topology's assignment, or [store.ErrNotFound].
	Assignment(ctx context.Context, id string) (storm.Assignment, error)
	// PutAssignment stores an assignment. codeDir is Nimbus's storm.local.dir.
	PutAssignment(ctx context.Context, id string, a Assignment, owner, codeDir string) error
}

// SupervisorLayout stores the live supervisors and the drained hosts.
type SupervisorLayout interface {
	// SupervisorIDs returns the sorted ids of the live supervisors.
	SupervisorIDs(ctx context.Context) ([]string, error)
	// SupervisorInfo returns what a supervisor has announced, or [store.ErrNotFound].
	SupervisorInfo(ctx context.Context, id string) (storm.SupervisorInfo, error)
	// AnnounceSupervisor writes a supervisor's ephemeral node.
	AnnounceSupervisor(ctx context.Context, id string, info storm.SupervisorInfo) error
	// WatchSupervisors signals when a supervisor may have joined or left, until ctx ends.
	WatchSupervisors(ctx context.Context) <-chan struct{}
	// Drained returns the hosts that must run no workers.
	Drained(ctx context.Context) (map[string]bool, error)
	// SetDrained adds a host to the drained ones, or removes it from them.
	SetDrained(ctx context.Context, host string, drained bool) error
}

// ErrorLayout stores the errors that components report. Secrets are masked in the errors that it returns.
type ErrorLayout interface {
	// ReportError stores an error, and drops the component's oldest ones.
	ReportError(ctx context.Context, topologyID, component string, report storm.ErrorInfo) error
	// Errors returns at most [ErrorsKept] errors of a component, newest first.
	Errors(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error)
	// LastError is like Errors, but returns at most one.
	LastError(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error)
}

// NimbusLayout says how legacy daemons and clients find a Nimbus.
type NimbusLayout interface {
	// JavaAddress returns the address at which they reach the Nimbus whose own service is at self.
	JavaAddress(self Address) Address
	// JavaLeader returns the address of the Nimbus that they take for the leader, if there is one.
	JavaLeader(ctx context.Context) (leader Address, elected bool, err error)
}
