package task

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/flow"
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

	backlog []*flow.Batch
	next    int // in backlog
	// loaded says that the cursor is in backlog[next], and executing that its tuple is unfinished.
	loaded, executing bool
	// unflushed says that Flush was not called since the last input, or ever.
	unflushed bool
	tickDue   atomic.Bool
}

func newBolt(t *Task) *bolt {
	b := &bolt{Task: t, ledger: flow.NewLedger(t.env.Net.Graph, t.component, &t.env.Clock), ends: newEnds(t.env.Net, t.component), unflushed: true}
	t.out = flow.NewBoltOutbox(t.links, b.ledger)
	b.shared, b.cursor = flow.NewShared(t.out), (*flow.Cursor)(t.out)
	return b
}

func (b *bolt) serve(life context.Context, instance any) error {
	crash := b.crash
	b.shared.Attach(life, func(recovered any) { crash(panicError(recovered)) })
	code := instance.(topology.Bolt)
	if _, ok := instance.(topology.Ticker); ok {
		defer b.startTicks()()
	}
	for {
		b.bell.Answer()
		b.out.HeedTap()
		if err := context.Cause(life); err != nil {
			return err
		}
		if b.env.Phase() == Closing {
			return b.flushIfNeeded(instance)
		}
		if b.tickDue.Load() && b.tickDue.Swap(false) {
			if err := instance.(topology.Ticker).Tick((*topology.Collector)(b.out)); err != nil {
				return fmt.Errorf("in Tick: %w", err)
			}
		}
		if b.next == len(b.backlog) {
			b.backlog, b.next = b.inbox.Take(b.backlog), 0
		}
		if len(b.backlog) > 0 {
			b.work(code)
			continue
		}
		ended := b.ends.all(b.env.Phase() >= Isolated)
		if ended {
			if err := b.flushIfNeeded(instance); err != nil {
				return err
			}
			b.markEnd(b.shared.Await())
		}
		b.park(ended)
	}
}

// work goes on with the current batch, until it ends or the bell rings.
func (b *bolt) work(code topology.Bolt) {
	batch, cursor := b.backlog[b.next], b.cursor
	started := flow.Now()
	if !b.loaded {
		cursor.Load(batch, started)
		b.loaded = true
		if batch.Len() > 0 {
			b.unflushed = true
			b.ends.resume(batch.From)
		}
	}
	left := cursor.Left()
	b.executing = true
	if batch.Plain > 0 {
		b.executePlain(code)
	} else {
		b.execute(code)
	}
	cursor.Finish()
	b.executing = false
	if executed := left - cursor.Left(); executed > 0 {
		b.latency.Record((flow.Now() - started) / int64(executed))
	}
	if cursor.Left() == 0 {
		if batch.Mark.Kind == flow.EndOfStream {
			b.ends.end(batch.From)
		}
		b.next, b.loaded = b.next+1, false
		b.inbox.Done(batch)
	}
}

func (b *bolt) execute(code topology.Bolt) {
	for cursor := b.cursor; ; {
		in, ok := cursor.Next()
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

func (b *bolt) flushIfNeeded(instance any) error {
	if flusher, ok := instance.(topology.Flusher); ok && b.unflushed {
		if err := flusher.Flush((*topology.Collector)(b.out)); err != nil {
			return fmt.Errorf("in Flush: %w", err)
		}
	}
	b.unflushed = false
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

func (b *bolt) addStats(s *gale.TaskStats) {
	b.shared.AddStats(s)
	b.ledger.AddStats(s)
	s.Latency, s.Queued = b.latency.Snapshot(), b.inbox.Queued()
}
