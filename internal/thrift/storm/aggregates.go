package storm

import "github.com/gale/gale/internal/thrift"

// ComponentType tells a bolt from a spout.
type ComponentType int32

// The types of component.
const (
	BoltType  ComponentType = 1
	SpoutType ComponentType = 2
)

// TopologyStats hold a whole topology's statistics, by window.
type TopologyStats struct {
	WindowToEmitted             map[string]int64   `thrift:"1,optional"`
	WindowToTransferred         map[string]int64   `thrift:"2,optional"`
	WindowToCompleteLatenciesMs map[string]float64 `thrift:"3,optional"`
	WindowToAcked               map[string]int64   `thrift:"4,optional"`
	WindowToFailed              map[string]int64   `thrift:"5,optional"`
}

// ComponentAggregateStats are the summed statistics of a component, or of one of its streams or executors.
type ComponentAggregateStats struct {
	Type          ComponentType           `thrift:"1,optional"`
	CommonStats   *CommonAggregateStats   `thrift:"2,optional"`
	SpecificStats *SpecificAggregateStats `thrift:"3,optional"`
	LastError     *ErrorInfo              `thrift:"4,optional"`
}

// CommonAggregateStats are the sums that bolts and spouts both have.
type CommonAggregateStats struct {
	NumExecutors int32              `thrift:"1,optional"`
	NumTasks     int32              `thrift:"2,optional"`
	Emitted      int64              `thrift:"3,optional"`
	Transferred  int64              `thrift:"4,optional"`
	Acked        int64              `thrift:"5,optional"`
	Failed       int64              `thrift:"6,optional"`
	ResourcesMap map[string]float64 `thrift:"7,optional"`
}

// SpecificAggregateStats are the sums that only a bolt, or only a spout, has.
type SpecificAggregateStats struct {
	thrift.Union
	Bolt  *BoltAggregateStats  `thrift:"1,optional"`
	Spout *SpoutAggregateStats `thrift:"2,optional"`
}

// BoltAggregateStats say how much a bolt did, and how fast.
type BoltAggregateStats struct {
	ExecuteLatencyMs float64 `thrift:"1,optional"`
	ProcessLatencyMs float64 `thrift:"2,optional"`
	Executed         int64   `thrift:"3,optional"`
	// Capacity is the share of the last ten minutes in which the busiest executor worked.
	Capacity float64 `thrift:"4,optional"`
}

// SpoutAggregateStats say how long a spout's tuple trees took.
type SpoutAggregateStats struct {
	CompleteLatencyMs float64 `thrift:"1,optional"`
}

// ExecutorAggregateStats are one executor's row on a component's page.
type ExecutorAggregateStats struct {
	ExecSummary *ExecutorSummary         `thrift:"1,optional"`
	Stats       *ComponentAggregateStats `thrift:"2,optional"`
}
