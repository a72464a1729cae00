package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
)

var redialBackoff = backoff.Exponential{Min: 5 * time.Millisecond, Max: 500 * time.Millisecond}

// A peer is dialled again for as long as it is assigned, ever more rarely.

// peer is the sending end of the connections to one other worker.
type peer struct {
	t       *Transport
	slot    SlotID
	address string
	ctx     context.Context
	cancel  context.CancelFunc
	wake    chan struct{}
	redial  chan struct{}

	mu      sync.Mutex
	started bool
	queue   []*flow.Batch
	// queuedAcks is the room that the acks in queue take up, in entries.
	queuedAcks int
	// busy says that the writer has taken batches, and failing that the last attempt to connect did not work.
	busy, failing bool
	// message is the latest for this worker. It is written once on each connection.
	message    []byte
	messageDue bool
	// outstanding is the credit that was written and has not come back.
	outstanding map[taskPair]*outstandingCredit

	// These belong to the writer.
	backlog []*flow.Batch
	// unconfirmed is how many batches at the head of backlog are in the last frame, in sync mode.
	unconfirmed int
	frame       uint64
	tuples      int64
	incarnation int64
	buf         []byte
	confirmWait flow.Counter
}

type outstandingCredit struct {
	returnTo flow.CreditReturner
	cost     flow.Cost
}

func (t *Transport) newPeer(slotID SlotID, address string) *peer {
	p := &peer{
		t: t, slot: slotID, address: address, started: address == "",
		wake: make(chan struct{}, 1), redial: make(chan struct{}, 1), outstanding: map[taskPair]*outstandingCredit{},
	}
	p.ctx, p.cancel = context.WithCancel(t.ctx)
	return p
}

// enqueue needs Transport.mu. Credits bound the queue, but for acks.
func (p *peer) enqueue(b *flow.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.Acks {
		if p.queuedAcks > flow.MaxWaitingAcks {
			b.Recycle()
			return
		}
		p.queuedAcks += cap(b.Entries)
	}
	p.queue = append(p.queue, b)
	if len(p.queue) == 1 {
		notify(p.wake)
	}
	p.start()
}

// sendMessage needs Transport.mu.
func (p *peer) sendMessage(message []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.message, p.messageDue = message, true
	notify(p.wake)
	p.start()
}

func (p *peer) takeMessage() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.messageDue {
		return nil
	}
	p.messageDue = false
	return p.message
}

func (p *peer) start() {
	if !p.started && p.ctx.Err() == nil {
		p.started = true
		p.t.goroutines.Go(p.run)
	}
}

// takeQueue appends the queue to batches.
func (p *peer) takeQueue(batches []*flow.Batch) []*flow.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	batches = append(batches, p.queue...)
	clear(p.queue)
	p.queue, p.queuedAcks, p.busy = p.queue[:0], 0, len(batches) > 0
	return batches
}

func (p *peer) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failing || !p.busy && len(p.queue) == 0
}

func (p *peer) setFailing(failing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing, p.messageDue = failing, true
}

func (p *peer) run() {
	// It has inherited the labels of the task that sent first, but works for all.
	pprof.SetGoroutineLabels(context.Background())
	log := p.t.Logger.With("peer", p.address)
	lastReason := ""
	for retry := 0; p.ctx.Err() == nil; retry++ {
		began := time.Now()
		err := p.connect()
		p.setFailing(true)
		if time.Since(began) > redialBackoff.Max {
			retry, lastReason = 0, ""
		}
		// A peer that is only starting is not worth a line.
		if redialBackoff.AtMax(retry) && err.Error() != lastReason && p.ctx.Err() == nil {
			lastReason = err.Error()
			log.Warn("cannot reach a worker; trying on", "cause", err)
		}
		select {
		case <-time.After(redialBackoff.Delay(retry)):
		case <-p.redial:
		case <-p.ctx.Done():
		}
	}
	p.t.dropped.Add(p.resetOutstanding(nil))
	for _, b := range p.backlog[p.unconfirmed:] {
		p.t.dropped.Add(tuplesIn(b))
		b.Release()
	}
}

func tuplesIn(b *flow.Batch) int64 {
	if b.Acks {
		return 0
	}
	return int64(b.Len())
}

