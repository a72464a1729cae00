package flow

import "errors"

// AckKind is what a bolt says of a tuple.
type AckKind uint32

// The verdicts.
const (
	Ack AckKind = iota
	Fail
	// ResetTimeout starts the time-out of the tuple's trees again.
	ResetTimeout
	// KeptPastBarrier says that the bolt keeps the tuple past a barrier, so that checkpoint lacks its effects.
	// With an edge other than 0, the tree still holds the spout's watermark back.
	KeptPastBarrier
	// LocateRecord asks the spout to store the source position of the tree, for a dead letter.
	LocateRecord
	// LocatePoisonRecord is Locate for a tuple that has kept failing, which the spout also reports.
	LocatePoisonRecord
	// FailReason gives the reason for a Fail that follows. Reject gives one too, and fails the tree for good.
	FailReason
	FailPermanently
	// AssignedTime reports, as its edge, the event time that a bolt has found in the tuple.
	AssignedTime
	// TransientFailReason is Explain for a transient failure.
	TransientFailReason
)

// appendAck tells a tree's spout task of a verdict.
func (o *Outbox) appendAck(kind AckKind, root RootID, edges uint64) {
	buf := o.ackBuffer
	if buf.to[0] != root.Task() {
		buf = o.ackBuffers[root.Task()]
		if buf == nil {
			buf = o.newBuffer(root.Task())
			o.ackBuffers[root.Task()] = buf
		}
		o.ackBuffer = buf
	}
	if int(buf.count.n) >= buf.capacity {
		o.makeRoom(buf, noStream, 0)
	}
	buf.entries[buf.count.n] = BatchEntry{Root: root, EdgeID: edges, Stream: uint32(kind)}
	buf.count.Add(1)
}

// ackTrees passes a verdict on a tuple to all of its trees.
func (o *Outbox) ackTrees(kind AckKind, t *record) {
	if t.root == 0 {
		return
	}
	o.appendAck(kind, t.root, t.edge^t.children)
	for _, extra := range t.extraTrees {
		o.appendAck(kind, extra.root, extra.edge^t.children)
	}
	o.countOperation()
}

// SendAck acks or fails a kept tuple, or renews the time-out of any.
func (o *Outbox) SendAck(kind AckKind, t Tuple) { o.sendAck(kind, t, errFailed) }

var errFailed = errors.New("the bolt has failed the tuple")

func (o *Outbox) sendAck(kind AckKind, t Tuple, why error) {
	rec := t.record()
	switch {
	case rec.kept != nil:
		o.sendKeptAck(kind, t, why)
	case rec != &o.input:
		panic(Misuse{errBorrowed})
	case kind == ResetTimeout:
		o.ackTrees(kind, rec)
	default:
		panic(Misuse{errors.New("a collector's Ack and Fail take a tuple from Keep; the input itself is acked when Execute returns nil, and failed when it returns an error")})
	}
	if kind == ResetTimeout {
		o.gate.alive.Store(true)
		o.Flush()
	}
}

func (o *Outbox) sendKeptAck(kind AckKind, t Tuple, why error) {
	rec := t.rec
	// This comes first, since a barrier may pass as soon as the tuple is settled.
	if h := o.gate.Failures; kind == Fail && h != nil && rec.inputs.isOpen(rec) && h.KeptFailed(t, why) {
		return
	}
	apply, err := rec.inputs.recordAck(rec, kind)
	switch {
	case err != nil:
		o.gate.report(err)
	case !apply:
	case kind == ResetTimeout:
		o.ackTrees(kind, &record{root: rec.root, extraTrees: rec.extraTrees})
	case kind == Fail:
		o.gate.SendFailReason(t, why)
		fallthrough
	default:
		o.ackTrees(kind, rec)
	}
}
