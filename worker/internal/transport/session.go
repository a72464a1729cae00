package transport

import (
	"context"
	"fmt"
	"sync"

	"github.com/gale/gale/internal/engine/flow"
)

// session is the receiving end for one incarnation of another worker. It outlives its connections.
type session struct {
	t           *Transport
	incarnation int64
	wake        chan struct{}
	// serving is held while a connection is served, and guards frame and tuples. All sessions of a slot share it, so
	// that nothing from an old incarnation arrives after something from its successor.
	serving *sync.Mutex
	frame   uint64
	tuples  int64

	mu        sync.Mutex
	closeConn context.CancelFunc // of the latest connection
	fenced    bool
	live      bool
	writing   bool
	accounts  map[taskPair]*receivedCredit
	// due lists the pairs whose credit is to be returned with the next receipt.
	due       []*receivedCredit
	confirmed uint64
}

// receivedCredit is the credit of one pair of tasks, and the flow.CreditReturner of their batches. held is that of
// the batches which the task has yet to release, and owed what is released and not yet in a receipt.
type receivedCredit struct {
	taskPair
	session    *session
	held, owed flow.Cost
}

func newSession(t *Transport, incarnation int64) *session {
	return &session{t: t, incarnation: incarnation, serving: new(sync.Mutex), wake: make(chan struct{}, 1), closeConn: func() {}, accounts: map[taskPair]*receivedCredit{}}
}

// Return implements flow.CreditReturner.
func (a *receivedCredit) Return(c flow.Cost) {
	s := a.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.owed == (flow.Cost{}) {
		s.due = append(s.due, a)
	}
	a.held, a.owed = a.held.Minus(c), a.owed.Plus(c)
	notify(s.wake)
}

// disconnect ends the session for good.
func (s *session) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fenced = true
	s.closeConn()
}

func (s *session) connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live
}

func (s *session) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.live || !s.writing && len(s.due) == 0
}

// serve closes the session's previous connection, waits for its reader to end, and then serves this one.
func (s *session) serve(ctx context.Context, closeConn context.CancelFunc, f *framer, confirm bool) error {
	s.mu.Lock()
	s.closeConn()
	s.closeConn = closeConn
	fenced := s.fenced
	s.mu.Unlock()
	if fenced {
		return nil
	}
	s.serving.Lock()
	defer s.serving.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.live = false
	}()
	if err := f.writeJSON(s.acceptConnection()); err != nil {
		return err
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	defer closeConn()
	writer.Go(func() {
		defer closeConn()
		s.writeReceipts(ctx, f)
	})
	return s.readFrames(f, confirm)
}

// acceptConnection marks the session as live, and returns the handshake's response. That states the held credit, so
// the owed credit needs no receipt any more.
func (s *session) acceptConnection() handshakeResponse {
	w := handshakeResponse{Versions: versions, Incarnation: s.t.Incarnation, Frame: s.frame, Tuples: s.tuples}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live = true
	s.due = nil
	s.confirmed = 0
	for _, a := range s.accounts {
		a.owed = flow.Cost{}
		if a.held != (flow.Cost{}) {
			w.Held = append(w.Held, heldCredit{a.taskPair, a.held.Tuples, a.held.Bytes})
		}
	}
	return w
}

// readFrames delivers the batches of each frame. It never waits for a task, since the sender had credit for them.
func (s *session) readFrames(f *framer, confirm bool) error {
	var d decoder
	var batches []*flow.Batch
	componentOf := func(task int) *flow.Component {
		c, _ := s.t.Local(task)
		return c
	}
	for {
		frame, err := f.read(maxFrame)
		if err != nil {
			return err
		}
		d.Reset(frame)
		number := d.Uint64()
		message := d.Take(int(d.Uint32()))
		for batches = batches[:0]; d.More(); {
			batches = append(batches, d.batch(s.t.Graph, componentOf))
		}
		if d.ErrorText != "" {
			return fmt.Errorf("frame %d is damaged: %s", number, d.ErrorText)
		}
		if s.frame != 0 && number != s.frame+1 {
			s.t.Logger.Warn("frames from a worker are missing", "from", f.conn.RemoteAddr(), "after", s.frame, "next", number)
		}
		s.frame = number
		s.recordFrame(batches, confirm)
		for _, b := range batches {
			_, inbox := s.t.Local(b.To)
			inbox.Deliver(b)
		}
		clear(batches)
		if len(message) > 0 {
			s.t.OnMessage(message)
		}
	}
}

// recordFrame adds the credit of a frame's batches to what is held. In sync mode it also has the frame confirmed.
func (s *session) recordFrame(batches []*flow.Batch, confirm bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range batches {
		s.tuples += tuplesIn(b)
		if b.Cost == (flow.Cost{}) {
			continue
		}
		key := taskPair{b.From, b.To}
		a := s.accounts[key]
		if a == nil {
			a = &receivedCredit{taskPair: key, session: s}
			s.accounts[key] = a
		}
		a.held, b.ReturnTo = a.held.Plus(b.Cost), a
	}
	if confirm {
		s.confirmed = s.frame
		notify(s.wake)
	}
}

func (s *session) writeReceipts(ctx context.Context, f *framer) {
	var buf []byte
	var sent uint64
	for {
		s.mu.Lock()
		buf = be.AppendUint64(beginFrame(buf), s.confirmed)
		for _, a := range s.due {
			buf = appendCost(be.AppendUint32(be.AppendUint32(buf, uint32(a.From)), uint32(a.To)), a.owed)
			a.owed = flow.Cost{}
		}
		changed := len(s.due) > 0 || s.confirmed != sent
		s.due = s.due[:0]
		s.writing = changed
		sent = s.confirmed
		s.mu.Unlock()
		if changed {
			if f.write(buf) != nil {
				return
			}
			continue
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}
