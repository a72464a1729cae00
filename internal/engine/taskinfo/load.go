package taskinfo

import (
	"sync/atomic"

	"github.com/gale/gale/internal/engine/flow"
)

// MaxPartitions bounds what one task reports of its source.
const MaxPartitions = 4096

// Partition is a part of a spout's source, such as a Kafka partition.
type Partition struct {
	Name string
	// Done is the position up to which all records are processed, and End that of the next record to be written.
	Done, End int64
}

// ReportedLoad are what only a component knows of its load. They outlive its restarts.
type ReportedLoad struct {
	// Partitions is what a spout has last reported of its source. It is nil before the first report.
	Partitions atomic.Pointer[[]Partition]
	// ChildPid is the process of a shell bolt, and ChildWorks runs while that has input.
	ChildPid  atomic.Int64
	ChildBusy flow.Stopwatch
	// ChildLatency samples the child's time for a tuple. It is set before ChildPid.
	ChildLatency atomic.Pointer[flow.Histogram]
}
