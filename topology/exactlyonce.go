package topology

import "github.com/gale/gale/internal/conf"

// ExactlyOnce makes every input count once, in keyed state and in what a [Committer] commits.
//
// The topology takes checkpoints, with state or without, and any failure, an error from
// Execute too, starts all tasks anew from the last. Each spout must be a [Replayer], and the
// graph must have no cycle. It sets gale.exactly.once.
func (t *Topology) ExactlyOnce() *Topology { return t.Set(conf.ExactlyOnce.Name, true) }

// Replayer is a spout that can go back. Its methods are called only in a topology with checkpoints,
// which is one with state or an exactly-once one. It hears no Fail there, since the bolts retry their tuples themselves.
type Replayer interface {
	// Positions says where the task would go on in each partition that it reads, by
	// names that no other task of the spout uses. It is called between calls of Next.
	Positions() (map[string]Value, error)
	// Resume is called after Open, with the positions of all of the spout's tasks, of which
	// there may have been another number. At the very first start there are none.
	Resume(positions map[string]Value) error
}

// CheckpointListener is a [Replayer] that wants to know when a checkpoint is complete, to show its progress at the source.
type CheckpointListener interface {
	// Checkpointed gets what Positions returned for that checkpoint.
	Checkpointed(positions map[string]Value) error
}

// Committer is a bolt that writes to an outside store in transactions, one for each
// checkpoint, and commits them in two phases. Its methods are called on the task's
// goroutine. In a topology that is not exactly-once it refuses to start.
//
// After Open, the transactions of the restored checkpoint are committed again,
// and Abort is called. Once all tasks are so far, it goes round: Begin, Execute
// for each tuple, Prepare. Commit follows at some time before the next Prepare.
type Committer interface {
	// Begin opens the transaction of a checkpoint. Numbers rise, and none is used twice.
	Begin(checkpoint int64) error
	// Prepare makes the transaction durable, so that Commit cannot be refused, and
	// returns what Commit needs. That is null if there is nothing to commit.
	Prepare() (transaction Value, err error)
	// Commit makes a transaction visible. It may have been committed already, and may be another task's.
	Commit(transaction Value) error
	// Abort discards what any task of the bolt has left of the transactions numbered above after, and up to through.
	// It must spare later ones: the call may come late, from a worker that has been replaced.
	Abort(after, through int64) error
}
