// Package metrics reads a topology's counters from Nimbus and computes rates, latencies and load from them, for the CLI
// and the UI.
//
// A [Reader] fetches [Counters], and a [Meter] turns successive ones into [TopologyMetrics]. A [Poller] does both for a
// whole cluster.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Counters holds a topology's raw reports at one time. It must not be modified.
type Counters struct {
	storm.TopologySummary
	// Graph is empty while Nimbus lacks the topology's code.
	Graph   *model.Topology
	Workers []Worker
	// Health is nil if Nimbus does not evaluate it, as Storm's does not.
	Health *gale.Health
	// Errors holds the last error of each component. It is set only if Health is nil.
	Errors map[string]storm.ErrorInfo
	// Conf is set only if Health is nil.
	Conf conf.Config
}

// Worker is one slot of a topology. Stats is nil until it has reported.
type Worker struct {
	Host      string
	Port      int32
	Executors []storm.ExecutorSummary
	Stats     *gale.WorkerStats
	// Age is the age of Stats, and Previous is the report before it, if Nimbus provides them.
	Age      time.Duration
	Previous *gale.WorkerStats
}

// Address returns host:port.
func (w Worker) Address() string { return net.JoinHostPort(w.Host, strconv.Itoa(int(w.Port))) }

// Reader fetches the counters of a cluster's topologies. It caches each topology's graph and placement until its
// workers change.
type Reader struct {
	Nimbus thrift.Caller
	caches map[string]topologyCache
}

type topologyCache struct {
	graph     *model.Topology
	executors []storm.ExecutorSummary
	reporters []gale.WorkerID
	conf      conf.Config
}

// Read returns the cluster's summary, and the counters of the named topologies or else of all, sorted by name.
func (r *Reader) Read(ctx context.Context, names ...string) (storm.ClusterSummary, []Counters, error) {
	cluster, err := storm.GetClusterInfo.Call(ctx, r.Nimbus, thrift.Void{})
	if err != nil {
		return cluster, nil, err
	}
	var all []Counters
	caches := map[string]topologyCache{}
	for _, summary := range cluster.Topologies {
		if len(names) > 0 && !slices.Contains(names, summary.Name) {
			continue
		}
		cache := r.caches[summary.ID]
		counters, err := cache.read(ctx, r.Nimbus, summary)
		if errors.As(err, new(*storm.NotAliveException)) {
			continue
		} else if err != nil {
			return cluster, nil, err
		}
		caches[summary.ID] = cache
		all = append(all, counters)
	}
	r.caches = caches
	slices.SortFunc(all, func(a, b Counters) int { return cmp.Compare(a.Name, b.Name) })
	return cluster, all, nil
}

func (cache *topologyCache) read(ctx context.Context, nimbus thrift.Caller, summary storm.TopologySummary) (s Counters, err error) {
	s.Workers, err = cache.workers(ctx, nimbus, summary)
	if err != nil {
		return s, err
	}
	s.TopologySummary, s.Graph = summary, cache.graph
	health, err := gale.GetHealth.Call(ctx, nimbus, storm.NameArgs{Name: summary.Name})
	if !nimbusclient.IsUnknown(err) {
		s.Health = &health
		return s, err
	}
	if cache.conf == nil {
		text, err := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: summary.ID})
		if err != nil {
			return s, err
		}
		cache.conf, err = stormwire.ParseConf(text)
		if err != nil {
			return s, err
		}
	}
	info, err := storm.GetTopologyInfoWithOpts.Call(ctx, nimbus, storm.InfoArgs{ID: summary.ID, Options: storm.GetInfoOptions{NumErrChoice: storm.OneError}})
	s.Conf, s.Errors = cache.conf, map[string]storm.ErrorInfo{}
	for component, errs := range info.Errors {
		for _, e := range errs {
			s.Errors[component] = e
		}
	}
	return s, err
}

