package host

import (
	"sync"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/hostwire"
)

type taskPair struct{ from, to int }

// mailbox holds what waits to be written to the host, and the credit of both directions. It outlives the processes.
type mailbox struct {
	wake chan struct{}

	mu sync.Mutex
	// isOpen says that a process runs.
	isOpen   bool
	requests []byte
	batches  []*flow.Batch
	// queuedAcks is the number of acks among the batches.
	queuedAcks int
	// written has the credit of the batches that the process has and has not consumed, from the oldest on.
	written map[taskPair][]heldCredit
	// accounts have the credit of what the host has sent, and due those with credit to return.
	accounts map[taskPair]*account
	due      []*account
}

type heldCredit struct {
	returnTo flow.CreditReturner
	cost     flow.Cost
}

func (c heldCredit) release() {
	if c.returnTo != nil {
		c.returnTo.Return(c.cost)
	}
}

// account takes back the credit of a hosted task's batches. It serves all processes, since the transport keeps it.
type account struct {
	taskPair
	mailbox *mailbox
	// spent is what the current process has in flight, and stale what earlier ones had. owed is yet to be written.
	spent, stale, owed flow.Cost
}

func (m *mailbox) init() {
	m.wake = make(chan struct{}, 1)
	m.written, m.accounts = map[taskPair][]heldCredit{}, map[taskPair]*account{}
}

func (m *mailbox) notify() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// add queues a batch. Control events mean nothing to Storm's API, and acks mean nothing to a later process.
func (m *mailbox) add(b *flow.Batch) {
	m.mu.Lock()
	keep := b.Len() > 0 && (!b.Acks || m.isOpen && m.queuedAcks <= flow.MaxWaitingAcks)
	if keep {
		m.batches = append(m.batches, b)
		if b.Acks {
			m.queuedAcks += cap(b.Entries)
		}
		m.notify()
	}
	m.mu.Unlock()
	if !keep {
		b.Release()
	}
}

// send queues a request, if a process runs.
func (m *mailbox) send(r request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isOpen {
		m.requests = appendRequest(m.requests, r)
		m.notify()
	}
}

// open begins a process with its first requests.
func (m *mailbox) open(first ...request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isOpen = true
	for _, r := range first {
		m.requests = appendRequest(m.requests, r)
	}
	m.notify()
}

// close ends a process, and reports whether that had tuples which it had not consumed.
func (m *mailbox) close() (lostTuples bool) {
	m.mu.Lock()
	written := m.written
	m.isOpen, m.requests, m.due, m.written = false, nil, nil, map[taskPair][]heldCredit{}
	for _, a := range m.accounts {
		a.stale, a.spent, a.owed = a.stale.Plus(a.spent), flow.Cost{}, flow.Cost{}
	}
	m.mu.Unlock()
	for _, held := range written {
		for _, c := range held {
			c.release()
			lostTuples = true
		}
	}
	return lostTuples
}

func (m *mailbox) isEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, held := range m.written {
		if len(held) > 0 {
			return false
		}
	}
	return len(m.batches) == 0
}

// take appends the frames of the requests and the credit to buf, and returns the batches. It reuses spent, the batches
// of the call before. From here on they count as written.
func (m *mailbox) take(buf []byte, spent []*flow.Batch) ([]byte, []*flow.Batch) {
	clear(spent)
	m.mu.Lock()
	defer m.mu.Unlock()
	buf, m.requests = append(buf, m.requests...), nil
	for _, a := range m.due {
		buf, a.owed = hostwire.AppendCredit(buf, a.from, a.to, a.owed), flow.Cost{}
	}
	taken := m.batches
	m.batches, m.due, m.queuedAcks = spent[:0], m.due[:0], 0
	for _, b := range taken {
		if pair := (taskPair{b.From, b.To}); !b.Acks {
			m.written[pair] = append(m.written[pair], heldCredit{b.ReturnTo, b.Cost})
		}
	}
	return buf, taken
}

// consumed returns the credit of a pair's oldest batch, and reports whether it had one.
func (m *mailbox) consumed(pair taskPair) bool {
	m.mu.Lock()
	held := m.written[pair]
	if len(held) > 0 {
		m.written[pair] = held[1:]
	}
	m.mu.Unlock()
	if len(held) > 0 {
		held[0].release()
	}
	return len(held) > 0
}

// spend makes the credit of a batch from the host go back there.
func (m *mailbox) spend(b *flow.Batch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pair := taskPair{b.From, b.To}
	a := m.accounts[pair]
	if a == nil {
		a = &account{taskPair: pair, mailbox: m}
		m.accounts[pair] = a
	}
	a.spent, b.ReturnTo = a.spent.Plus(b.Cost), a
}

// Return implements flow.CreditReturner. Credit comes back in order, so that of earlier processes comes first.
func (a *account) Return(c flow.Cost) {
	m := a.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	old := flow.Cost{Tuples: min(c.Tuples, a.stale.Tuples), Bytes: min(c.Bytes, a.stale.Bytes)}
	a.stale, c = a.stale.Minus(old), c.Minus(old)
	if c == (flow.Cost{}) {
		return
	}
	if a.owed == (flow.Cost{}) {
		m.due = append(m.due, a)
	}
	a.spent, a.owed = a.spent.Minus(c), a.owed.Plus(c)
	m.notify()
}
