package jstorm

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods that a topology's master task calls.
var (
	UpdateTaskHeartbeat           = method[HeartbeatArgs, thrift.Void]("updateTaskHeartbeat")
	NotifyThisTopologyTasksIsDead = method[storm.IDArgs, thrift.Void]("notifyThisTopologyTasksIsDead")
	// RegisterMetrics returns a number for each name.
	RegisterMetrics       = method[RegisterArgs, map[string]int64]("registerMetrics")
	UploadTopologyMetrics = method[UploadMetricsArgs, thrift.Void]("uploadTopologyMetrics")
	DeleteMetricMeta      = method[DeleteMetricsArgs, thrift.Void]("deleteMetricMeta")
)

// The methods that read a topology's metrics.
var (
	GetTopologyMetrics           = method[storm.IDArgs, TopologyMetric]("getTopologyMetrics")
	GetSummarizedTopologyMetrics = method[storm.IDArgs, []MetricInfo]("getSummarizedTopologyMetrics")
	// GetMetrics takes a level: 1 for tasks, 2 components, 3 streams, 4 workers, 5 the topology, 6 connections.
	GetMetrics = method[NumberedMetricsArgs, []MetricInfo]("getMetrics")
	// GetTaskAndStreamMetrics takes a task.
	GetTaskAndStreamMetrics = method[NumberedMetricsArgs, []MetricInfo]("getTaskAndStreamMetrics")
	// GetTaskMetrics takes a component. The methods that end in ByHost take a host.
	GetTaskMetrics           = method[NamedMetricsArgs, MetricInfo]("getTaskMetrics")
	GetNettyMetricsByHost    = method[NamedMetricsArgs, MetricInfo]("getNettyMetricsByHost")
	GetNettyMetricSizeByHost = method[NamedMetricsArgs, int32]("getNettyMetricSizeByHost")
	GetPagingNettyMetrics    = method[PagedMetricsArgs, MetricInfo]("getPagingNettyMetrics")
	GetNettyMetrics          = method[storm.IDArgs, MetricInfo]("getNettyMetrics")
)

// HeartbeatArgs are the arguments of [UpdateTaskHeartbeat].
type HeartbeatArgs struct {
	TaskHbs TopologyTaskHbInfo `thrift:"1"`
}

// TopologyTaskHbInfo holds the heartbeats of some of a topology's tasks.
type TopologyTaskHbInfo struct {
	TopologyID       string                  `thrift:"1,required"`
	TopologyMasterID int32                   `thrift:"2,required"`
	TaskHbs          map[int32]TaskHeartbeat `thrift:"3,optional"`
}

// TaskHeartbeat holds a task's Unix time and uptime, in seconds.
type TaskHeartbeat struct {
	Time   int32 `thrift:"1,required"`
	Uptime int32 `thrift:"2,required"`
}

// RegisterArgs are the arguments of [RegisterMetrics].
type RegisterArgs struct {
	ID      string             `thrift:"1"`
	Metrics thrift.Set[string] `thrift:"2"`
}

// UploadMetricsArgs are the arguments of [UploadTopologyMetrics].
type UploadMetricsArgs struct {
	ID      string         `thrift:"1"`
	Metrics TopologyMetric `thrift:"2"`
}

// DeleteMetricsArgs are the arguments of [DeleteMetricMeta].
type DeleteMetricsArgs struct {
	ID       string   `thrift:"1"`
	MetaType int32    `thrift:"2"`
	IDList   []string `thrift:"3"`
}

// NumberedMetricsArgs choose some of a topology's metrics by a number.
type NumberedMetricsArgs struct {
	ID     string `thrift:"1"`
	Number int32  `thrift:"2"`
}

// NamedMetricsArgs choose some of a topology's metrics by a name.
type NamedMetricsArgs struct {
	ID   string `thrift:"1"`
	Name string `thrift:"2"`
}

// PagedMetricsArgs are the arguments of [GetPagingNettyMetrics]. Pages count from 1.
type PagedMetricsArgs struct {
	ID   string `thrift:"1"`
	Host string `thrift:"2"`
	Page int32  `thrift:"3"`
}

// TopologyMetric holds a topology's metrics, by level.
type TopologyMetric struct {
	TopologyMetric  MetricInfo `thrift:"1,required"`
	ComponentMetric MetricInfo `thrift:"2,required"`
	WorkerMetric    MetricInfo `thrift:"3,required"`
	TaskMetric      MetricInfo `thrift:"4,required"`
	StreamMetric    MetricInfo `thrift:"5,required"`
	NettyMetric     MetricInfo `thrift:"6,required"`
}

// MetricInfo holds snapshots by name, and then by the seconds of their window.
type MetricInfo struct {
	Metrics map[string]map[int32]MetricSnapshot `thrift:"1,optional"`
}

// MetricSnapshot is a counter (type 1), a gauge (2), a meter (3) or a histogram (4).
type MetricSnapshot struct {
	MetricID    int64    `thrift:"1,required"`
	Ts          int64    `thrift:"2,required"`
	MetricType  int32    `thrift:"3,required"`
	LongValue   *int64   `thrift:"4,optional"`
	DoubleValue *float64 `thrift:"5,optional"`
	M1          *float64 `thrift:"6,optional"`
	M5          *float64 `thrift:"7,optional"`
	M15         *float64 `thrift:"8,optional"`
	Mean        *float64 `thrift:"9,optional"`
	Min         *int64   `thrift:"10,optional"`
	Max         *int64   `thrift:"11,optional"`
	P50         *float64 `thrift:"12,optional"`
	P75         *float64 `thrift:"13,optional"`
	P95         *float64 `thrift:"14,optional"`
	P98         *float64 `thrift:"15,optional"`
	P99         *float64 `thrift:"16,optional"`
	P999        *float64 `thrift:"17,optional"`
	Stddev      *float64 `thrift:"18,optional"`
}
