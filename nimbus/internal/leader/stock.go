package leader

import (
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// noteResources gives each new worker of Storm the resources that Storm's Nimbus
// would. It reckons them anew when it takes over, and a difference restarts the worker.
func (t *Term) noteResources(top *topology) {
	r := top.Record
	for i := range top.Assignment.Slots {
		slot := &top.Assignment.Slots[i]
		switch {
		case slot.Since != top.Assignment.Epoch:
		case jvm.Family(r.Runtime) != jvm.Storm:
			slot.Resources = nil
		case jvm.Before(r.Runtime, 2):
			slot.Resources = new(cluster.WorkerResources(slot.Granted))
		default:
			slot.Resources = reckon(r, slot.Executors, conf.WorkerMinCPU.Get(t.Policy.Conf))
		}
	}
}

// reckon follows Storm 2, which adds up the executors' requests under any scheduler.
func reckon(r cluster.Record, executors []model.Executor, minCPU float64) *storm.WorkerResources {
	sum, shared := r.Needs.Of(executors, r.Tasks), amounts{}
	var counted []string
	for _, e := range executors {
		for _, region := range r.Needs.Shared[model.ComponentOf(r.Tasks, e.First)] {
			if !slices.Contains(counted, region.Name) {
				counted = append(counted, region.Name)
				shared.add(map[string]float64{cluster.HeapMemory: region.OnHeap, cluster.OffHeapMemory: region.OffHeapWorker})
			}
		}
	}
	amounts(sum).add(shared)
	sum[cluster.CPU] = math.Max(sum[cluster.CPU], minCPU)
	resources := cluster.WorkerResources(sum)
	resources.SharedMemOnHeap, resources.SharedMemOffHeap = new(shared[cluster.HeapMemory]), new(shared[cluster.OffHeapMemory])
	resources.SharedResources = shared
	return &resources
}

// maxBeatsInterval paces the reading of stock workers' figures, of which Storm 1 writes new ones every 3 seconds.
const maxBeatsInterval = 3 * time.Second

// followStockWorkers reads what stock workers write to ZooKeeper: their
// figures, which under a supervisor of Storm 1 are also their only sign of life.
func (t *Term) followStockWorkers() {
	for !t.Ended() {
		for _, top := range t.all() {
			if jvm.Family(top.Record.Runtime) == jvm.Storm {
				t.warn("cannot read the workers' statistics", t.readBeats(top), "topology", top.ID)
			} else if jvm.Family(top.Record.Runtime) == jvm.JStorm {
				t.excuseSilence(top)
			}
		}
		t.mu.Lock()
		for _, s := range t.supervisors {
			// One of Storm 1 never calls. Its node is its word.
			if s.IsJava() {
				t.monitor.NodeHeartbeat(s.ID, time.Now())
			}
		}
		t.mu.Unlock()
		select {
		case <-t.ctx.Done():
		case <-time.After(max(min(t.taskTimeout/reportsPerTimeout, maxBeatsInterval), time.Second)):
		}
	}
}

func (t *Term) readBeats(top *topology) error {
	beats, err := t.State.Heartbeats.Read(t.ctx, top.ID, top.Assignment.Slots)
	for i, beat := range beats {
		slot := top.Assignment.Slots[i]
		if beat == nil || slices.ContainsFunc(slot.Executors, func(e model.Executor) bool {
			_, runs := beat.ExecutorStats[storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last}]
			return !runs && len(beat.ExecutorStats) > 0
		}) {
			continue // It is that of an earlier worker.
		}
		latest, worker := stats.FromStorm(*beat, top.Record.Tasks), liveness.WorkerOf(top.ID, slot)
		t.mu.Lock()
		if f := t.figures[worker]; f != nil && f.storedSecs != beat.TimeSecs && int64(beat.TimeSecs) >= top.Assignment.StartSecs[i] {
			f.storedSecs = beat.TimeSecs
			t.heard(worker, &latest, time.Now())
		}
		t.mu.Unlock()
	}
	return err
}