// connect serves one connection, and returns why it ended.
func (p *peer) connect() error {
	dialer := net.Dialer{Timeout: handshakeTimeout, KeepAliveConfig: keepAlive, Control: limitUnacked}
	conn, err := dialer.DialContext(p.ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(p.ctx)
	defer end(nil)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	secured, err := p.t.Auth.authenticate(conn, true)
	if err != nil {
		return err
	}
	f := newFramer(secured, 4<<10)
	if err := p.handshake(f); err != nil {
		return err
	}
	p.setFailing(false)

	confirmed := make(chan struct{}, 1)
	var reader sync.WaitGroup
	frame := p.frame
	reader.Go(func() { end(p.readReceipts(f, frame, confirmed)) })
	end(p.writeFrames(ctx, f, confirmed))
	reader.Wait()
	if p.ctx.Err() == nil {
		p.t.Logger.Info("the connection to a worker ended", "peer", p.address, "cause", context.Cause(ctx))
	}
	return context.Cause(ctx)
}

func (p *peer) handshake(f *framer) error {
	t := p.t
	t.mu.RLock()
	h := handshakeRequest{Versions: versions, Topology: t.TopologyID, Epoch: t.epoch, From: t.Self, Incarnation: t.Incarnation, To: p.slot, Sync: t.Sync}
	t.mu.RUnlock()
	if err := f.writeJSON(h); err != nil {
		return err
	}
	var w handshakeResponse
	if err := f.readJSON(&w, maxFrame); err != nil {
		return err
	}
	if w.Replaced {
		t.OnReplaced(fmt.Sprintf("the worker at %s says: %s", p.address, w.Refusal))
	}
	if w.Refusal != "" {
		return errors.New(w.Refusal)
	}
	p.resume(w)
	return nil
}

// resume takes the receiver's word for what arrived and what it still holds.
// So no lost frame or receipt can leave a sender paused.
func (p *peer) resume(w handshakeResponse) {
	sameReceiver := w.Incarnation == p.incarnation
	var resent int64
	if sameReceiver && w.Frame == p.frame {
		p.discard(p.unconfirmed)
	}
	for _, b := range p.backlog[:p.unconfirmed] {
		resent += tuplesIn(b)
		p.addOutstanding(b, flow.Cost{}.Minus(b.Cost))
	}
	p.unconfirmed = 0
	lost := p.resetOutstanding(w.Held)
	if sameReceiver {
		lost = p.tuples - w.Tuples - resent
	}
	// A new run may have begun before this end learned that the receiver had restarted.
	if !p.t.Sync && w.Frame != p.frame {
		p.t.OnFramesLost()
	}
	if lost > 0 {
		p.t.dropped.Add(lost)
		p.t.Logger.Warn("tuples were lost with a connection; tracked ones will time out", "peer", p.address, "tuples", lost)
	}
	p.incarnation, p.tuples = w.Incarnation, w.Tuples
	if p.t.Sync {
		p.frame = w.Frame
	}
}

func (p *peer) addOutstanding(b *flow.Batch, cost flow.Cost) {
	if b.ReturnTo == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.outstanding[taskPair{b.From, b.To}]
	if l == nil {
		l = &outstandingCredit{returnTo: b.ReturnTo}
		p.outstanding[taskPair{b.From, b.To}] = l
	}
	l.cost = l.cost.Plus(cost)
}

// resetOutstanding returns all credit but what is held, and says for how many tuples.
func (p *peer) resetOutstanding(held []heldCredit) (tuples int64) {
	kept := make(map[taskPair]flow.Cost, len(held))
	for _, h := range held {
		kept[h.taskPair] = flow.Cost{Tuples: h.Tuples, Bytes: h.Bytes}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, l := range p.outstanding {
		freed := l.cost.Minus(kept[key])
		l.cost = kept[key]
		l.returnTo.Return(freed)
		tuples += freed.Tuples
	}
	return tuples
}

// discard recycles the head of the backlog, which has been sent.
func (p *peer) discard(n int) {
	for _, b := range p.backlog[:n] {
		b.Recycle()
	}
	p.backlog, p.unconfirmed = slices.Delete(p.backlog, 0, n), 0
}

func (p *peer) writeFrames(ctx context.Context, f *framer, confirmed <-chan struct{}) error {
	for ctx.Err() == nil {
		message := p.takeMessage()
		p.backlog = p.takeQueue(p.backlog)
		if len(p.backlog) == 0 && message == nil {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		n := p.encodeFrame(message)
		if p.t.Sync {
			p.unconfirmed = n
		} else {
			p.discard(n)
		}
		if err := f.write(p.buf); err != nil {
			return err
		}
		if p.t.Sync {
			sent := flow.Now()
			select {
			case <-confirmed:
				p.discard(n)
				if len(p.backlog) > 0 {
					p.confirmWait.Add(flow.Now() - sent)
				}
			case <-time.After(silenceTimeout):
				return fmt.Errorf("no confirmation came in %v", silenceTimeout)
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

// encodeFrame fills buf from the head of the backlog, and returns how many batches it took.
func (p *peer) encodeFrame(message []byte) int {
	if cap(p.buf) > 4*frameTarget {
		p.buf = nil
	}
	p.frame++
	p.buf = be.AppendUint64(beginFrame(p.buf), p.frame)
	p.buf = append(be.AppendUint32(p.buf, uint32(len(message))), message...)
	n := 0
	for n < len(p.backlog) && len(p.buf) < frameTarget {
		b, before := p.backlog[n], len(p.buf)
		p.buf = appendBatch(p.buf, b)
		if len(p.buf) > maxFrame {
			p.t.Logger.Error("a tuple with too many anchors was dropped", "task", b.From, "bytes", len(p.buf)-before, "limit", maxFrame)
			p.t.dropped.Add(tuplesIn(b))
			b.Release()
			p.buf, p.backlog = p.buf[:before], slices.Delete(p.backlog, n, n+1)
			continue
		}
		p.addOutstanding(b, b.Cost)
		p.tuples += tuplesIn(b)
		n++
	}
	return n
}

func (p *peer) readReceipts(f *framer, lastConfirmed uint64, confirmed chan struct{}) error {
	var d decoder
	for {
		frame, err := f.read(maxFrame)
		if err != nil {
			return err
		}
		d.Reset(frame)
		number := d.Uint64()
		p.mu.Lock()
		for d.More() {
			key, cost := taskPair{int(d.Uint32()), int(d.Uint32())}, d.cost()
			if l := p.outstanding[key]; l != nil && d.ErrorText == "" {
				l.cost = l.cost.Minus(cost)
				l.returnTo.Return(cost)
			}
		}
		p.mu.Unlock()
		if d.ErrorText != "" {
			return fmt.Errorf("a receipt is damaged: %s", d.ErrorText)
		}
		if number > lastConfirmed {
			lastConfirmed = number
			notify(confirmed)
		}
	}
}
