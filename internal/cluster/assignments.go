package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Assignment is a topology's placement. Its epoch is 0 until the topology is first placed.
type Assignment struct {
	gale.Assignment `thrift:"1,required"`
	// StartSecs says, for each slot, when it got its executors.
	StartSecs []int64     `thrift:"2,required"`
	Former    SlotHistory `thrift:"3,optional"`
}

// AssignmentStore stores where the executors of each topology run.
type AssignmentStore struct {
	nodes  nodes
	layout AssignmentLayout
}

// Put stores an assignment: first gale's node, which is the authority, and then the copy for legacy daemons and
// stock workers. codeDir is Nimbus's storm.local.dir.
func (s *AssignmentStore) Put(ctx context.Context, id string, a Assignment, owner, codeDir string) error {
	if err := putVersioned(ctx, s.nodes, galeAssignmentsRoot+"/"+id, a); err != nil {
		return err
	}
	return s.layout.PutAssignment(ctx, id, a, owner, codeDir)
}

// Legacy returns the copy of an assignment that legacy daemons read and write, or [store.ErrNotFound].
func (s *AssignmentStore) Legacy(ctx context.Context, id string) (storm.Assignment, error) {
	if id == "" || strings.Contains(id, "/") {
		return storm.Assignment{}, store.ErrNotFound
	}
	return s.layout.Assignment(ctx, id)
}

// TasksOf returns the ids of a slot's tasks.
func TasksOf(slot gale.Slot) (ids []int32) {
	for _, e := range slot.Executors {
		for id := e.First; id <= e.Last; id++ {
			ids = append(ids, id)
		}
	}
	return ids
}

// Storm returns the assignment in Storm's form.
func (a Assignment) Storm(owner, codeDir string) storm.Assignment {
	wire := storm.Assignment{
		MasterCodeDir:         codeDir,
		NodeHost:              map[string]string{},
		ExecutorNodePort:      thrift.Pairs[[]int64, storm.NodeInfo]{},
		ExecutorStartTimeSecs: thrift.Pairs[[]int64, int64]{},
		WorkerResources:       thrift.Pairs[storm.NodeInfo, storm.WorkerResources]{},
		TotalSharedOffHeap:    map[string]float64{},
		Owner:                 owner,
	}
	for i, slot := range a.Slots {
		node := storm.NodeInfo{Node: slot.Node, Port: thrift.Set[int64]{int64(slot.Port)}}
		wire.NodeHost[slot.Node] = slot.Host
		// Storm's Nimbus needs resources for every slot, even if none are granted.
		wire.WorkerResources.Add(node, *cmp.Or(slot.Resources, new(WorkerResources(slot.Granted))))
		for _, e := range slot.Executors {
			executor := []int64{int64(e.First), int64(e.Last)}
			wire.ExecutorNodePort.Add(executor, node)
			wire.ExecutorStartTimeSecs.Add(executor, a.StartSecs[i])
		}
	}
	return wire
}

// Adopt returns the assignment that places every executor where a legacy assignment does, and reports whether it
// differs from a. An unchanged slot keeps its epoch, so its worker is not restarted.
func (a Assignment) Adopt(legacy storm.Assignment, codeVersion int64) (_ Assignment, changed bool, _ error) {
	type address struct {
		node string
		port int32
	}
	slots, started := map[address]*gale.Slot{}, map[address]int64{}
	addressOf := func(n storm.NodeInfo) (at address) {
		at.node = n.Node
		if len(n.Port) == 1 {
			at.port = int32(n.Port[0])
		}
		return at
	}
	starts := map[int64]int64{}
	for _, pair := range legacy.ExecutorStartTimeSecs {
		if len(pair.Key) > 0 {
			starts[pair.Key[0]] = pair.Value
		}
	}
	for _, pair := range legacy.ExecutorNodePort {
		at := addressOf(pair.Value)
		if len(pair.Key) != 2 || at.port == 0 {
			return a, false, fmt.Errorf("%w: an assignment places the executor %v at %v", ErrUnreadable, pair.Key, pair.Value)
		}
		if slots[at] == nil {
			slots[at] = &gale.Slot{Node: at.node, Host: legacy.NodeHost[at.node], Port: at.port, Since: a.Epoch + 1, CodeVersion: codeVersion}
		}
		slots[at].Executors = append(slots[at].Executors, model.Executor{First: int32(pair.Key[0]), Last: int32(pair.Key[1])})
		started[at] = max(started[at], starts[pair.Key[0]])
	}
	for _, pair := range legacy.WorkerResources {
		if slot := slots[addressOf(pair.Key)]; slot != nil {
			slot.Resources = &pair.Value
		}
	}
	next := Assignment{Assignment: gale.Assignment{Epoch: a.Epoch + 1}}
	changed = len(slots) != len(a.Slots)
	for _, at := range slices.SortedFunc(maps.Keys(slots), func(x, y address) int { return cmp.Or(cmp.Compare(x.node, y.node), cmp.Compare(x.port, y.port)) }) {
		slot := *slots[at]
		slices.SortFunc(slot.Executors, func(x, y model.Executor) int { return cmp.Compare(x.First, y.First) })
		i := slices.IndexFunc(a.Slots, func(old gale.Slot) bool { return address{old.Node, old.Port} == at })
		if i >= 0 && slices.Equal(a.Slots[i].Executors, slot.Executors) {
			old := a.Slots[i]
			slot.Since, slot.CodeVersion, slot.Granted = old.Since, old.CodeVersion, old.Granted
			changed = changed || !sameResources(old, slot)
		} else {
			changed = true
		}
		next.Slots, next.StartSecs = append(next.Slots, slot), append(next.StartSecs, started[at])
	}
	if !changed {
		return a, false, nil
	}
	return next, true, nil
}

func sameResources(a, b gale.Slot) bool {
	flat := func(slot gale.Slot) map[string]float64 {
		r := cmp.Or(slot.Resources, new(WorkerResources(slot.Granted)))
		all := maps.Collect(maps.All(r.Resources))
		for i, amount := range []*float64{r.MemOnHeap, r.MemOffHeap, r.CPU, r.SharedMemOnHeap, r.SharedMemOffHeap} {
			all[fmt.Sprint(i)] = *cmp.Or(amount, new(0.0))
		}
		return all
	}
	return maps.Equal(flat(a), flat(b))
}
