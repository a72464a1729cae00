// Package topologyhealth decides whether a topology is doing its work, from the progress in its workers' reports and
// from the age of those reports.
//
// It is the only place that decides this: gale health, gale doctor, the UI and the built-in alerts all show its result.
// It does no I/O and reads no clock. Feed a [Tracker] with [Tracker.Observe], and read the result with
// [Tracker.Evaluate], which lists the rules.
package topologyhealth

import (
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// The kinds of problem.
const (
	NoSlot             = "no-slot"
	TooFewSlots        = "too-few-slots"
	MissingCode        = "missing-code"
	Starting           = "starting"
	Silent             = "silent"
	NoMetrics          = "no-figures"
	CrashLoop          = "crash-loop"
	Stuck              = "stuck"
	Stalled            = "stalled"
	AllFailing         = "all-failing"
	Failing            = "failing"
	RollbackLoop       = "rollback-loop"
	CheckpointsFailing = "checkpoints-failing"
	CheckpointsOverdue = "checkpoints-overdue"
	WatermarkStuck     = "watermark-stuck"
	WatermarkAhead     = "watermark-ahead"
	WorkerExits        = "worker-exits"
	TaskCrashes        = "task-crashes"
	Rollbacks          = "rollbacks"
	DeadLetters        = "dead-letters"
	LateRecords        = "late-records"
	Errors             = "errors"
)

// Observation is what is known of a topology at one moment.
type Observation struct {
	Name string
	// Active says that the topology is activated, so that its spouts are asked for tuples.
	Active bool
	// Stock says that the topology runs on stock workers, which report less, and less often.
	Stock bool
	Graph *model.Topology
	Conf  conf.Config
	// Shortfall says why the topology has fewer slots than it asks for. MissingCode says why no worker of it can start.
	Shortfall, MissingCode string
	// ReportInterval is the time between two reports of a native worker.
	ReportInterval time.Duration
	Workers        []Worker
	// Errors has the last error of each component.
	Errors map[string]storm.ErrorInfo
}

// Worker is one slot of a topology.
type Worker struct {
	Address string
	// Stats is nil until the process has reported. StatsAt is when that report first arrived.
	Stats   *gale.WorkerStats
	StatsAt time.Time
	// AliveAt is the time of the process's last heartbeat, or zero.
	AliveAt time.Time
	// ExpectedAt is when the slot was assigned, or its last process ended.
	ExpectedAt time.Time
}

const (
	// recentPeriod is how long an error, a crash or a dead letter remains a warning, so that a check from cron sees it.
	recentPeriod = 10 * time.Minute
	// loopThreshold is the number of failures in a row that count as a loop.
	loopThreshold = 3
	// stockReportInterval is Storm's default for executor.metrics.frequency.secs.
	stockReportInterval = time.Minute
)

func (o Observation) timeout() time.Duration {
	return conf.TopologyMessageTimeoutSecs.Duration(o.Conf)
}

// reportInterval returns the time between two updates of a worker's counters.
func (o Observation) reportInterval() time.Duration {
	if o.Stock {
		return max(conf.ExecutorMetricsFrequencySecs.Duration(o.Conf), stockReportInterval)
	}
	return max(o.ReportInterval, time.Second)
}

// stallLevel returns the level for a time without progress. It scales with the message time-out, by which the user has
// said how long a tuple may take.
func (o Observation) stallLevel(d time.Duration) gale.Level {
	switch {
	case d >= max(o.timeout(), 10*time.Second):
		return gale.Critical
	case d >= o.stallWarning():
		return gale.Warning
	}
	return gale.OK
}

func (o Observation) stallWarning() time.Duration {
	return min(max(o.timeout()/3, 3*time.Second), time.Minute)
}

// downstream returns the bolts that a component's tuples can reach.
func (o Observation) downstream(id string) []string {
	reached, seen := []string{id}, map[string]bool{id: true}
	for i := 0; i < len(reached); i++ {
		for _, c := range o.Graph.Components {
			for _, in := range c.Inputs {
				if in.Component == reached[i] && !seen[c.ID] {
					reached, seen[c.ID] = append(reached, c.ID), true
				}
			}
		}
	}
	return reached[1:]
}
