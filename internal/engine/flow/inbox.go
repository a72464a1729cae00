package flow

import (
	"sync"
	"sync/atomic"
)

// MaxWaitingAcks bounds the acks that wait for one spout task or one peer, since acks need no credit. Further acks
// are dropped, and their trees time out.
const MaxWaitingAcks = 1 << 22

// Inbox queues the batches for one task. Its reader takes the whole backlog at once.
type Inbox struct {
	notifier atomic.Pointer[Notifier]
	queued   atomic.Int64

	mu      sync.Mutex
	batches []*Batch
	arrived int64
	// attempt is the current attempt. Batches of any other are dropped.
	attempt int64
	// tracked is the newest in the list of batches that are not done and may have tracked tuples. TimeoutResets
	// walks that list.
	tracked *Batch
}

// NewInbox returns an inbox that interrupts notifier whenever it stops being empty.
func NewInbox(notifier *Notifier) *Inbox {
	in := &Inbox{}
	in.SetNotifier(notifier)
	return in
}

// SetNotifier hands the inbox to another reader, which must call Take before it waits.
func (in *Inbox) SetNotifier(notifier *Notifier) { in.notifier.Store(notifier) }

// Interrupt interrupts the inbox's current reader.
func (in *Inbox) Interrupt() { in.notifier.Load().Interrupt() }

// Deliver implements BatchReceiver.
func (in *Inbox) Deliver(b *Batch) {
	if b.Acks && in.queued.Load() > MaxWaitingAcks {
		b.Release()
		return
	}
	in.mu.Lock()
	if b.Attempt != in.attempt {
		in.mu.Unlock()
		b.Release()
		return
	}
	in.queued.Add(int64(b.Len()))
	in.arrived += int64(b.Len())
	in.batches = append(in.batches, b)
	if hasTrees(b) {
		b.older = in.tracked
		if b.older != nil {
			b.older.newer = b
		}
		in.tracked = b
	}
	first := len(in.batches) == 1
	in.mu.Unlock()
	if first {
		in.Interrupt()
	}
}

// SetAttempt drops the backlog, and from now on every batch of another attempt.
func (in *Inbox) SetAttempt(attempt int64) {
	in.mu.Lock()
	stale := in.batches
	in.batches, in.attempt = nil, attempt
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
	if hasTrees(b) {
		in.unlink(b)
	}
	in.queued.Add(-int64(b.Len()))
	b.Release()
}

func hasTrees(b *Batch) bool { return !b.Acks && len(b.Entries) > 0 }

func (in *Inbox) unlink(b *Batch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if b.older != nil {
		b.older.newer = b.newer
	}
	if b.newer != nil {
		b.newer.older = b.older
	} else {
		in.tracked = b.older
	}
}

// TimeoutResets returns a ResetTimeout for the trees of all tuples whose batches are not done. Any goroutine may
// call it.
func (in *Inbox) TimeoutResets(g *Graph) (resets []BatchEntry) {
	reset := func(root RootID) {
		if n := len(resets); root != 0 && (n == 0 || resets[n-1].Root != root) {
			resets = append(resets, BatchEntry{Root: root, Stream: uint32(ResetTimeout)})
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for b := in.tracked; b != nil; b = b.older {
		end := 0
		for i := range b.Entries {
			e := &b.Entries[i]
			end += g.ValueCount(e)
			reset(e.Root)
			for at := end - 2*int(e.ExtraRoots); at < end; at += 2 {
				reset(RootID(b.Values[at].Int()))
			}
		}
	}
	return resets
}

// Queued is the number of tuples or acks that were delivered and are not done.
func (in *Inbox) Queued() int64 { return in.queued.Load() }

// Arrived is the number of tuples or acks that were ever delivered.
func (in *Inbox) Arrived() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.arrived
}
