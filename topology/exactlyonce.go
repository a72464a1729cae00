package topology

import "github.com/gale/gale/internal/conf"

// ExactlyOnce makes every input count exactly once, in keyed state and in what a [Committer] commits.
//
// The topology then takes checkpoints, whether or not it has state. Any failure, including an error from Execute,
// restarts all tasks from the last checkpoint. Each spout must be a [Replayer], and the graph must have no cycle.
// ExactlyOnce sets gale.exactly.once.
func (t *Topology) ExactlyOnce() *Topology { return t.Set(conf.ExactlyOnce.Name, true) }

// Replayer is a spout that saves its positions in checkpoints, and can seek back to them, as a Kafka consumer does
// with its offsets.
//
// Its methods are called only in a topology that takes checkpoints, which is one that has state or is exactly-once.
// There its Fail is not called, since the bolts retry failed tuples themselves.
type Replayer interface {
	// Positions returns where the task would go on reading in each of its partitions. The keys are names that no
	// other task of the spout uses. It is called for each checkpoint, between calls of Next.
	Positions() (map[string]Value, error)
	// Resume is called after Open, with the positions that all of the spout's tasks have saved in the restored
	// checkpoint. The task picks those of its own partitions, since the parallelism may have changed. At the very
	// first start, there are no positions.
	Resume(positions map[string]Value) error
}

// CheckpointListener is a [Replayer] that is told when a checkpoint is complete, for example to commit its offsets at
// the source.
type CheckpointListener interface {
	// Checkpointed gets what Positions returned for that checkpoint.
	Checkpointed(positions map[string]Value) error
}

// Committer is a bolt that writes to an external store with a two-phase commit, in one transaction for each
// checkpoint. Its methods are called on the task's goroutine. It refuses to start in a topology that is not
// exactly-once.
//
// After Open, Commit is called again for the transactions of the restored checkpoint, and then Abort is called. Once
// all tasks have done that, each checkpoint has these calls: Begin, Execute for each tuple, and Prepare. Commit
// follows when the checkpoint is complete, at some time before the next Prepare.
type Committer interface {
	// Begin opens the transaction for a checkpoint. The numbers rise, and none is used twice.
	Begin(checkpoint int64) error
	// Prepare makes the transaction durable, so that a later Commit cannot be refused. It returns what Commit needs
	// to find the transaction, or null if there is nothing to commit.
	Prepare() (transaction Value, err error)
	// Commit makes a transaction visible. It must be idempotent, since the transaction may have been committed
	// already. After a change of parallelism, the transaction may be that of another task.
	Commit(transaction Value) error
	// Abort discards the uncommitted transactions of all of the bolt's tasks whose numbers n have after < n <=
	// through. It must leave later ones alone, since the call may come late, from a worker that has been replaced.
	Abort(after, through int64) error
}
