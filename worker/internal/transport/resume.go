package transport

import (
	"github.com/gale/gale/internal/engine/flow"
)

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

type taskPair struct {
	From int `json:"from"`
	To   int `json:"to"`
}
