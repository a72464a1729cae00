package topologies

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
)

// Ref selects a topology by its id, or else by its name.
type Ref struct{ ID, Name string }

// The Registry holds the published topologies. It is safe for concurrent use, and its lock is a leaf.
type Registry struct {
	mu   sync.Mutex
	byID map[string]*Topology
	// byNode holds, by node and then by id, the topologies that have a slot there.
	byNode map[string]map[string]*Topology
	// watchers holds, by node, a channel that is closed when the node's work may have changed.
	watchers map[string]chan struct{}
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry {
	return &Registry{byID: map[string]*Topology{}, byNode: map[string]map[string]*Topology{}, watchers: map[string]chan struct{}{}}
}

// Find returns a topology, or a [storm.NotAliveException].
func (r *Registry) Find(ref Ref) (*Topology, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.byID[ref.ID]; found != nil {
		return found, nil
	}
	for _, candidate := range r.byID {
		if candidate.Base.Name == ref.Name {
			return candidate, nil
		}
	}
	return nil, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)}
}

// Stored is like [Registry.Find], but returns only the stored part, which is zero if there is no such topology.
func (r *Registry) Stored(ref Ref) (cluster.Topology, error) {
	top, err := r.Find(ref)
	if err != nil {
		return cluster.Topology{}, err
	}
	return top.Topology, nil
}

// All returns the topologies, oldest first.
func (r *Registry) All() []*Topology {
	return r.sorted(func() map[string]*Topology { return r.byID })
}

// OnNode returns the topologies that have a slot on a node, oldest first.
func (r *Registry) OnNode(node string) []*Topology {
	return r.sorted(func() map[string]*Topology { return r.byNode[node] })
}

func (r *Registry) sorted(pick func() map[string]*Topology) []*Topology {
	r.mu.Lock()
	picked := slices.Collect(maps.Values(pick()))
	r.mu.Unlock()
	slices.SortFunc(picked, func(a, b *Topology) int {
		return cmp.Or(cmp.Compare(a.Base.LaunchTimeSecs, b.Base.LaunchTimeSecs), cmp.Compare(a.ID, b.ID))
	})
	return picked
}

// WatchNode returns a channel that is closed when a node's work may have changed. Call it before [Registry.OnNode].
func (r *Registry) WatchNode(node string) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchers[node] == nil {
		r.watchers[node] = make(chan struct{})
	}
	return r.watchers[node]
}

// WakeAbsentNodes drops the watches of all nodes but the present ones, which must be sorted. The watches of
// supervisors that have left would otherwise pile up.
func (r *Registry) WakeAbsentNodes(present []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for node := range r.watchers {
		if _, found := slices.BinarySearch(present, node); !found {
			r.wakeNode(node)
		}
	}
}

// wakeNode must be called with mu held.
func (r *Registry) wakeNode(node string) {
	if changed := r.watchers[node]; changed != nil {
		close(changed)
		delete(r.watchers, node)
	}
}

// replace swaps the topology with this id for next, or removes it if next is nil. It wakes the nodes of both.
func (r *Registry) replace(id string, next *Topology) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.byID[id]; old != nil {
		delete(r.byID, id)
		for _, slot := range old.Assignment.Slots {
			delete(r.byNode[slot.Node], id)
			if len(r.byNode[slot.Node]) == 0 {
				delete(r.byNode, slot.Node)
			}
			r.wakeNode(slot.Node)
		}
	}
	if next == nil {
		return
	}
	r.byID[id] = next
	for _, slot := range next.Assignment.Slots {
		if r.byNode[slot.Node] == nil {
			r.byNode[slot.Node] = map[string]*Topology{}
		}
		r.byNode[slot.Node][id] = next
		r.wakeNode(slot.Node)
	}
}

// EachSecond visits the topologies that pick accepts once a second, until the term ends. Each topology has a state
// of its own, which starts as zero and is dropped when the topology is no longer picked.
func EachSecond[S any](t *term.Term, registry *Registry, pick func(cluster.Record) bool, visit func(*Topology, *S)) {
	ticker, states := time.NewTicker(time.Second), map[string]*S{}
	defer ticker.Stop()
	for {
		select {
		case <-t.Context().Done():
			return
		case <-ticker.C:
		}
		old := states
		states = map[string]*S{}
		for _, top := range registry.All() {
			if pick(top.Record) {
				states[top.ID] = cmp.Or(old[top.ID], new(S))
				visit(top, states[top.ID])
			}
		}
	}
}
