package gale

// TaskLoad says how a task has spent its time. All are nanoseconds since the worker
// started, so the difference of two readings over that of their Clock is a share.
type TaskLoad struct {
	ElapsedNanos int64 `thrift:"1,required"`
	// Working is the time in the component's code, or for which a shell bolt's child
	// had input. A spout that blocks in Next works too. It includes a bolt's Blocked.
	Working int64 `thrift:"2,required"`
	// Blocked is the wait for a receiver that is behind.
	Blocked int64 `thrift:"3,required"`
	// Limited is a spout's wait at its pending limit.
	Limited int64 `thrift:"4,required"`
	// Throttled is the wait for the component's declared rate.
	Throttled int64 `thrift:"5,required"`
	// Down is the wait for a restart.
	Down int64 `thrift:"6,required"`
	// A task that works most of the time is looked at each second. StackSamples counts that, Waits
	// the looks at which none of its code could run, and WaitsIn names the function of the last.
	StackSamples   int64  `thrift:"7,required"`
	WaitingSamples int64  `thrift:"8,required"`
	WaitsIn        string `thrift:"9,required"`
}

// HotKey is a key of a fields grouping, with its share of a task's recent tuples.
type HotKey struct {
	Key   string  `thrift:"1,required" json:"key"`
	Share float64 `thrift:"2,required" json:"share"`
}

// Partition is a part of a spout's source. It lags by End less Done.
type Partition struct {
	Name string `thrift:"1,required"`
	Done int64  `thrift:"2,required"`
	End  int64  `thrift:"3,required"`
}

// Source is what a spout task reads.
type Source struct {
	Partitions []Partition `thrift:"1,required"`
}
