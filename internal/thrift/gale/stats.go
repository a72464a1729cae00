package gale

// WorkerStats are a worker's metrics. A native worker's counters are exact, and all counters start with the process.
type WorkerStats struct {
	UptimeSecs int32       `thrift:"1,required"`
	Tasks      []TaskStats `thrift:"2,required"`
	// Dropped counts the tuples that were lost on their way to other workers.
	Dropped int64 `thrift:"3,required"`
	// Checkpoints is set only by the worker that runs the checkpoint coordinator.
	Checkpoints *CheckpointStats `thrift:"4,optional"`
	// Stateless says that the topology is known to need no checkpoints.
	Stateless bool `thrift:"5,optional"`
	// ConfirmWaitNanos is how long batches have waited for a confirmation in sync mode, on the worst connection.
	ConfirmWaitNanos int64 `thrift:"60,optional"`
	// IdleCount is set once the worker's input has ended and is fully processed. If two reports have the same number,
	// the worker did no work between them.
	IdleCount *int64 `thrift:"62,optional"`
	// Cores is the number of cores that the worker may use.
	Cores int32 `thrift:"61,optional"`
	// NoCounters says that the worker has sent only heartbeats, so that its counters are unknown and not 0.
	NoCounters bool `thrift:"63,optional"`
}

// TaskStats are the metrics of one spout or bolt task.
type TaskStats struct {
	Task      int32         `thrift:"1,required"`
	Component string        `thrift:"2,required"`
	Outputs   []OutputStats `thrift:"3,required"`
	Inputs    []InputStats  `thrift:"4,required"`
	// Latency samples a spout's complete latency, from emit to ack, or a bolt's execute latency.
	Latency Histogram `thrift:"5,required"`
	// Unacked is the number of a spout's open trees, or of the tuples that a bolt keeps.
	Unacked int64 `thrift:"6,required"`
	// Queued is the number of tuples that wait for the task.
	Queued int64 `thrift:"7,required"`
	// Refused counts emits that were failed because they passed a limit.
	Refused  int64              `thrift:"8,required"`
	Restarts int64              `thrift:"9,required"`
	Metrics  map[string]float64 `thrift:"10,required"`
	// WatermarkMillis is the task's watermark, in Unix time.
	WatermarkMillis *int64 `thrift:"11,optional"`

	Load *TaskLoad `thrift:"60,optional"`
	// HotKeys are the few most frequent keys, for a bolt that has several tasks.
	HotKeys []HotKey `thrift:"61,optional"`
	// Overdue counts, up to 1,000, the tuples that a bolt keeps and that have timed out lately.
	Overdue int32 `thrift:"63,optional"`
	// Source is set if a spout reports its partitions.
	Source *Source `thrift:"62,optional"`
	// Opening says that the task is in Open.
	Opening bool `thrift:"64,optional"`
	// Stack is set while the task works and makes no progress. StuckIn then names the call that it is in.
	Stack   string `thrift:"65,optional"`
	StuckIn string `thrift:"66,optional"`
	// AwaitsWatermark says that a bolt has windows or timers in event time, and no watermark yet.
	AwaitsWatermark bool `thrift:"67,optional"`
	// Processed sums the times from Execute to the ack, of the tuples that a bolt has kept. A stock worker keeps all.
	Processed *Durations `thrift:"68,optional"`
	// RecentInputs counts the tuples that have arrived at a task that tracks hot keys. Each tuple's weight decays with
	// its age.
	RecentInputs *float64 `thrift:"69,optional"`
	// OutsideNext says that a spout is not in Next, the only place where it may wait for input.
	OutsideNext bool `thrift:"70,optional"`
}

// Durations holds a count of durations and their sum. The sum is in microseconds, since nanoseconds could overflow
// within hours.
type Durations struct {
	Count     int64 `thrift:"1,required"`
	SumMicros int64 `thrift:"2,required"`
}

// OutputStats count what a task emitted on one stream.
type OutputStats struct {
	Stream      string `thrift:"1,required"`
	Emitted     int64  `thrift:"2,required"`
	Transferred int64  `thrift:"3,required"`
	// Acked, Failed and TimedOut count a spout's trees. Failed excludes TimedOut.
	Acked    int64 `thrift:"4,required"`
	Failed   int64 `thrift:"5,required"`
	TimedOut int64 `thrift:"6,required"`
}

// InputStats count what a bolt task did with one stream.
type InputStats struct {
	Component string `thrift:"1,required"`
	Stream    string `thrift:"2,required"`
	Executed  int64  `thrift:"3,required"`
	Acked     int64  `thrift:"4,required"`
	Failed    int64  `thrift:"5,required"`
}

// Histogram holds sampled durations.
type Histogram struct {
	Count    int64 `thrift:"1,required"`
	SumNanos int64 `thrift:"2,required"`
	// Buckets are in rising order. Empty ones are left out.
	Buckets []Bucket `thrift:"3,required"`
}

// Bucket counts the samples that are below UpperNanos and in no earlier bucket.
type Bucket struct {
	UpperNanos int64 `thrift:"1,required"`
	Count      int64 `thrift:"2,required"`
}

// TaskError is an error that a task reported or died of.
type TaskError struct {
	Component string `thrift:"1,required"`
	Task      int32  `thrift:"2,required"`
	TimeSecs  int64  `thrift:"3,required"`
	Message   string `thrift:"4,required"`
}
