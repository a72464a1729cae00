package jstormd

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// JStorm's numbers for the levels of metrics.
const (
	taskLevel = iota + 1
	componentLevel
	streamLevel
	workerLevel
	topologyLevel
	nettyLevel
)

const (
	// maxMetrics bounds the metrics of one level of a topology.
	maxMetrics     = 100_000
	metricsPerPage = 200
)

type snapshots = map[string]map[int32]jstorm.MetricSnapshot

// metrics holds the latest metrics that each topology's master has sent, by level. A level's map is replaced,
// never changed.
type metrics struct {
	mu     sync.Mutex
	latest map[string][nettyLevel + 1]snapshots
	// minutes has a lock of its own.
	minutes minutes
}

// add merges an upload into the latest metrics, since a master splits many metrics over several calls. It also
// drops the metrics of topologies that have been killed.
func (m *metrics) add(id string, sent jstorm.TopologyMetric, isAlive func(id string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	levels := m.latest[id]
	for level, info := range map[int]jstorm.MetricInfo{
		taskLevel: sent.TaskMetric, componentLevel: sent.ComponentMetric, streamLevel: sent.StreamMetric,
		workerLevel: sent.WorkerMetric, topologyLevel: sent.TopologyMetric, nettyLevel: sent.NettyMetric,
	} {
		merged := snapshots{}
		if len(levels[level])+len(info.Metrics) <= maxMetrics {
			maps.Copy(merged, levels[level])
		}
		maps.Copy(merged, info.Metrics)
		levels[level] = merged
	}
	if m.latest == nil {
		m.latest = map[string][nettyLevel + 1]snapshots{}
	}
	m.latest[id] = levels
	maps.DeleteFunc(m.latest, func(id string, _ [nettyLevel + 1]snapshots) bool { return !isAlive(id) })
}

// level returns a copy of the metrics of one level whose names contain part.
func (m *metrics) level(id string, level int32, part string) jstorm.MetricInfo {
	m.mu.Lock()
	defer m.mu.Unlock()
	chosen := snapshots{}
	if level >= taskLevel && level <= nettyLevel {
		maps.Copy(chosen, m.latest[id][level])
	}
	maps.DeleteFunc(chosen, func(name string, _ map[int32]jstorm.MetricSnapshot) bool { return !strings.Contains(name, part) })
	return jstorm.MetricInfo{Metrics: chosen}
}

// summary leaves out the levels that grow with the tasks, as JStorm does.
func (m *metrics) summary(id string) jstorm.TopologyMetric {
	none := jstorm.MetricInfo{Metrics: snapshots{}}
	return jstorm.TopologyMetric{
		TopologyMetric: m.level(id, topologyLevel, ""), ComponentMetric: m.level(id, componentLevel, ""), WorkerMetric: m.level(id, workerLevel, ""),
		TaskMetric: none, StreamMetric: none, NettyMetric: none,
	}
}

func (s service) bindMetrics() {
	handleVoid(s, jstorm.UpdateTaskHeartbeat, func(l *leader.Leader, a jstorm.HeartbeatArgs) error { return s.recordHeartbeats(l, a.TaskHbs) })
	// These two calls need no action. Nothing waits for the notice of dead tasks, and a metric's id is a hash of its
	// name, so no ids are stored.
	handleVoid(s, jstorm.NotifyThisTopologyTasksIsDead, func(*leader.Leader, storm.IDArgs) error { return nil })
	handleVoid(s, jstorm.DeleteMetricMeta, func(*leader.Leader, jstorm.DeleteMetricsArgs) error { return nil })
	handleAnywhere(s, jstorm.RegisterMetrics, func(a jstorm.RegisterArgs) (map[string]int64, error) {
		numbers := make(map[string]int64, len(a.Metrics))
		for _, name := range a.Metrics {
			hash := fnv.New64a()
			hash.Write([]byte(name))
			numbers[name] = int64(hash.Sum64()>>1 | 1)
		}
		return numbers, nil
	})
	handleVoid(s, jstorm.UploadTopologyMetrics, func(l *leader.Leader, a jstorm.UploadMetricsArgs) error {
		isAlive := func(id string) bool {
			_, err := l.Topologies.Stored(topologies.Ref{ID: id})
			return err == nil
		}
		s.metrics.add(a.ID, a.Metrics, isAlive)
		// Supervisors upload too, under an id that is no topology's.
		if top, err := l.Topologies.Stored(topologies.Ref{ID: a.ID}); err == nil {
			isSpout := func(task int32) bool {
				return slices.Contains(top.Record.Spouts, model.ComponentOf(top.Record.Tasks, task))
			}
			recordCounts(l, a.ID, s.metrics.minutes.add(a.ID, a.Metrics, isSpout, isAlive))
		}
		return nil
	})

	// The parts of a name are joined by @.
	level, field := s.metrics.level, func(value string) string { return "@" + value + "@" }
	handleRead(s, jstorm.GetTopologyMetrics, func(a storm.IDArgs) jstorm.TopologyMetric { return s.metrics.summary(a.ID) })
	handleRead(s, jstorm.GetSummarizedTopologyMetrics, func(a storm.IDArgs) []jstorm.MetricInfo { return []jstorm.MetricInfo{level(a.ID, topologyLevel, "")} })
	handleRead(s, jstorm.GetMetrics, func(a jstorm.NumberedMetricsArgs) []jstorm.MetricInfo {
		return []jstorm.MetricInfo{level(a.ID, a.Number, "")}
	})
	handleRead(s, jstorm.GetTaskMetrics, func(a jstorm.NamedMetricsArgs) jstorm.MetricInfo { return level(a.ID, taskLevel, field(a.Name)) })
	handleRead(s, jstorm.GetTaskAndStreamMetrics, func(a jstorm.NumberedMetricsArgs) []jstorm.MetricInfo {
		task := field(strconv.Itoa(int(a.Number)))
		return []jstorm.MetricInfo{level(a.ID, taskLevel, task), level(a.ID, streamLevel, task)}
	})
	handleRead(s, jstorm.GetNettyMetrics, func(a storm.IDArgs) jstorm.MetricInfo { return level(a.ID, nettyLevel, "") })
	handleRead(s, jstorm.GetNettyMetricsByHost, func(a jstorm.NamedMetricsArgs) jstorm.MetricInfo { return level(a.ID, nettyLevel, a.Name) })
	handleRead(s, jstorm.GetNettyMetricSizeByHost, func(a jstorm.NamedMetricsArgs) int32 { return int32(len(level(a.ID, nettyLevel, a.Name).Metrics)) })
	handleRead(s, jstorm.GetPagingNettyMetrics, func(a jstorm.PagedMetricsArgs) jstorm.MetricInfo {
		info := level(a.ID, nettyLevel, a.Host)
		for i, name := range slices.Sorted(maps.Keys(info.Metrics)) {
			if i/metricsPerPage+1 != int(a.Page) {
				delete(info.Metrics, name)
			}
		}
		return info
	})
}

func handleRead[A, R any](s service, m thrift.Method[A, R], f func(A) R) {
	handleAnywhere(s, m, func(args A) (R, error) { return f(args), nil })
}
