package task

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/flow"
	"github.com/gale/gale/internal/state"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/topology"
)

// bolt is the state of a bolt task. It outlives the instances, so a new one goes on within the same batch.
type bolt struct {
	*Task
	ledger  *flow.Ledger
	shared  *flow.Shared
	cursor  *flow.Cursor
	latency flow.Histogram
	ends    *ends
	// keys is nil unless the bolt shares keys among several tasks.
	keys *hotKeys

	backlog []*flow.Batch
	next    int // in backlog
	// held are the batches that wait behind a barrier.
	held []*flow.Batch
	// cycle holds new input back, if tuples also come round a cycle.
	cycle cycleAdmission
	// executedAtTick belongs to the goroutine of the clock.
	executedAtTick int64
	// loaded says that the cursor is in backlog[next], and executing that its tuple is unfinished.
	loaded, executing bool
	// unflushed and unfinished say that Flush and finish were not called since the last input, or ever.
	unflushed, unfinished bool
	tickDue               atomic.Bool
	// rested says that the task has had no batch since it was parked.
	rested bool

	// These are the instance's. barriers is nil unless the topology runs exactly once.
	clocks   *clocks
	barriers *barriers
}

func newBolt(t *Task) *bolt {
	b := &bolt{Task: t, ledger: flow.NewLedger(t.env.Net.Graph, t.component, t.id, &t.env.Clock), ends: newEnds(t.env.Net, t.component), unfinished: true}
	b.cycle.bolt = t.component
	t.out = flow.NewBoltOutbox(t.links, b.ledger)
	b.shared, b.cursor = flow.NewShared(t.out), (*flow.Cursor)(t.out)
	if t.component.Count() > 1 && b.ledger.Keyed() {
		b.keys = &hotKeys{sampledAt: flow.Now()}
	}
	return b
}

func (b *bolt) serve(life context.Context, instance any) (err error) {
	crash := b.crash
	b.shared.Attach(life, func(recovered any) { crash(panicError(recovered)) })
	if b.run != nil {
		if b.barriers, err = newBarriers(life, b, instance); err != nil {
			return err
		}
	}
	b.clocks = newClocks(b)
	defer b.clocks.stop()
	code := instance.(topology.Bolt)
	if _, ok := instance.(topology.Ticker); ok {
		defer b.startTicks()()
	}
	for {
		b.bell.Answer()
		if err := context.Cause(life); err != nil {
			return err
		}
		if b.env.Phase() == Closing {
			return b.finish(instance)
		}
		if err := b.attend(instance); err != nil {
			return err
		}
		if b.next == len(b.backlog) {
			b.backlog, b.next = b.inbox.Take(b.backlog), 0
			if len(b.component.Feedback) > 0 {
				b.backlog = b.cycle.admit(b.backlog, flow.Now())
			}
		}
		if len(b.backlog) > 0 {
			err = b.work(code)
		} else {
			err = b.rest(instance)
		}
		if err != nil {
			return err
		}
	}
}

// attend does what is due between batches.
func (b *bolt) attend(instance any) error {
	b.out.HeedTap()
	b.store.Trim()
	if err := b.clocks.advance(); err != nil {
		return err
	}
	if b.tickDue.Load() && b.tickDue.Swap(false) {
		if err := instance.(topology.Ticker).Tick((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Tick: %w", err)
		}
		b.out.SetTime(0)
	}
	if b.barriers != nil {
		return b.barriers.attend()
	}
	return nil
}

func (b *bolt) rest(instance any) error {
	isolated := b.env.Phase() >= Isolated
	ended := b.ends.all(isolated)
	if ended {
		if err := b.finish(instance); err != nil {
			return err
		}
		// The end closes windows downstream, so it waits for kept tuples wherever barriers or watermarks do.
		// Elsewhere a bolt may forget a tuple, and leave it to its time-out.
		ordered := b.barriers != nil || b.clocks.announcer != nil
		if ended = isolated || !ordered || !b.ledger.Keeps(b.bell); ended {
			b.markEnd(b.shared.Await())
		}
	}
	b.clocks.setAlarm()
	b.park(ended)
	b.rested = true
	return nil
}

// work goes on with the current batch, until it ends or the bell rings.
func (b *bolt) work(code topology.Bolt) (err error) {
	batch, cursor := b.backlog[b.next], b.cursor
	if b.barriers != nil && b.barriers.holds(batch) {
		b.held, b.next = append(b.held, batch), b.next+1
		return nil
	}
	if b.throttle != nil && batch.Len() > 0 {
		if b.throttled() {
			return nil
		}
		b.throttle.spend(1)
		b.bell.Ring() // which ends the loops below after one tuple
	}
	started := flow.Now()
	if !b.loaded {
		if b.keys != nil {
			b.keys.sample(b.ledger, batch, started)
		}
		cursor.Load(batch, started)
		b.loaded = true
		if batch.Len() > 0 {
			b.unflushed, b.unfinished = true, true
			b.ends.resume(batch.From)
		}
	}
	left, events := cursor.Left(), b.out.Events()
	b.executing = true
	switch {
	case len(batch.Times) > 0:
		b.execute(code, true)
	case batch.Plain > 0:
		b.executePlain(code)
	default:
		b.execute(code, false)
	}
	if executed := left - cursor.Left(); executed > 0 {
		b.latency.Record((flow.Now() - started) / int64(executed))
	}
	// Go runs the goroutine that was woken last, so the ack would put the spout ahead of the
	// task that got the emits. Only an idle bolt gives way: a busy one would lose its turn each time.
	if b.rested && left == 1 && batch.Plain == 0 && b.out.SentSince(events) {
		runtime.Gosched()
	}
	cursor.Finish()
	b.executing, b.rested = false, false
	if cursor.Left() == 0 {
		if batch.Mark.Kind == flow.EndOfStream {
			b.ends.end(batch.From)
		}
		if b.component.Timed {
			b.clocks.senders.note(batch)
		}
		if b.barriers != nil {
			err = b.barriers.count(batch)
		}
		b.next, b.loaded = b.next+1, false
		b.inbox.Done(batch)
	}
	return err
}

func (b *bolt) execute(code topology.Bolt, timed bool) {
	for cursor := b.cursor; ; {
		var in flow.Tuple
		var ok bool
		if timed {
			in, ok = cursor.NextTimed()
		} else {
			in, ok = cursor.Next()
		}
		if !ok {
			return
		}
		if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			b.fail(err)
		}
		if b.bell.Rung() {
			return
		}
	}
}