func (cache *topologyCache) workers(ctx context.Context, nimbus thrift.Caller, summary storm.TopologySummary) ([]Worker, error) {
	reports, err := gale.GetWorkers.Call(ctx, nimbus, gale.GetWorkersArgs{Name: summary.Name})
	if err != nil && !nimbusclient.IsUnknown(err) {
		return nil, err
	}
	reports = slices.DeleteFunc(reports, func(r gale.WorkerReport) bool { return r.Stats == nil })
	var reporters []gale.WorkerID
	for _, report := range reports {
		reporters = append(reporters, report.Worker)
	}
	if cache.graph == nil || len(reports) != int(summary.NumWorkers) || !slices.Equal(reporters, cache.reporters) {
		info, err := storm.GetTopologyInfoWithOpts.Call(ctx, nimbus, storm.InfoArgs{ID: summary.ID, Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
		if err != nil {
			return nil, err
		}
		if cache.graph == nil || len(cache.graph.Components) == 0 || !slices.Equal(reporters, cache.reporters) {
			cache.graph = graphOf(ctx, nimbus, summary.ID)
		}
		cache.executors, cache.reporters = info.Executors, reporters
	}
	return attachReports(cache.executors, reports), nil
}

// graphOf returns an empty graph on an error, since a topology whose code is lost must still be listed.
func graphOf(ctx context.Context, nimbus thrift.Caller, id string) *model.Topology {
	if code, err := storm.GetUserTopology.Call(ctx, nimbus, storm.IDArgs{ID: id}); err == nil {
		if graph, err := stormwire.ToModel(&code); err == nil {
			return graph
		}
	}
	return &model.Topology{}
}

// GroupByWorker groups executors by their worker, sorted by host and port.
func GroupByWorker(executors []storm.ExecutorSummary) (workers []Worker) {
	executors = slices.Clone(executors)
	slices.SortStableFunc(executors, func(a, b storm.ExecutorSummary) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
	})
	for i, e := range executors {
		if i == 0 || e.Host != executors[i-1].Host || e.Port != executors[i-1].Port {
			workers = append(workers, Worker{Host: e.Host, Port: e.Port})
		}
		last := &workers[len(workers)-1]
		last.Executors = append(last.Executors, e)
	}
	return workers
}

// attachReports groups executors by worker, and gives each worker its report. A report names no host, so it is matched
// by its tasks.
func attachReports(executors []storm.ExecutorSummary, reports []gale.WorkerReport) []Worker {
	byTask := map[int32]*gale.WorkerStats{}
	taskless := map[int32][]*gale.WorkerStats{}
	reportOf := map[*gale.WorkerStats]gale.WorkerReport{}
	for _, r := range reports {
		reportOf[r.Stats] = r
		if len(r.Stats.Tasks) > 0 {
			byTask[r.Stats.Tasks[0].Task] = r.Stats
		} else {
			taskless[r.Worker.Port] = append(taskless[r.Worker.Port], r.Stats)
		}
	}
	workers := GroupByWorker(executors)
	for i := range workers {
		w, systemOnly := &workers[i], true
		for _, e := range w.Executors {
			w.Stats = cmp.Or(w.Stats, byTask[e.ExecutorInfo.TaskStart])
			systemOnly = systemOnly && stats.IsSystem(e.ComponentID)
		}
		if spare := taskless[w.Port]; w.Stats == nil && systemOnly && len(spare) > 0 {
			w.Stats, taskless[w.Port] = spare[0], spare[1:]
		}
		if w.Stats == nil {
			w.Stats = fromExecutors(w.Executors)
		}
		w.Age = time.Duration(reportOf[w.Stats].AgeMillis) * time.Millisecond
		w.Previous = reportOf[w.Stats].Previous
	}
	return workers
}

// fromExecutors builds a report from executor summaries, for Storm's Nimbus, which has no workers' reports.
func fromExecutors(executors []storm.ExecutorSummary) *gale.WorkerStats {
	beat := storm.ClusterWorkerHeartbeat{ExecutorStats: map[storm.ExecutorInfo]storm.ExecutorStats{}}
	var tasks []model.ComponentTasks
	for _, e := range executors {
		if e.Stats != nil {
			beat.UptimeSecs = e.UptimeSecs
			beat.ExecutorStats[e.ExecutorInfo] = *e.Stats
			tasks = append(tasks, model.ComponentTasks{Component: e.ComponentID, First: e.ExecutorInfo.TaskStart, Last: e.ExecutorInfo.TaskEnd})
		}
	}
	if tasks == nil {
		return nil
	}
	slices.SortFunc(tasks, func(a, b model.ComponentTasks) int { return cmp.Compare(a.First, b.First) })
	return new(stats.FromStorm(beat, tasks))
}
