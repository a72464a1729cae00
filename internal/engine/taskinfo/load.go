package taskinfo

import (
	"sync/atomic"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
)

// MaxPartitions bounds what one task reports of its source.
const MaxPartitions = 4096

// Partition is a part of a spout's source, such as a Kafka partition.
type Partition struct {
	Name string
	// Done is the position up to which all records are processed, and End that of the next record to be written.
	Done, End int64
}

// ReportedLoad is what only the component itself knows about its load. It outlives the task's restarts.
type ReportedLoad struct {
	// Partitions is what a spout has last reported of its source. It is nil before the first report.
	Partitions atomic.Pointer[[]Partition]
	// ChildPid is the process id of a shell bolt's child. ChildBusy runs while the child has input to process.
	ChildPid  atomic.Int64
	ChildBusy flow.Stopwatch
	// ChildLatency samples the child's time for a tuple. It is set before ChildPid.
	ChildLatency atomic.Pointer[flow.Histogram]
	// ChildDiedAt is when a child last died without naming the tuple that it was working on, or 0.
	ChildDiedAt atomic.Int64
	// ChildDeaths counts the deaths that have followed each other closely, up to that one.
	ChildDeaths atomic.Int64
	// UnsavableKeys are the keys whose state a child has failed to save. Only the task's goroutine uses them.
	UnsavableKeys []value.Value
}

// SetChild makes the task's statistics those of the child with this process id.
func (l *ReportedLoad) SetChild(pid int) {
	l.ChildLatency.CompareAndSwap(nil, new(flow.Histogram))
	l.ChildPid.Store(int64(pid))
}
