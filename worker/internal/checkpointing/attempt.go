package checkpointing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
)

// Attempt is one execution of the topology, from a restore to the next rollback, as one worker's tasks see it. Any
// goroutine may use it. Once it has ended, its Report methods do nothing.
type Attempt struct {
	// ID is the number of the coordinator's claim in the log. The attempt's first checkpoint is ID+1.
	ID int64
	// Context ends with the attempt.
	Context context.Context
	// Log takes the attempt's checkpoints. Base is the checkpoint to restore, which is empty at the very first start.
	// BaseLog holds Base, and is a savepoint's log if the topology was started from one.
	Log, BaseLog *checkpoint.Log
	Base         *checkpoint.Manifest

	participant *Participant
	cancel      context.CancelFunc
	command     atomic.Pointer[command]
	requested   atomic.Int64

	// Participant.mu guards the rest. prepared says that the logs and Base are set. The others count the tasks that
	// have reported each step.
	prepared        bool
	restored, ended int
	snapshots       []checkpoint.TaskSnapshot
	commits         map[int64]int
}

func newAttempt(p *Participant, cmd command) *Attempt {
	a := &Attempt{ID: cmd.Attempt, participant: p, Base: &checkpoint.Manifest{}, commits: map[int64]int{}}
	a.Context, a.cancel = context.WithCancel(p.ctx)
	a.command.Store(&cmd)
	return a
}

// prepare reads the base checkpoint, and then lets the tasks join the attempt.
func (a *Attempt) prepare() {
	if err := a.readBase(); err != nil {
		if a.Context.Err() == nil {
			a.participant.Report(err)
		}
		a.Fail(err)
		return
	}
	a.participant.update(a, func(*progress) bool {
		a.prepared = true
		return false
	})
	a.participant.InterruptTasks()
}

// readBase first reads the attempt's own claim, to find out whether this host sees the coordinator's log at all.
func (a *Attempt) readBase() (err error) {
	p, cmd := a.participant, a.command.Load()
	a.Log, err = p.openLog()
	if err != nil {
		return err
	}
	if _, err := a.Log.Read(a.Context, a.ID); errors.Is(err, checkpoint.ErrDamaged) {
		return fmt.Errorf("this host does not see what another has written to %v; set %s to a folder that all hosts share, or to a bucket", a.Log, conf.CheckpointDir.Name)
	} else if err != nil || cmd.Base == 0 {
		return err
	}
	a.BaseLog = a.Log
	if cmd.Imported {
		a.BaseLog, err = p.openSavepoint()
		if err != nil {
			return err
		}
	}
	a.Base, err = a.BaseLog.Read(a.Context, cmd.Base)
	return err
}

// StoppedLineage returns the lineage of the killed topology that Base comes from, or "".
func (a *Attempt) StoppedLineage() string {
	if !a.command.Load().Imported {
		return ""
	}
	return a.participant.Storage.Stopped
}

// Started reports whether all tasks of the topology have restored, so that the spouts may emit.
func (a *Attempt) Started() bool { return a.command.Load().Started }

// Barrier returns the last checkpoint that the coordinator has begun, or 0.
func (a *Attempt) Barrier() int64 { return a.command.Load().Barrier }

// Complete returns the attempt's last checkpoint that is in the log, or 0.
func (a *Attempt) Complete() int64 { return a.command.Load().Complete }

// Processed returns the last checkpoint for which no tuple from before its barrier will be executed again.
func (a *Attempt) Processed() int64 { return a.command.Load().Processed }

// Final reports whether the spouts are to pause, since no checkpoint will follow Barrier.
func (a *Attempt) Final() bool { return a.command.Load().Final }

// Traits returns those of the whole topology. They are known once the attempt has started.
func (a *Attempt) Traits() Traits { return a.command.Load().Traits }

// RequestCheckpoint asks the coordinator to begin the next checkpoint before its interval is over.
func (a *Attempt) RequestCheckpoint() {
	next := a.Barrier() + 1
	if a.requested.Swap(next) != next {
		a.participant.update(a, func(prog *progress) bool {
			prog.Requested = max(prog.Requested, next)
			return true
		})
	}
}

// ReportPoisonSkipped records that a task has got past a poison tuple. It also requests a checkpoint, so that the
// next poison tuple does not take the topology back to before this one.
func (a *Attempt) ReportPoisonSkipped() {
	a.participant.update(a, func(prog *progress) bool {
		prog.PoisonSkipped = true
		return false
	})
	a.RequestCheckpoint()
}

// SnapshotsOf returns what a component's tasks have saved in the base checkpoint.
func (a *Attempt) SnapshotsOf(component string) []checkpoint.TaskSnapshot {
	return slices.DeleteFunc(slices.Clone(a.Base.Snapshots), func(s checkpoint.TaskSnapshot) bool { return s.Component != component })
}

// Fail ends the attempt in all workers. In this worker it has ended when Fail returns.
func (a *Attempt) Fail(err error) {
	const longest = 1000
	a.participant.update(a, func(prog *progress) bool {
		prog.Failure = fmt.Sprintf("%.*v", longest, err)
		prog.Damaged = errors.Is(err, checkpoint.ErrDamaged)
		a.cancel()
		return true
	})
}

// ReportRestored records that another task has restored the base checkpoint.
func (a *Attempt) ReportRestored(traits Traits) {
	a.participant.update(a, func(prog *progress) bool {
		a.restored++
		prog.Traits = prog.Traits.with(traits)
		prog.Restored = a.restored == len(a.participant.Tasks)
		prog.InputEnded = a.ended == a.participant.spouts
		return prog.Restored
	})
}

// ReportInputEnded records that another spout has reached the end of its input.
func (a *Attempt) ReportInputEnded() {
	a.participant.update(a, func(prog *progress) bool {
		a.ended++
		prog.InputEnded = a.ended == a.participant.spouts
		return prog.InputEnded
	})
}

// ReportSnapshot records that another task has saved its snapshot for a checkpoint.
func (a *Attempt) ReportSnapshot(id int64, snapshot checkpoint.TaskSnapshot) {
	a.participant.update(a, func(prog *progress) bool {
		a.snapshots = append(a.snapshots, snapshot)
		if len(a.snapshots) < len(a.participant.Tasks) {
			return false
		}
		prog.Saved = id
		prog.Snapshots = a.snapshots
		a.snapshots = nil
		return true
	})
}

// ReportCommitted records that another task has done what follows a checkpoint's completion: it has committed its
// transaction, or released its held acks.
func (a *Attempt) ReportCommitted(id int64) {
	a.participant.update(a, func(prog *progress) bool {
		a.commits[id]++
		if a.commits[id] < len(a.participant.Tasks) {
			return false
		}
		delete(a.commits, id)
		prog.Committed = id
		return true
	})
}
