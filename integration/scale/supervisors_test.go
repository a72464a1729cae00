package scale

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// Nimbus uses the most memory once all of Storm's statistics windows are full. So the first reports advance the uptime
// in these steps, in seconds, until it covers a day.
var uptimeSteps = []int32{8640, 1080, 60}

const (
	stepsPerWindow = 11
	fillersAtOnce  = 8
)

var fillingRounds = stepsPerWindow * len(uptimeSteps)

// simulatedSupervisors stands in for all supervisors. Each polls for work and reports at the pace that Nimbus sets, as a real one does.
type simulatedSupervisors struct {
	cfg     conf.Config
	reports atomic.Int64
	// filling paces the reports that fill the windows, which wait for no interval.
	filling chan struct{}

	mu sync.Mutex
	// started counts, by topology name, the workers that supervisors have been told of.
	started map[string]int
}

func (f *simulatedSupervisors) workersOf(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.started[name]
}

func (f *simulatedSupervisors) supervise(ctx context.Context, node string, offset time.Duration) {
	client := nimbusclient.New(f.cfg)
	defer client.Close()
	var workers atomic.Pointer[[]gale.WorkerReport]
	var polling sync.WaitGroup
	defer polling.Wait()
	backoff.Sleep(ctx, offset)
	polling.Go(func() {
		var known int64
		seen := map[gale.WorkerID]bool{}
		for delay := 10 * time.Millisecond; ctx.Err() == nil; {
			work, err := gale.AwaitWork.Call(ctx, client, gale.AwaitWorkArgs{Node: node, Known: known, WaitMillis: 10000})
			if err != nil {
				backoff.Sleep(ctx, delay)
				delay = min(2*delay, time.Second)
			} else if work.Digest != known {
				known = work.Digest
				workers.Store(new(f.start(node, work, seen)))
			}
		}
	})

	// A report that is sent before the first assignment would fill no statistics window.
	for workers.Load() == nil && ctx.Err() == nil {
		backoff.Sleep(ctx, 100*time.Millisecond)
	}
	var uptime int32
	for round, interval := 0, time.Second; ctx.Err() == nil; {
		begun := time.Now()
		uptime += int32(interval / time.Second)
		filling := round < fillingRounds
		if filling {
			f.filling <- struct{}{}
			uptime += uptimeSteps[round/stepsPerWindow]
		}
		report := gale.ReportArgs{Node: node, Workers: *workers.Load()}
		for _, w := range report.Workers {
			advance(w.Stats, uptime)
		}
		result, err := gale.ReportWorkers.Call(ctx, client, report)
		if filling {
			<-f.filling
		}
		if err == nil {
			interval = time.Duration(result.IntervalMillis) * time.Millisecond
			f.reports.Add(1)
			round++
		}
		switch {
		case !filling || err != nil:
			backoff.Sleep(ctx, interval-time.Since(begun))
		case round == fillingRounds:
			backoff.Sleep(ctx, offset)
		}
	}
}

// start returns the node's workers, each task with one input, one output and eight buckets of latency.
func (f *simulatedSupervisors) start(node string, work gale.Work, seen map[gale.WorkerID]bool) (workers []gale.WorkerReport) {
	buckets := make([]gale.Bucket, 8)
	for i := range buckets {
		buckets[i] = gale.Bucket{UpperNanos: 1000 << i, Count: 1000}
	}
	for _, top := range work.Topologies {
		for _, slot := range top.Directive.Assignment.Slots {
			if slot.Node != node {
				continue
			}
			w := gale.WorkerReport{Worker: gale.WorkerID{TopologyID: top.ID, Port: slot.Port, Since: slot.Since}, Stats: new(gale.WorkerStats)}
			for _, e := range slot.Executors {
				w.Stats.Tasks = append(w.Stats.Tasks, gale.TaskStats{
					Task: e.First, Component: model.ComponentOf(top.Tasks, e.First), Latency: gale.Histogram{Buckets: buckets},
					Outputs: []gale.OutputStats{{Stream: "default"}}, Inputs: []gale.InputStats{{Component: "source", Stream: "default"}},
				})
			}
			workers = append(workers, w)
			if !seen[w.Worker] {
				seen[w.Worker] = true
				f.mu.Lock()
				f.started[top.Name]++
				f.mu.Unlock()
			}
		}
	}
	return workers
}

func advance(w *gale.WorkerStats, uptime int32) {
	w.UptimeSecs = uptime
	done := 10_000 * int64(uptime)
	for i := range w.Tasks {
		task := &w.Tasks[i]
		task.Latency.Count, task.Latency.SumNanos = done, 5000*done
		task.Outputs[0].Emitted, task.Outputs[0].Transferred = done, done
		task.Inputs[0].Executed, task.Inputs[0].Acked = done, done
	}
}
