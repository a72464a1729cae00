package shell

import (
	"cmp"
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

// readLoop handles the messages of a bolt's child, until reading fails. As on Storm, unknown commands are ignored.
func (b *Bolt) readLoop() error {
	for afterError := false; ; {
		m, err := b.session.Receive()
		if err != nil {
			return err
		}
		switch m.Command {
		case shellwire.Emit:
			if err := b.handleEmit(m); err != nil {
				return err
			}
		case shellwire.Ack, shellwire.Fail:
			b.handleAckOrFail(m)
		case shellwire.Sync:
			b.flushEmits() // A Flush may be waiting for this sync.
			b.handleSync(afterError)
		}
		afterError = m.Command == shellwire.Error
	}
}

var errLostAnchor = errors.New("the child anchored an emit to a tuple that it had already acked or failed, or never got; " +
	"that anchor is left out: emit first, then ack")

func (b *Bolt) handleEmit(m *shellwire.Message) error {
	b.anchors = b.anchors[:0]
	b.mu.Lock()
	b.await(func() bool { return b.out != nil })
	out := b.out
	for _, id := range m.Anchors {
		if t, ok := b.unacked.find(id - b.base); !ok {
			b.session.Report(errLostAnchor)
		} else if t != (topology.Tuple{}) {
			b.anchors = append(b.anchors, t)
		}
	}
	if b.kinds.isNeeded() {
		b.restoreKinds(m)
	}
	b.mu.Unlock()
	if out == nil {
		return nil
	}
	b.unflushed = out
	handle := (*flow.AsyncHandle)(out)
	tasks, err := handle.TryEmit(handle.Route(m.Stream), m.Task, *(*[]flow.Tuple)(unsafe.Pointer(&b.anchors)), m.Tuple)
	if err != nil {
		return explainEmit(m, err)
	}
	return b.session.SendTaskIDs(m, tasks)
}

// restoreKinds takes an emit without anchors to come from the input that the child is working on. The caller holds
// mu.
func (b *Bolt) restoreKinds(m *shellwire.Message) {
	origins := b.anchors
	if current, _ := b.unacked.find(b.limiter.Reached() + 1); len(origins) == 0 && current != (topology.Tuple{}) {
		origins = []topology.Tuple{current}
	}
	names := (*taskinfo.Task)(b.session.Task).Info().OutputFields(m.Stream)
	if field := b.kinds.restore(names, m.Tuple, origins); field != "" && !b.kinds.warned {
		b.kinds.warned = true
		b.session.Report(fmt.Errorf("the child got bytes and has emitted a list of numbers as %q, which stays a list, so a sink writes it as JSON; "+
			`if it stands for bytes, give the field the input's name, or emit bytes(data).decode("utf-8", "surrogateescape")`, field))
	}
}

func (b *Bolt) flushEmits() {
	if b.unflushed != nil {
		(*flow.AsyncHandle)(b.unflushed).Flush()
		b.unflushed = nil
	}
}

func (b *Bolt) handleAckOrFail(m *shellwire.Message) {
	number := m.Input - b.base
	b.mu.Lock()
	t, ok := b.unacked.find(number)
	if ok {
		b.limiter.RecordReached(number)
		if b.limiter.HalfEmpty() {
			b.changed.Broadcast()
		}
		b.recordProgress()
		b.unacked.remove(number)
	}
	out := b.out
	b.mu.Unlock()
	b.unflushed = out
	switch {
	case !ok:
		b.session.Report(fmt.Errorf("the child's %s of the tuple %.40s is ignored: it had already acked or failed it, or never got it", m.Command, m.ID))
	case t == topology.Tuple{}:
	case m.Command == shellwire.Ack:
		b.lastFailed = topology.Tuple{}
		out.Ack(t)
	default:
		b.lastFailed = t
		(*flow.AsyncHandle)(out).Fail(flow.Tuple(t), errors.New(cmp.Or(b.session.LastError, "the child has failed the tuple")))
	}
}

func (b *Bolt) handleSync(afterError bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if afterError {
		b.limiter.RecordAmbiguousSync()
		return
	}
	b.limiter.RecordSync(time.Now())
	b.recordProgress()
	b.changed.Broadcast()
}
