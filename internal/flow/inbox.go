package flow

import (
	"sync"
	"sync/atomic"
)

// MaxWaitingAcks bounds the acks that wait for one spout task or one peer,
// since they need no credit. Past it they are dropped, and their trees time out.
const MaxWaitingAcks = 1 << 22

// Inbox queues the batches for one task. Its reader takes the whole backlog at once.
type Inbox struct {
	bell   atomic.Pointer[Bell]
	queued atomic.Int64

	mu      sync.Mutex
	batches []*Batch
	// run is that of the batches that are taken. Others are dropped.
	run int64
}

// NewInbox returns an inbox that rings bell when it stops being empty.
func NewInbox(bell *Bell) *Inbox {
	in := &Inbox{}
	in.SetBell(bell)
	return in
}

// SetBell hands the inbox to another reader, which must call Take before it waits.
func (in *Inbox) SetBell(bell *Bell) { in.bell.Store(bell) }

// Ring gets the reader's attention.
func (in *Inbox) Ring() { in.bell.Load().Ring() }

// Deliver implements Sink.
func (in *Inbox) Deliver(b *Batch) {
	if b.Acks && in.queued.Load() > MaxWaitingAcks {
		b.Release()
		return
	}
	in.mu.Lock()
	if b.Run != in.run {
		in.mu.Unlock()
		b.Release()
		return
	}
	in.queued.Add(int64(b.Len()))
	in.batches = append(in.batches, b)
	first := len(in.batches) == 1
	in.mu.Unlock()
	if first {
		in.Ring()
	}
}

// SetRun drops the backlog, and from now on every batch of another run.
func (in *Inbox) SetRun(run int64) {
	in.mu.Lock()
	stale := in.batches
	in.batches, in.run = nil, run
	in.mu.Unlock()
	for _, b := range stale {
		in.Done(b)
	}
}

// Take returns the backlog. It reuses spent, the result of the call before.
func (in *Inbox) Take(spent []*Batch) []*Batch {
	clear(spent)
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.batches
	in.batches = spent[:0]
	return taken
}

// Done releases a batch that came from Take.
func (in *Inbox) Done(b *Batch) {
	in.queued.Add(-int64(b.Len()))
	b.Release()
}

// Queued is the number of tuples or acks that were delivered and are not done.
func (in *Inbox) Queued() int64 { return in.queued.Load() }
