package transport

import (
	"github.com/gale/gale/internal/engine/flow"
)

// Resuming after a broken connection
//
// When a connection breaks, the sender cannot know which of its frames have arrived, nor which receipts it has
// missed. Both matter. A batch's credit returns only with a receipt, so one lost frame or receipt would shrink the
// sender's credit for good, and enough of them would stop it.
//
// So the receiver's session outlives its connections, and the handshakeResponse states its whole account: the last
// frame that has arrived, the count of all tuples, and the credit that is still held for each pair of tasks. The
// sender then does this:
//
//  1. In sync mode, one frame at most is unconfirmed, and its batches are still in the backlog. If the same
//     incarnation of the receiver has that frame, they are discarded. Otherwise they are sent again. So between two
//     live workers nothing is lost or repeated.
//  2. In async mode, batches are discarded as they are written, and never sent again. If the last frame has not
//     arrived, the sender calls OnFramesLost, which rolls a topology with checkpoints back. Without checkpoints, the
//     lost trees time out.
//  3. It sets its outstanding credit to what the receiver holds, and returns the rest to its tasks. A receiver that
//     has restarted holds nothing.
//
// The invariant is that after each handshake both ends agree on the outstanding credit. The receiver forgets the
// returns that it has yet to write at the moment when it states what it holds, so none is counted twice.
//
// Numbering and repeating the receipts would not be enough, since a receiver that has restarted owes nothing that it
// knows of.

// resume brings the sender in line with the receiver's response.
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
	// This also covers a receiver that has restarted. A new attempt may have begun before this end learned of that,
	// so the frames that went to the old process may be missing from the current attempt.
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

// outstandingCredit is the credit of one pair of tasks that was written and has not come back.
type outstandingCredit struct {
	returnTo flow.CreditReturner
	cost     flow.Cost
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

// resetOutstanding returns all credit to the sending tasks, except what the receiver holds. Its result is the number
// of tuples whose credit it has returned.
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

type taskPair struct {
	From int `json:"from"`
	To   int `json:"to"`
}
