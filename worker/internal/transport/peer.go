package transport

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/server/deadpeer"
)

// redialBackoff spaces the dials out. A peer is dialled again for as long as it is assigned.
var redialBackoff = backoff.Exponential{Min: 5 * time.Millisecond, Max: 500 * time.Millisecond}

// peer is the sending end of the connections to one other worker. Tasks append to its queue, and one goroutine, the
// writer, moves the queue to the backlog and writes that out. The writer starts with the first batch or message.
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
	// busy says that the writer has taken batches, and failing that it has no connection since the last one ended or
	// failed.
	busy, failing bool
	// message is the latest control message for this worker. It is written once on each connection.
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

func (t *Transport) newPeer(slotID SlotID, address string) *peer {
	p := &peer{
		t: t, slot: slotID, address: address, started: address == "",
		wake: make(chan struct{}, 1), redial: make(chan struct{}, 1), outstanding: map[taskPair]*outstandingCredit{},
	}
	p.ctx, p.cancel = context.WithCancel(t.ctx)
	return p
}

// enqueue never blocks. Credits bound the queued tuples. Acks need no credit, so past a limit they are dropped, and
// their trees time out. The caller holds Transport.mu.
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

// sendMessage replaces the control message. The caller holds Transport.mu.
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
	p.queue = p.queue[:0]
	p.queuedAcks = 0
	p.busy = len(batches) > 0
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

// run is the writer's goroutine. It connects again and again, until the peer is no longer assigned.
func (p *peer) run() {
	// The goroutine has inherited the pprof labels of the task that sent first, but it works for all tasks.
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
		// A worker that is only starting is not worth a line in the log.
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
	dialer := deadpeer.Dialer()
	dialer.Timeout = handshakeTimeout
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
