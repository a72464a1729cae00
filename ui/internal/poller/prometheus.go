package poller

import (
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/promtext"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Export adds the cluster's metrics to a Prometheus page. It leaves out what is stale or unknown, so while Nimbus is
// down there are only alerts and conditions. No label holds the text of a problem, which could quote users' data.
func (m *Poller) Export(p *promtext.Page) {
	s := m.State()
	p.Counter("gale_alerts_lost_total", "Alerts that the webhook did not get.", nil, float64(m.alerts.webhook.Lost()))
	p.Flag("gale_history_kept", "Whether the UI can write its history.", nil, m.Dir.Healthy())
	p.Flag("gale_cluster_up", "Whether a leading Nimbus answers.", nil, s.Err == nil)
	exportAlerts(p, m.Alerts())
	for _, t := range s.Topologies {
		exportCondition(p, promtext.Labels{"topology", t.Name}, t.Condition)
	}
	if s.Err != nil {
		return
	}
	exportDaemons(p, s.Cluster)
	for i, t := range s.Topologies {
		top := promtext.Labels{"topology", t.Name}
		exportTopology(p, top, t)
		for j, w := range s.snapshots[i].Workers {
			labels := top.With("worker", w.Address())
			p.Flag("gale_worker_up", "Whether the worker reports.", labels, t.Workers[j].Reporting)
			if t.Workers[j].Reporting {
				exportWorker(p, labels, w.Stats, t.TopologyMetrics)
			}
		}
	}
}

func exportAlerts(p *promtext.Page, alerts Alerts) {
	for _, a := range alerts.Firing {
		p.Gauge("gale_alert_firing", "An alert that fires: a built-in one, or a rule of gale.alerts.rules.",
			promtext.Labels{"rule", a.Rule, "topology", a.Topology, "level", a.Level.String()}, 1)
	}
	for _, r := range alerts.Rules {
		for _, missing := range r.NoData {
			p.Gauge("gale_alert_no_data", "A rule of gale.alerts.rules that has no value for a topology.", promtext.Labels{"rule", r.Name, "topology", missing.Topology}, 1)
		}
	}
}

func exportCondition(p *promtext.Page, top promtext.Labels, c gale.Condition) {
	p.Gauge("gale_topology_condition", "The topology's level: 0 is OK, 1 WARNING, 2 CRITICAL and 3 UNKNOWN.", top, float64(c.Level))
	exported := map[string]bool{}
	for _, problem := range c.Problems {
		// The worst of each kind comes first.
		if !exported[problem.Kind] {
			exported[problem.Kind] = true
			p.Gauge("gale_topology_problem", "The level of each kind of problem that the topology has.", top.With("problem", problem.Kind), float64(problem.Level))
		}
	}
}

func exportDaemons(p *promtext.Page, cluster storm.ClusterSummary) {
	for _, n := range cluster.Nimbuses {
		labels := promtext.Labels{"nimbus", net.JoinHostPort(n.Host, strconv.Itoa(int(n.Port)))}
		p.Flag("gale_nimbus_leader", "Whether the Nimbus leads.", labels, n.IsLeader)
		p.Gauge("gale_nimbus_uptime_seconds", "Time since the Nimbus started.", labels, float64(n.UptimeSecs))
	}
	p.Gauge("gale_supervisors", "Live supervisors.", nil, float64(len(cluster.Supervisors)))
	for _, s := range cluster.Supervisors {
		labels := promtext.Labels{"host", s.Host, "supervisor", s.SupervisorID}
		p.Gauge("gale_supervisor_slots", "Slots of the supervisor.", labels, float64(s.NumWorkers))
		p.Gauge("gale_supervisor_slots_used", "Slots that have a worker.", labels, float64(s.NumUsedWorkers))
		p.Gauge("gale_supervisor_uptime_seconds", "Time since the supervisor started.", labels, float64(s.UptimeSecs))
		p.Flag("gale_supervisor_blacklisted", "Whether the host is on the blacklist.", labels, s.Blacklisted)
	}
}

func exportTopology(p *promtext.Page, top promtext.Labels, r Topology) {
	p.Flag("gale_topology_active", "Whether the spouts are asked for tuples.", top, r.Status == "ACTIVE")
	p.Gauge("gale_topology_uptime_seconds", "Time since the submit.", top, float64(r.UptimeSecs))
	p.Gauge("gale_topology_workers_missing", "Workers that do not report, or 1 if the topology has no slot.", top, float64(r.MissingWorkers()))
	p.Counter("gale_worker_exits_total", "Workers that have ended unasked.", top, float64(r.WorkerExits))
	if c := r.Checkpoint; c != nil {
		p.Gauge("gale_checkpoint_age_seconds", "Time since the last checkpoint was begun.", top, c.AgeSecs)
		p.Gauge("gale_checkpoint_duration_seconds", "Time that the last checkpoint took.", top, float64(c.DurationMillis)/1000)
		p.Gauge("gale_checkpoint_size_bytes", "Size of the keyed state in the last checkpoint.", top, float64(c.Bytes))
		p.Gauge("gale_checkpoint_keys", "Keys in the last checkpoint.", top, float64(c.Keys))
		p.Counter("gale_checkpoint_rollbacks_total", "Returns to a checkpoint.", top, float64(c.Rollbacks))
	}
	for _, c := range r.Components {
		labels, reporting := top.With("component", c.ID, "kind", kindOf(&c)), 0
		for _, task := range c.Tasks {
			if r.Counting[task.Worker] {
				reporting++
			}
		}
		p.Gauge("gale_tasks", "Tasks that report.", labels, float64(reporting))
		// A sum over only some of the tasks would look like a drop in load.
		if r.Coverage[c.ID].All {
			exportLoad(p, labels, c.Values)
		}
	}
}

func exportLoad(p *promtext.Page, labels promtext.Labels, f metrics.Values) {
	if f.HasBusy() {
		p.Gauge("gale_busy_ratio", "Share of the time in which the busiest task of a bolt works.", labels, f.Busy)
	}
	if f.HasLoad {
		p.Gauge("gale_backpressure_ratio", "Largest share of the time in which a task waits for a receiver.", labels, f.Backpressure)
		p.Gauge("gale_queued_tuples", "Tuples that wait for the tasks.", labels, float64(f.Queued))
		p.Gauge("gale_unacked_tuples", "A spout's open trees, or the tuples that a bolt keeps.", labels, float64(f.Unacked))
	}
	if f.Lag != nil {
		p.Gauge("gale_spout_lag", "Records by which a spout is behind its source.", labels, float64(*f.Lag))
	}
	if f.WatermarkMillis != nil {
		p.Gauge("gale_watermark_timestamp_seconds", "How far event time has come in the slowest task.", labels, float64(*f.WatermarkMillis)/1000)
	}
}

func kindOf(c *metrics.Component) string {
	if c.Spout {
		return "spout"
	}
	return "bolt"
}

// exportWorker exports counters for each worker, and does not sum them over workers. That way a counter falls only to
// 0, when its worker restarts, which Prometheus recognizes as a reset.
func exportWorker(p *promtext.Page, worker promtext.Labels, s *gale.WorkerStats, r metrics.TopologyMetrics) {
	p.Gauge("gale_worker_uptime_seconds", "Time since the worker started.", worker, float64(s.UptimeSecs))
	if s.NoCounters {
		return
	}
	p.Counter("gale_dropped_total", "Tuples lost on their way to other workers.", worker, float64(s.Dropped))
	tasks := map[string][]gale.TaskStats{}
	for _, t := range s.Tasks {
		tasks[t.Component] = append(tasks[t.Component], t)
	}
	for _, c := range r.Components {
		if len(tasks[c.ID]) > 0 {
			exportTasks(p, worker.With("component", c.ID, "kind", kindOf(&c)), tasks[c.ID])
		}
	}
}

func exportTasks(p *promtext.Page, labels promtext.Labels, tasks []gale.TaskStats) {
	var refused, restarts int64
	var latency gale.Histogram
	for _, t := range tasks {
		refused += t.Refused
		restarts += t.Restarts
		latency = stats.Merge(latency, t.Latency)
		for _, name := range slices.Sorted(maps.Keys(t.Metrics)) {
			p.Gauge("gale_user_metric", "A metric of the topology's own code.", labels.With("task", strconv.Itoa(int(t.Task)), "name", name), t.Metrics[name])
		}
	}
	c := stats.CountsOf(tasks...)
	p.Counter("gale_emitted_total", "Tuples emitted.", labels, float64(c.Emitted))
	p.Counter("gale_executed_total", "Tuples executed.", labels, float64(c.Executed))
	p.Counter("gale_acked_total", "A spout's trees, or a bolt's tuples, that were acked.", labels, float64(c.Acked))
	p.Counter("gale_failed_total", "Those that were failed, without the time-outs. Java workers count those here too.", labels, float64(c.Failed))
	p.Counter("gale_timed_out_total", "A spout's trees that timed out.", labels, float64(c.TimedOut))
	p.Counter("gale_refused_total", "Emits that were failed because they passed a limit.", labels, float64(refused))
	p.Counter("gale_task_restarts_total", "Restarts of tasks after a crash.", labels, float64(restarts))
	p.Histogram("gale_latency_seconds", "Samples of a spout's time from emit to ack, or a bolt's time for one tuple.",
		labels, coarseBuckets(latency), float64(latency.Count), float64(latency.SumNanos)/1e9)
}

// coarseBuckets returns a cumulative bucket for each power of 4, from about a microsecond to about a minute. Each
// bound is also a bound of the workers' own buckets, so no sample's bucket is guessed. A stock worker has no buckets.
func coarseBuckets(h gale.Histogram) (buckets []promtext.Bucket) {
	if h.Count > 0 && len(h.Buckets) == 0 {
		return nil
	}
	var count int64
	for bound, rest := int64(1<<10), h.Buckets; bound <= 1<<36; bound *= 4 {
		for ; len(rest) > 0 && rest[0].UpperNanos <= bound; rest = rest[1:] {
			count += rest[0].Count
		}
		buckets = append(buckets, promtext.Bucket{Upper: float64(bound) / 1e9, Count: float64(count)})
	}
	return buckets
}
