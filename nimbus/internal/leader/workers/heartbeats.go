package workers

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/liveness"
)

// These bound the metrics that a Java supervisor may report of one worker.
const (
	maxMeasurements    = 64
	maxMeasurementName = 256
)

// recordHeartbeat notes a sign of life, with the worker's statistics if latest is not nil. A worker that is not
// expected is ignored. It must be called with mu held.
func (t *Tracker) recordHeartbeat(worker liveness.Worker, latest *gale.WorkerStats, now time.Time) {
	t.monitor.Heartbeat(worker, now)
	m := t.byWorker[worker]
	if m == nil {
		return
	}
	m.HeardSecs = int32(now.Unix())
	if latest == nil {
		return
	}
	if m.Latest == nil || stats.Uptime(m.Latest) != stats.Uptime(latest) {
		m.StatsAt, m.AliveAt = now, now
		if latest.Cores == 0 {
			m.previous = m.Latest
		}
	}
	m.Add(latest)
}

// Report takes a gale supervisor's list of live workers, and tells it when to report again.
func (t *Tracker) Report(args gale.ReportArgs) gale.ReportResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.monitor.NodeHeartbeat(args.Node, now)
	for _, report := range args.Workers {
		t.recordHeartbeat(liveness.Worker{Node: args.Node, WorkerID: report.Worker}, report.Stats, now)
	}
	return gale.ReportResult{IntervalMillis: int32(reportInterval(t.supervisorCount, t.placedTasks, t.timeout).Milliseconds())}
}

// These rates keep reports from crowding out submits and queries.
const (
	reportsPerSecond = 400
	tasksPerSecond   = 20_000
	// reportsPerTimeout lets a few reports get lost before a worker seems silent.
	reportsPerTimeout = 6
)

// ReportInterval returns the time between two reports of a supervisor. It grows with the cluster.
func (t *Tracker) ReportInterval() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return reportInterval(t.supervisorCount, t.placedTasks, t.timeout)
}

func reportInterval(supervisors, tasks int, timeout time.Duration) time.Duration {
	paced := max(time.Duration(supervisors)*time.Second/reportsPerSecond, time.Duration(tasks)*time.Second/tasksPerSecond)
	return max(min(paced, timeout/reportsPerTimeout), time.Second)
}

// Heartbeat takes a heartbeat that a worker sends by itself, as it does while its supervisor is down.
func (t *Tracker) Heartbeat(beat storm.SupervisorWorkerHeartbeat) error {
	workers, err := t.workersOf(beat)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, worker := range workers {
		t.recordHeartbeat(worker, nil, time.Now())
		if m := t.byWorker[worker]; m != nil {
			m.AliveAt = time.Now()
		}
	}
	return err
}

// RelayedHeartbeats takes the heartbeats that a supervisor of Storm relays. Such a supervisor repeats the last
// heartbeat of a worker that hangs, so only new ones count.
func (t *Tracker) RelayedHeartbeats(beats storm.SupervisorWorkerHeartbeats) {
	news := map[liveness.Worker]thrift.Widened{}
	for _, beat := range beats.WorkerHeartbeats {
		// The topology may have been killed since.
		workers, _ := t.workersOf(beat)
		for _, worker := range workers {
			news[worker] = beat.TimeSecs
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.monitor.NodeHeartbeat(beats.SupervisorID, now)
	for worker, secs := range news {
		if m := t.byWorker[worker]; m != nil && worker.Node == beats.SupervisorID && m.beatSecs != secs {
			m.beatSecs = secs
			t.recordHeartbeat(worker, nil, now)
		}
	}
}

// workersOf returns the workers that a heartbeat speaks for. A heartbeat names no slot, so its executors identify them.
func (t *Tracker) workersOf(beat storm.SupervisorWorkerHeartbeat) (workers []liveness.Worker, _ error) {
	top, err := t.Topologies.Find(topologies.Ref{ID: beat.StormID})
	if err != nil {
		return nil, err
	}
	alive := make(map[model.Executor]bool, len(beat.Executors))
	for _, e := range beat.Executors {
		alive[model.Executor{First: e.TaskStart, Last: e.TaskEnd}] = true
	}
	for _, slot := range top.Assignment.Slots {
		if !slices.ContainsFunc(slot.Executors, func(e model.Executor) bool { return !alive[e] }) {
			workers = append(workers, liveness.WorkerOf(top.ID, slot))
		}
	}
	return workers, nil
}

// RecordMeasurements keeps the latest value of each metric that a supervisor of Storm has taken of a worker.
func (t *Tracker) RecordMeasurements(metrics storm.WorkerMetrics) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	top := t.published[metrics.TopologyID]
	if top == nil {
		return nil // The topology has been killed since.
	}
	for _, slot := range top.Assignment.Slots {
		if slot.Host != metrics.Hostname || slot.Port != metrics.Port {
			continue
		}
		m := t.byWorker[liveness.WorkerOf(top.ID, slot)]
		measured := maps.Collect(maps.All(m.measured))
		for _, point := range metrics.MetricList.Metrics {
			measured[point.MetricName] = point.MetricValue
			if len(measured) > maxMeasurements || len(point.MetricName) > maxMeasurementName {
				return fmt.Errorf("cannot keep the metric %.100q: a worker may have %d, with names of up to %d bytes", point.MetricName, maxMeasurements, maxMeasurementName)
			}
		}
		m.measured = measured
	}
	return nil
}

// Relay serves heartbeats that need state of their own to be understood. It calls update with the metrics of each
// of a topology's workers that is still expected. If update says that the worker was heard, that counts as a
// heartbeat, with the statistics if they are not nil. update runs under the tracker's lock, so it must not block or
// call the tracker.
func (t *Tracker) Relay(top *topologies.Topology, update func(slot int, m *Metrics, now time.Time) (_ *gale.WorkerStats, heard bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for i, slot := range top.Assignment.Slots {
		worker := liveness.WorkerOf(top.ID, slot)
		m := t.byWorker[worker]
		if m == nil {
			continue
		}
		if latest, heard := update(i, m, now); heard {
			t.recordHeartbeat(worker, latest, now)
		}
	}
}

// ExtendTimeout restarts the time-out of a worker whose heartbeats cannot arrive, and leaves its metrics alone.
func (t *Tracker) ExtendTimeout(worker liveness.Worker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.monitor.Heartbeat(worker, time.Now())
}
