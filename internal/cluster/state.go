// Package cluster is the cluster's stored state: what Storm calls IStormClusterState. See docs/zookeeper.md.
//
// Start at [State], which lists one store for each kind of data. A caller should keep only the stores that it needs.
//
// Legacy daemons must be able to take the cluster back, so their nodes are written byte for byte as they would write
// them. Storm and JStorm disagree on some of those nodes, and a [Layout] hides the difference. What neither has a
// place for lies under /gale, in the same form in both layouts. The package layouts opens the state of a ZooKeeper
// root whose layout is not yet known.
package cluster

import (
	"errors"

	"github.com/gale/gale/internal/cluster/store"
)

// ErrUnreadable marks stored state that gale cannot use. Trying again will not help.
var ErrUnreadable = errors.New("unreadable cluster state")

// State holds the stores of one cluster. They cache nothing, and are safe for concurrent use.
type State struct {
	Layout      Layout
	Topologies  *TopologyStore
	Records     *RecordStore
	Assignments *AssignmentStore
	Supervisors *SupervisorStore
	Heartbeats  *HeartbeatStore
	Errors      *ErrorStore
	Controls    *ControlStore
	Credentials *CredentialStore
	Nimbuses    *NimbusStore
	Blobs       *BlobIndex
	Checkpoints *CheckpointStore
	History     *HistoryStore
}

// New returns the state that s holds in Storm's layout.
func New(s store.Store) *State { return WithLayout(NewStormLayout(s)) }

// WithLayout returns the state that is stored in a layout.
func WithLayout(layout Layout) *State {
	n := nodes{layout.Store()}
	return &State{
		Layout:      layout,
		Topologies:  &TopologyStore{n, layout},
		Records:     &RecordStore{n},
		Assignments: &AssignmentStore{n, layout},
		Supervisors: &SupervisorStore{layout, layout.Family()},
		Heartbeats:  &HeartbeatStore{n},
		Errors:      &ErrorStore{n, layout},
		Controls:    &ControlStore{n},
		Credentials: &CredentialStore{n},
		Nimbuses:    &NimbusStore{n, layout},
		Blobs:       &BlobIndex{n, layout},
		Checkpoints: &CheckpointStore{n},
		History:     &HistoryStore{n},
	}
}
