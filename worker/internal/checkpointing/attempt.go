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

// Attempt is one run, as a worker's tasks see it. Any goroutine may use it.
type Attempt struct {
	ID int64
	// Context ends with the run.
	Context context.Context
	// Log takes the run's checkpoints. BaseLog has Base, which is empty at the very first start.
	Log, BaseLog *checkpoint.Log
	Base         *checkpoint.Manifest

	participant *Participant
	cancel      context.CancelFunc
	command     atomic.Pointer[command]
	requested   atomic.Int64

	// Guarded by Member.mu. Each counts the tasks that have come so far.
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

// StoppedLineage names the killed topology that Base comes from, or is empty.
func (a *Attempt) StoppedLineage() string {
	if !a.command.Load().Imported {
		return ""
	}
	return a.participant.Storage.Stopped
}

// Started reports whether all tasks of the topology have restored.
func (a *Attempt) Started() bool { return a.command.Load().Started }

// Barrier is the checkpoint that spouts should begin, or have begun.
func (a *Attempt) Barrier() int64 { return a.command.Load().Barrier }

// Complete is the run's last checkpoint that is in the log, or 0.
func (a *Attempt) Complete() int64 { return a.command.Load().Complete }

// Processed is the last checkpoint before whose barrier every tuple has been processed for good.
func (a *Attempt) Processed() int64 { return a.command.Load().Processed }

// Final reports whether the spouts are to pause, since no checkpoint will follow Barrier.
func (a *Attempt) Final() bool { return a.command.Load().Final }

// Traits are known once the run is going.
func (a *Attempt) Traits() Traits { return a.command.Load().Traits }

// RequestCheckpoint brings the next checkpoint forward.
func (a *Attempt) RequestCheckpoint() {
	next := a.Barrier() + 1
	if a.requested.Swap(next) != next {
		a.participant.update(a, func(prog *progress) bool {
			prog.Requested = max(prog.Requested, next)
			return true
		})
	}
}

// ReportPoisonSkipped says that a task has left poison out. The next poison must not take the topology back to before it.
func (a *Attempt) ReportPoisonSkipped() {
	a.participant.update(a, func(prog *progress) bool {
		prog.PoisonSkipped = true
		return false
	})
	a.RequestCheckpoint()
}

// SnapshotsOf returns what a component's tasks have saved in the base.
func (a *Attempt) SnapshotsOf(component string) []checkpoint.TaskSnapshot {
	return slices.DeleteFunc(slices.Clone(a.Base.Snapshots), func(s checkpoint.TaskSnapshot) bool { return s.Component != component })
}

// Fail ends the run in all workers. In this one it has ended on return.
func (a *Attempt) Fail(err error) {
	const longest = 1000
	a.participant.update(a, func(prog *progress) bool {
		prog.Failure = fmt.Sprintf("%.*v", longest, err)
		prog.Damaged = errors.Is(err, checkpoint.ErrDamaged)
		a.cancel()
		return true
	})
}

// ReportRestored says that one more task is ready.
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

// ReportSnapshot takes a task's part of a checkpoint.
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

// ReportCommitted says that one more task has done what follows from a checkpoint's completion.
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
