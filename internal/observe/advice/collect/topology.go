// Package collect does the I/O for package advice: it gathers a topology's metrics from Nimbus, and the state of this
// host and of ZooKeeper.
package collect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// DiagnoseTopology measures a topology for an interval, and reports its problems and bottlenecks.
func DiagnoseTopology(ctx context.Context, nimbus thrift.Caller, name string, interval time.Duration) (advice.Report, error) {
	var topologies []metrics.TopologyMetrics
	var snapshot *advice.Snapshot
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		snapshot, err = Snapshot(ctx, nimbus, name, interval)
		return err
	})
	group.Go(func() (err error) {
		poller := metrics.Poller{Reader: metrics.Reader{Nimbus: nimbus}}
		_, topologies, err = poller.PollUntilConfirmed(ctx, interval, name)
		return err
	})
	if err := group.Wait(); err != nil {
		return advice.Report{}, err
	}
	if len(topologies) == 0 {
		return advice.Report{}, &storm.NotAliveException{Msg: name + " is not alive"}
	}
	snapshot.Condition = topologies[0].Condition
	return advice.Diagnose(snapshot), nil
}

// Snapshot measures what an active topology does during an interval.
func Snapshot(ctx context.Context, nimbus thrift.Caller, name string, interval time.Duration) (*advice.Snapshot, error) {
	before, err := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name})
	if err != nil {
		return nil, err
	}
	after, err := nextReports(ctx, nimbus, name, before, interval)
	if err != nil {
		return nil, err
	}
	info, err := storm.GetTopologyInfoByName.Call(ctx, nimbus, storm.NameArgs{Name: name})
	if err != nil {
		return nil, err
	}
	if info.Status != storm.Active.String() {
		return nil, fmt.Errorf("%s is %s, so it has no load to go by; ask again when it is active", name, info.Status)
	}
	code, err := storm.GetUserTopology.Call(ctx, nimbus, storm.IDArgs{ID: info.ID})
	if err != nil {
		return nil, err
	}
	settings, err := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: info.ID})
	if err != nil {
		return nil, err
	}
	return BuildSnapshot(info, code, settings, before, after)
}

// graceSecs is how much longer a native worker may take to report again, before it counts as silent.
const graceSecs = 10

func nextReports(ctx context.Context, nimbus thrift.Caller, name string, before []gale.WorkerReport, wait time.Duration) (after []gale.WorkerReport, err error) {
	stale := func(now gale.WorkerReport) bool {
		return hasLoad(now) && slices.ContainsFunc(before, func(old gale.WorkerReport) bool {
			return old.Worker == now.Worker && hasLoad(old) && stats.Uptime(old.Stats) == stats.Uptime(now.Stats)
		})
	}
	for range 1 + graceSecs {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		after, err = gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: name})
		if !slices.ContainsFunc(after, stale) {
			break
		}
		wait = time.Second
	}
	return after, err
}

// BuildSnapshot makes a snapshot from Nimbus's answers, with the workers' reports from the start and the end of the
// interval.
func BuildSnapshot(info storm.TopologyInfo, code storm.StormTopology, settings string, before, after []gale.WorkerReport) (*advice.Snapshot, error) {
	declared, err := stormwire.ToModel(&code)
	if err != nil {
		return nil, err
	}
	cfg, err := stormwire.ParseConf(settings)
	if err != nil {
		return nil, err
	}
	snapshot := advice.NewSnapshot(info.Name, declared, cfg)
	snapshot.SetPlacement(info)
	if slices.ContainsFunc(after, hasLoad) {
		snapshot.AddWorkerReports(before, after)
	} else {
		snapshot.AddExecutorSummaries(info.Executors)
	}
	return snapshot, nil
}

func hasLoad(w gale.WorkerReport) bool {
	return w.Stats != nil && len(w.Stats.Tasks) > 0 && w.Stats.Tasks[0].Load != nil
}
