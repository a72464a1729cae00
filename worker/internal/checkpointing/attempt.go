package checkpointing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
)

// Run is one run, as a worker's tasks see it. Any goroutine may use it.
type Run struct {
	ID int64
	// Context ends with the run.
	Context context.Context
	// Log takes the run's checkpoints. BaseLog has Base, which is empty at the very first start.
	Log, BaseLog *checkpoint.Log
	Base         *checkpoint.Manifest

	member *Member
	end    context.CancelFunc
	orders atomic.Pointer[orders]
	wanted atomic.Int64

	// Guarded by Member.mu. Each counts the tasks that have come so far.
	prepared        bool
	restored, ended int
	parts           []checkpoint.TaskSnapshot
	commits         map[int64]int
}

func newRun(m *Member, o orders) *Run {
	r := &Run{ID: o.Run, member: m, Base: &checkpoint.Manifest{}, commits: map[int64]int{}}
	r.Context, r.end = context.WithCancel(m.ctx)
	r.orders.Store(&o)
	return r
}

func (r *Run) prepare() {
	if err := r.readBase(); err != nil {
		if r.Context.Err() == nil {
			r.member.Report(err)
		}
		r.Fail(err)
		return
	}
	r.member.update(r, func(*progress) bool {
		r.prepared = true
		return false
	})
	r.member.Ring()
}

func (r *Run) readBase() (err error) {
	m, o := r.member, r.orders.Load()
	r.Log, err = m.log()
	if err != nil {
		return err
	}
	if _, err := r.Log.Read(r.Context, r.ID); errors.Is(err, checkpoint.ErrDamaged) {
		return fmt.Errorf("this host does not see what another has written to %v; set %s to a folder that all hosts share, or to a bucket", r.Log, conf.CheckpointDir.Name)
	} else if err != nil || o.Base == 0 {
		return err
	}
	r.BaseLog = r.Log
	if o.Imported {
		r.BaseLog, err = m.savepoint()
		if err != nil {
			return err
		}
	}
	r.Base, err = r.BaseLog.Read(r.Context, o.Base)
	return err
}

// savepoint is the one that the topology was started from.
func (m *Member) savepoint() (*checkpoint.Log, error) {
	return m.Open(m.from())
}

func (m *Member) from() string { return cmp.Or(conf.CheckpointFrom.Get(m.Conf), m.Storage.From) }

// StoppedLineage names the killed topology that Base comes from, or is empty.
func (r *Run) StoppedLineage() string {
	if !r.orders.Load().Imported {
		return ""
	}
	return r.member.Storage.Stopped
}

// Going reports whether all tasks of the topology have restored.
func (r *Run) Going() bool { return r.orders.Load().Go }

// Barrier is the checkpoint that spouts should begin, or have begun.
func (r *Run) Barrier() int64 { return r.orders.Load().Barrier }

// Complete is the run's last checkpoint that is in the log, or 0.
func (r *Run) Complete() int64 { return r.orders.Load().Complete }

// Processed is the last checkpoint before whose barrier every tuple has been processed for good.
func (r *Run) Processed() int64 { return r.orders.Load().Processed }

// Final reports whether the spouts are to pause, since no checkpoint will follow Barrier.
func (r *Run) Final() bool { return r.orders.Load().Final }

// Traits are known once the run is going.
func (r *Run) Traits() Traits { return r.orders.Load().Traits }

// Hurry brings the next checkpoint forward.
func (r *Run) Hurry() {
	next := r.Barrier() + 1
	if r.wanted.Swap(next) != next {
		r.member.update(r, func(p *progress) bool {
			p.Wanted = max(p.Wanted, next)
			return true
		})
	}
}

// SetAside says that a task has left poison out. The next poison must not take the topology back to before it.
func (r *Run) SetAside() {
	r.member.update(r, func(p *progress) bool {
		p.SetAside = true
		return false
	})
	r.Hurry()
}

// PartsOf returns what a component's tasks have saved in the base.
func (r *Run) PartsOf(component string) []checkpoint.TaskSnapshot {
	return slices.DeleteFunc(slices.Clone(r.Base.Snapshots), func(p checkpoint.TaskSnapshot) bool { return p.Component != component })
}

// Fail ends the run in all workers. In this one it has ended on return.
func (r *Run) Fail(err error) {
	const longest = 1000
	r.member.update(r, func(p *progress) bool {
		p.Failure, p.Damaged = fmt.Sprintf("%.*v", longest, err), errors.Is(err, checkpoint.ErrDamaged)
		r.end()
		return true
	})
}

// Restored says that one more task is ready.
func (r *Run) Restored(traits Traits) {
	r.member.update(r, func(p *progress) bool {
		r.restored++
		p.Traits = p.Traits.with(traits)
		p.Restored, p.Ended = r.restored == len(r.member.Tasks), r.ended == r.member.spouts
		return p.Restored
	})
}

// Ended records that another spout has reached the end of its input.
func (r *Run) Ended() {
	r.member.update(r, func(p *progress) bool {
		r.ended++
		p.Ended = r.ended == r.member.spouts
		return p.Ended
	})
}

// Saved takes a task's part of a checkpoint.
func (r *Run) Saved(id int64, part checkpoint.TaskSnapshot) {
	r.member.update(r, func(p *progress) bool {
		r.parts = append(r.parts, part)
		if len(r.parts) < len(r.member.Tasks) {
			return false
		}
		p.Saved, p.Parts, r.parts = id, r.parts, nil
		return true
	})
}

// Committed says that one more task has done what follows from a checkpoint's completion.
func (r *Run) Committed(id int64) {
	r.member.update(r, func(p *progress) bool {
		r.commits[id]++
		if r.commits[id] < len(r.member.Tasks) {
			return false
		}
		delete(r.commits, id)
		p.Committed = id
		return true
	})
}
