package gale

// TaskLoad says how a task has spent its time. The times are cumulative nanoseconds. The difference of a field between
// two reports, divided by that of ElapsedNanos, is a share of time.
type TaskLoad struct {
	ElapsedNanos int64 `thrift:"1,required"`
	// Working is the time in the component's code, or in which a shell bolt's child had input. A spout that blocks in
	// Next counts as working. For a bolt, it includes Blocked.
	Working int64 `thrift:"2,required"`
	// Blocked is the time under backpressure, waiting for a receiver's credit.
	Blocked int64 `thrift:"3,required"`
	// Limited is the time that a spout waited at topology.max.spout.pending.
	Limited int64 `thrift:"4,required"`
	// Throttled is the time spent waiting because of gale.max.rate.
	Throttled int64 `thrift:"5,required"`
	// Down is the time spent waiting for a restart.
	Down int64 `thrift:"6,required"`
	// The stack of a task that works most of the time is sampled every second. StackSamples counts the samples, and
	// WaitingSamples counts those in which none of its code could run. WaitsIn names the function in the last of those.
	StackSamples   int64  `thrift:"7,required"`
	WaitingSamples int64  `thrift:"8,required"`
	WaitsIn        string `thrift:"9,required"`
}

// HotKey is a key of a fields grouping, with its share of a task's recent tuples.
type HotKey struct {
	Key   string  `thrift:"1,required" json:"key"`
	Share float64 `thrift:"2,required" json:"share"`
}

// Partition is a part of a spout's source. Its lag is End minus Done.
type Partition struct {
	Name string `thrift:"1,required"`
	Done int64  `thrift:"2,required"`
	End  int64  `thrift:"3,required"`
}

// Source is what a spout task reads.
type Source struct {
	Partitions []Partition `thrift:"1,required"`
}
