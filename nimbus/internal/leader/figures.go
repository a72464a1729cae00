package leader

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/liveness"
)

const (
	maxMeasurements    = 64
	maxMeasurementName = 256
)

// figures are what is known of one worker's process. A copy is a snapshot.
type figures struct {
	stats.Series
	measured map[string]float64
	// heardSecs is the time of its last sign of life, and beatSecs that by its own clock.
	heardSecs, beatSecs int32
	// storedSecs is the time of the last figures that a stock worker has stored.
	storedSecs int32
	// taskBeats are the latest that the master of a JStorm topology has relayed. The map is replaced, never changed.
	taskBeats map[int32]jstorm.TaskHeartbeat
	counted   jstormCounts
	// exit says how the process before this one ended, if it failed.
	exit     string
	exitedAt time.Time
	// statsAt is when Latest was new. aliveAt is that, or a later heartbeat of the worker's own.
	statsAt, aliveAt time.Time
	// previous is a stock worker's report before Latest.
	previous *gale.WorkerStats
}

func (t *Term) figuresOf(topologyID string, slot gale.Slot) figures {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.figures[liveness.WorkerOf(topologyID, slot)]; f != nil {
		return *f
	}
	return figures{}
}

// heard needs mu. A worker that is not expected is ignored.
func (t *Term) heard(worker liveness.Worker, latest *gale.WorkerStats, now time.Time) {
	t.monitor.Heartbeat(worker, now)
	f := t.figures[worker]
	if f == nil {
		return
	}
	f.heardSecs = int32(now.Unix())
	if latest == nil {
		return
	}
	if f.Latest == nil || stats.Clock(f.Latest) != stats.Clock(latest) {
		f.statsAt, f.aliveAt = now, now
		if latest.Cores == 0 {
			f.previous = f.Latest
		}
	}
	f.Add(latest)
}

// Report takes a supervisor's list of live workers.
func (t *Term) Report(args gale.ReportArgs) gale.ReportResult {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.monitor.NodeHeartbeat(args.Node, now)
	for _, report := range args.Workers {
		t.heard(liveness.Worker{Node: args.Node, WorkerID: report.Worker}, report.Stats, now)
	}
	return gale.ReportResult{IntervalMillis: int32(reportInterval(len(t.supervisors), t.placedTasks, t.taskTimeout).Milliseconds())}
}

// These rates keep reports from crowding out submits and questions.
const (
	reportsPerSecond = 400
	tasksPerSecond   = 20_000
	// reportsPerTimeout lets a few get lost before a worker seems silent.
	reportsPerTimeout = 6
)

func (t *Term) reportInterval() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return reportInterval(len(t.supervisors), t.placedTasks, t.taskTimeout)
}

func reportInterval(supervisors, tasks int, timeout time.Duration) time.Duration {
	paced := max(time.Duration(supervisors)*time.Second/reportsPerSecond, time.Duration(tasks)*time.Second/tasksPerSecond)
	return max(min(paced, timeout/reportsPerTimeout), time.Second)
}

// Heartbeat takes a worker's own sign of life.
func (t *Term) Heartbeat(beat storm.SupervisorWorkerHeartbeat) error {
	workers, err := t.beating(beat)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, worker := range workers {
		t.heard(worker, nil, time.Now())
		if f := t.figures[worker]; f != nil {
			f.aliveAt = time.Now()
		}
	}
	return err
}

// RelayedHeartbeats takes those of a supervisor of Storm. It repeats the last one of a worker that hangs, so only new ones count.
func (t *Term) RelayedHeartbeats(beats storm.SupervisorWorkerHeartbeats) {
	news := map[liveness.Worker]int32{}
	for _, beat := range beats.WorkerHeartbeats {
		// The topology may have been killed since.
		workers, _ := t.beating(beat)
		for _, worker := range workers {
			news[worker] = beat.TimeSecs
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.monitor.NodeHeartbeat(beats.SupervisorID, now)
	for worker, secs := range news {
		if f := t.figures[worker]; f != nil && worker.Node == beats.SupervisorID && f.beatSecs != secs {
			f.beatSecs = secs
			t.heard(worker, nil, now)
		}
	}
}

// beating returns the workers that a heartbeat speaks for. It names no slot, so the executors tell.
func (t *Term) beating(beat storm.SupervisorWorkerHeartbeat) (workers []liveness.Worker, _ error) {
	top, err := t.find(Ref{ID: beat.StormID})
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

// Measured keeps the latest value of each metric that a supervisor of Storm has taken of a worker.
func (t *Term) Measured(metrics storm.WorkerMetrics) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	top := t.topologies[metrics.TopologyID]
	if top == nil {
		return nil // It has been killed since.
	}
	for _, slot := range top.Assignment.Slots {
		if slot.Host != metrics.Hostname || slot.Port != metrics.Port {
			continue
		}
		f := t.figures[liveness.WorkerOf(top.ID, slot)]
		measured := maps.Collect(maps.All(f.measured))
		for _, point := range metrics.MetricList.Metrics {
			measured[point.MetricName] = point.MetricValue
			if len(measured) > maxMeasurements || len(point.MetricName) > maxMeasurementName {
				return fmt.Errorf("cannot keep the metric %.100q: a worker may have %d, with names of up to %d bytes", point.MetricName, maxMeasurements, maxMeasurementName)
			}
		}
		f.measured = measured
	}
	return nil
}

// Workers returns the latest report of each worker that has figures.
func (t *Term) Workers(ref Ref) (reports []gale.WorkerReport, _ error) {
	top, err := t.find(ref)
	if err != nil {
		return nil, err
	}
	for _, slot := range top.Assignment.Slots {
		if f := t.figuresOf(top.ID, slot); f.Latest != nil || f.measured != nil {
			report := gale.WorkerReport{Worker: liveness.WorkerOf(top.ID, slot).WorkerID, Stats: f.Latest, Measured: f.measured, Previous: f.previous}
			if f.Latest != nil {
				report.AgeMillis = time.Since(f.statsAt).Milliseconds()
			}
			reports = append(reports, report)
		}
	}
	return reports, nil
}