// executePlain is a loop of its own so that its cursor is inlined.
func (b *bolt) executePlain(code topology.Bolt) {
	cursor, bell := b.cursor, b.bell
	for in, ok := cursor.NextPlain(); ok; in, ok = cursor.NextPlain() {
		if err := code.Execute(topology.Tuple(in), (*topology.Collector)(cursor)); err != nil {
			b.fail(err)
		}
		if bell.Rung() {
			return
		}
	}
}

func (b *bolt) fail(err error) {
	b.cursor.Fail()
	b.errors.report(err)
}

// finish gets out of the bolt what waits for more input.
func (b *bolt) finish(instance any) error {
	if !b.unfinished {
		return nil
	}
	if err := b.store.Exhaust(state.Event); err != nil {
		return fmt.Errorf("in a timer or a window: %w", err)
	}
	b.unflushed = true
	if err := b.flushIfNeeded(instance); err != nil {
		return err
	}
	b.unfinished = false
	return nil
}

func (b *bolt) flushIfNeeded(instance any) error {
	if flusher, ok := instance.(topology.Flusher); ok && b.unflushed {
		if err := flusher.Flush((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Flush: %w", err)
		}
	}
	b.unflushed = false
	b.out.SetTime(0)
	return nil
}

func (b *bolt) startTicks() (stop func()) {
	interval := b.code.Tick
	if interval <= 0 {
		interval = time.Duration(conf.TopologyTickTupleFreqSecs.Get(b.conf)) * time.Second
	}
	if interval <= 0 {
		return func() {}
	}
	stopTicks := Every(interval, func() {
		b.tickDue.Store(true)
		b.bell.Ring()
	})
	return func() {
		stopTicks()
		b.tickDue.Store(false)
	}
}

func (b *bolt) crashed() {
	if b.executing {
		b.executing = false
		b.cursor.Fail()
	}
	b.out.FailKept()
}

func (b *bolt) enterRun() {
	b.shared.SetRun(b.run.ID)
	b.ends = newEnds(b.env.Net, b.component)
}

func (b *bolt) leaveRun() {
	b.executing = false
	b.cursor.Finish()
	b.out.FailKept()
	for _, batch := range slices.Concat(b.held, b.backlog[b.next:], b.cycle.waiting) {
		b.inbox.Done(batch)
	}
	b.backlog, b.next, b.held, b.cycle.waiting, b.loaded = nil, 0, nil, nil, false
}

// clockTicked restarts the time-outs of the tuples that wait for the task, unless it is stuck in
// user code or is down. Replaying a tuple that is only queued would lengthen the queue.
func (b *bolt) clockTicked() {
	executed := b.ledger.Executed()
	waits := b.times.parked.Running() && !b.times.down.Running()
	if b.links.TakeAlive() || executed != b.executedAtTick || waits {
		b.links.SendVerdicts(b.inbox.Renewals(b.env.Net.Graph))
	}
	b.executedAtTick = executed
}

func (b *bolt) addStats(s *gale.TaskStats) {
	b.shared.AddStats(s)
	b.ledger.AddStats(s)
	s.Latency, s.Queued = b.latency.Snapshot(), b.inbox.Queued()
	if b.keys != nil {
		s.HotKeys = b.keys.top()
	}
}
