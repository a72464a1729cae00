// Package report tells the rest of the cluster about this host. [Nimbus] sends the workers' heartbeats, their
// exits and the outcomes of profiling. [Store] writes the supervisor's own heartbeat and the workers'
// statistics to ZooKeeper. Errors take another way, through package errorspool.
//
// Each kind of report has a loop of its own, so that an outage of ZooKeeper never delays the heartbeats to Nimbus,
// and neither delays a worker.
package report

import (
	"context"
	"log/slog"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/worker"
)

// Interval is the shortest time between two reports of one kind.
const Interval = time.Second

// callTimeout bounds one call to Nimbus.
const callTimeout = 5 * time.Second

// Nimbus sends reports to the leading Nimbus. A report that fails is only logged: the next one replaces it.
type Nimbus struct {
	NodeID  string
	Client  *nimbusclient.Client
	Workers *worker.Registry
	Log     *slog.Logger
}

// RunHeartbeats reports the workers, with their statistics, at the interval that Nimbus asks for, until ctx ends.
// launching returns further slots to report as alive, whose workers have not started yet.
func (n *Nimbus) RunHeartbeats(ctx context.Context, launching func() []gale.WorkerID) {
	for interval := Interval; ; {
		begun := time.Now()
		args := gale.ReportArgs{Node: n.NodeID}
		for _, id := range launching() {
			args.Workers = append(args.Workers, gale.WorkerReport{Worker: id})
		}
		for _, w := range n.Workers.All() {
			args.Workers = append(args.Workers, gale.WorkerReport{Worker: w.Assignment().NimbusID(), Stats: w.Stats()})
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		if result, err := gale.ReportWorkers.Call(call, n.Client, args); nimbusclient.IsUnknown(err) {
			n.sendStormHeartbeats(call)
		} else if err != nil {
			n.Log.Debug("cannot report to Nimbus", "error", err)
		} else {
			interval = max(time.Duration(result.IntervalMillis)*time.Millisecond, Interval)
		}
		cancel()
		if !backoff.Sleep(ctx, interval-time.Since(begun)) {
			return
		}
	}
}

// sendStormHeartbeats reports in Storm 2's own form, so that a Java Nimbus that leads again does not move this host's executors.
func (n *Nimbus) sendStormHeartbeats(ctx context.Context) {
	all := storm.SupervisorWorkerHeartbeats{SupervisorID: n.NodeID}
	for _, w := range n.Workers.All() {
		a := w.Assignment()
		heartbeat := storm.SupervisorWorkerHeartbeat{StormID: a.Work.ID, TimeSecs: thrift.Widened(time.Now().Unix())}
		for _, e := range a.Slot(n.NodeID).Executors {
			heartbeat.Executors = append(heartbeat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
		}
		all.WorkerHeartbeats = append(all.WorkerHeartbeats, heartbeat)
	}
	if _, err := storm.SendSupervisorWorkerHeartbeats.Call(ctx, n.Client, storm.HeartbeatsArgs{Heartbeats: all}); err != nil {
		n.Log.Debug("cannot report to the Java Nimbus", "error", err)
	}
}

// SendExit reports that a slot's worker has failed, or could not start. move asks Nimbus to choose another slot.
func (n *Nimbus) SendExit(ctx context.Context, a worker.Assignment, reason string, move bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := gale.ReportExit.Call(ctx, n.Client, gale.ExitArgs{Node: n.NodeID, Worker: a.NimbusID(), Reason: reason, Move: move}); err != nil {
		n.Log.Debug("cannot tell Nimbus of an exit", "error", err)
	}
}

// RunProfileOutcomes calls poll at each Interval until ctx ends, and reports the outcomes that it returns.
// poll returns an outcome again and again, until Nimbus has withdrawn the request.
func (n *Nimbus) RunProfileOutcomes(ctx context.Context, poll func() []gale.ReportProfileArgs) {
	for backoff.Sleep(ctx, Interval) {
		for _, args := range poll() {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			_, err := gale.ReportProfile.Call(call, n.Client, args)
			if nimbusclient.IsUnknown(err) {
				// An older Nimbus only has the call without the outcome.
				_, err = gale.FinishProfile.Call(call, n.Client, storm.ProfilerArgs{ID: args.ID, ProfileRequest: args.Outcome.Request})
			}
			if err != nil {
				n.Log.Debug("cannot tell Nimbus of a profile", "error", err)
			}
			cancel()
		}
	}
}
