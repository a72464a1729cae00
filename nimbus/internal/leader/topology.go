package leader

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/status"
)

// A topology is never changed once it is published: a change publishes a copy.
type topology struct {
	cluster.Topology
	controls cluster.Controls
	// profiled has the latest outcome for each worker and action.
	profiled []gale.ProfileOutcome
	// due is when its kill or rebalance takes effect, or zero.
	due       time.Time
	shortfall string
	savepoint *savepointTurn

	// The rest is derived when it is published, so that no question has to walk its executors.

	// broken says why it cannot start new workers.
	broken              string
	work                gale.TopologyWork
	digest              uint64
	executors, tasks    int32
	requested, assigned amounts
}

// withBase starts the wait of a kill or a rebalance in full.
func (t topology) withBase(base storm.StormBase) topology {
	t.Base, t.due = base, time.Time{}
	if wait, pending := status.Wait(base); pending {
		t.due = time.Now().Add(wait)
	}
	return t
}

// blobs returns all that its workers need.
func (t *topology) blobs() []gale.Blob {
	all := t.Record.Blobs()
	for _, file := range t.work.Files {
		all = append(all, file.Blob)
	}
	return all
}

func (t *Term) derive(top *topology) {
	top.work = gale.TopologyWork{
		ID:          top.ID,
		Name:        top.Base.Name,
		Tasks:       top.Record.Tasks,
		Directive:   gale.Directive{Active: top.Base.Status == storm.Active, Assignment: top.Assignment.Assignment},
		Jar:         top.Record.Jar,
		Code:        top.Record.Code,
		Conf:        top.Record.Conf,
		Files:       slices.Clone(top.Record.Files),
		LogLevels:   top.controls.LogLevels,
		Credentials: top.controls.Credentials,
		Debug:       top.Base.ComponentDebug,
		Profiles:    top.controls.Profiles,
		Savepoint:   top.savepointRequest(),
		Storage:     t.storageOf(top.Topology),
	}
	for i, file := range top.work.Files {
		entry, _ := t.catalog.Lookup(file.Blob.Key)
		top.work.Files[i].Blob.Version = entry.Version
	}
	top.work.Previous = top.previousCode(top.work.Files)
	top.work.Files = append(top.work.Files, libraryFiles(top.ID, top.Record.Libraries)...)
	top.work.Owner = cmp.Or(top.Base.Owner, t.Policy.User)
	if top.Record.Runtime != cluster.NativeRuntime {
		top.work.Runtime, top.work.StormVersions = top.Record.Runtime, map[string]int64{}
		for _, blob := range top.blobs() {
			if entry, _ := t.catalog.Lookup(blob.Key); entry.StormVersion != 0 {
				top.work.StormVersions[blob.Key] = entry.StormVersion
			}
		}
	}
	// Marshal fails only on unions and nil pointers in lists, and the work has neither.
	encoded, _ := thrift.Marshal(top.work)
	digest := fnv.New64a()
	digest.Write(encoded)
	top.digest = digest.Sum64()

	was := top.broken
	top.broken = t.missingBlob(top)
	if top.broken != "" && top.broken != was {
		t.Log.Error("a topology's blob is missing", "topology", top.ID, "status", top.broken)
	}

	top.requested = top.Record.Needs.Of(model.Executors(top.Record.Tasks, top.Base.ComponentExecutors), top.Record.Tasks)
	top.executors, top.tasks, top.assigned = 0, 0, amounts{}
	for _, slot := range top.Assignment.Slots {
		top.assigned.add(slot.Granted)
		for _, e := range slot.Executors {
			top.executors++
			top.tasks += e.Last - e.First + 1
		}
	}
}

func (t *Term) missingBlob(top *topology) string {
	for _, blob := range top.blobs() {
		if t.catalog.Lacks(blob) {
			cure := "update the blob"
			if blobs.IsTopologyKey(blob.Key) {
				cure = "kill the topology and submit it again"
			}
			return fmt.Sprintf(cluster.Broken+"this Nimbus lacks the blob %s; start a Nimbus that has it, or %s", blob.Key, cure)
		}
	}
	return ""
}

// publish needs writing.
func (t *Term) publish(next topology) {
	t.derive(&next)
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	kept := map[liveness.Worker]bool{}
	for _, slot := range next.Assignment.Slots {
		kept[liveness.WorkerOf(next.ID, slot)] = true
	}
	t.retire(next.ID, kept)
	for i, slot := range next.Assignment.Slots {
		worker := liveness.WorkerOf(next.ID, slot)
		t.monitor.Expect(worker, time.Unix(next.Assignment.StartSecs[i], 0), now)
		if t.figures[worker] == nil {
			t.figures[worker] = new(figures)
		}
		if t.byNode[slot.Node] == nil {
			t.byNode[slot.Node] = map[string]*topology{}
		}
		t.byNode[slot.Node][next.ID] = &next
		t.wakeNode(slot.Node)
	}
	if t.health[next.ID] == nil {
		t.health[next.ID] = new(health)
	}
	t.topologies[next.ID] = &next
	t.placedTasks += int(next.tasks)
}

func (t *Term) unpublish(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire(id, nil)
	delete(t.topologies, id)
	delete(t.health, id)
}

// retire takes a published topology off its nodes, and drops the workers that are not kept. It needs mu.
func (t *Term) retire(id string, kept map[liveness.Worker]bool) {
	old := t.topologies[id]
	if old == nil {
		return
	}
	t.placedTasks -= int(old.tasks)
	for _, slot := range old.Assignment.Slots {
		delete(t.byNode[slot.Node], id)
		if len(t.byNode[slot.Node]) == 0 {
			delete(t.byNode, slot.Node)
		}
		if worker := liveness.WorkerOf(id, slot); !kept[worker] {
			t.monitor.Forget(worker)
			delete(t.figures, worker)
			t.wakeNode(slot.Node)
		}
	}
}

// Ref picks a topology, by its id or else by its name.
type Ref struct{ ID, Name string }

func (t *Term) find(ref Ref) (*topology, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.topologies[ref.ID]; found != nil {
		return found, nil
	}
	for _, candidate := range t.topologies {
		if candidate.Base.Name == ref.Name {
			return candidate, nil
		}
	}
	return nil, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)}
}

// all returns the topologies, oldest first.
func (t *Term) all() []*topology {
	return t.sorted(func() map[string]*topology { return t.topologies })
}

// on returns the topologies that have a slot on a node, oldest first.
func (t *Term) on(node string) []*topology {
	return t.sorted(func() map[string]*topology { return t.byNode[node] })
}

func (t *Term) sorted(pick func() map[string]*topology) []*topology {
	t.mu.Lock()
	picked := slices.Collect(maps.Values(pick()))
	t.mu.Unlock()
	slices.SortFunc(picked, func(a, b *topology) int {
		return cmp.Or(cmp.Compare(a.Base.LaunchTimeSecs, b.Base.LaunchTimeSecs), cmp.Compare(a.ID, b.ID))
	})
	return picked
}
