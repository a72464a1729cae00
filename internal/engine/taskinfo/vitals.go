package taskinfo

import (
	"sync/atomic"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

// MaxPartitions bounds what one task reports of its source.
const MaxPartitions = 4096

// ReportedLoad are what only a component knows of its load. They outlive its restarts.
type ReportedLoad struct {
	// Source is a spout's.
	Source atomic.Pointer[gale.Source]
	// ChildPid is the process of a shell bolt, and ChildWorks runs while that has input.
	ChildPid  atomic.Int64
	ChildBusy flow.Stopwatch
	// ChildLatency samples the child's time for a tuple. It is set before ChildPid.
	ChildLatency atomic.Pointer[flow.Histogram]
}
