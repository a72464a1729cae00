package flow

import "errors"

// acknowledge tells a tree's spout task of a verdict.
func (o *Outbox) acknowledge(v AckKind, root RootID, edges uint64) {
	l := o.ackLane
	if l.to[0] != root.Task() {
		l = o.ackLanes[root.Task()]
		if l == nil {
			l = o.newLane(root.Task())
			o.ackLanes[root.Task()] = l
		}
		o.ackLane = l
	}
	if int(l.count.n) >= l.size {
		o.makeRoom(l, noStream, 0)
	}
	l.entries[l.count.n] = BatchEntry{Root: root, EdgeID: edges, Stream: uint32(v)}
	l.count.Add(1)
}

// judge passes a verdict on a tuple to all of its trees.
func (o *Outbox) judge(v AckKind, t *record) {
	if t.root == 0 {
		return
	}
	o.acknowledge(v, t.root, t.edge^t.children)
	for _, more := range t.more {
		o.acknowledge(v, more.root, more.edge^t.children)
	}
	o.counted()
}

// SendAck acks or fails a kept tuple, or renews the time-out of any.
func (o *Outbox) SendAck(v AckKind, t Tuple) { o.settle(v, t, errFailed) }

var errFailed = errors.New("the bolt has failed the tuple")

func (o *Outbox) settle(v AckKind, t Tuple, why error) {
	rec := t.record()
	switch {
	case rec.kept != nil:
		o.settleKept(v, t, why)
	case rec != &o.input:
		panic(Misuse{errBorrowed})
	case v == ResetTimeout:
		o.judge(v, rec)
	default:
		panic(Misuse{errors.New("a collector's Ack and Fail take a tuple from Keep; the input itself is acked when Execute returns nil, and failed when it returns an error")})
	}
	if v == ResetTimeout {
		o.links.alive.Store(true)
		o.Flush()
	}
}

func (o *Outbox) settleKept(v AckKind, t Tuple, why error) {
	rec := t.rec
	// This comes first, since a barrier may pass as soon as the tuple is settled.
	if h := o.links.Failures; v == Fail && h != nil && rec.ledger.isOpen(rec) && h.KeptFailed(t, why) {
		return
	}
	apply, err := rec.ledger.settle(rec, v)
	switch {
	case err != nil:
		o.links.report(err)
	case !apply:
	case v == ResetTimeout:
		o.judge(v, &record{root: rec.root, more: rec.more})
	case v == Fail:
		o.links.SendFailReason(t, why)
		fallthrough
	default:
		o.judge(v, rec)
	}
}
