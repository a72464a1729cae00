package flow

import "errors"

// AckKind says what a bolt tells a spout task about a tuple. The numbers are sent between workers.
type AckKind uint32

// The kinds of ack.
const (
	// Ack XORs its edge id into the tree.
	Ack AckKind = iota
	// Fail ends the tree as failed.
	Fail
	// ResetTimeout starts the tree's time-out again.
	ResetTimeout
	// KeptPastBarrier says that the bolt keeps the tuple past a barrier, so that checkpoint lacks the tuple's
	// effects. If the edge id is not 0, the tree still holds the spout's watermark back.
	KeptPastBarrier
	// LocateRecord asks the spout to store the source position of the tree's record, for a dead letter.
	LocateRecord
	// LocatePoisonRecord is LocateRecord for a tuple that has kept failing. The spout also reports it as an error.
	LocatePoisonRecord
	// FailReason gives the reason for a Fail that follows. Its edge id is the number of tuples that the bolt task
	// has acked.
	FailReason
	// FailPermanently gives a reason too, and fails the tree. Its record is not to be tried again.
	FailPermanently
	// AssignedTime reports, in place of an edge id, the event time that a bolt has found in the tuple.
	AssignedTime
	// TransientFailReason is FailReason for an error that tells of an outage. See IsTransient.
	TransientFailReason
	// FailAll fails every tree of the root's spout task. A worker sends it when its component host has died, since only
	// the host knew which tuples it had.
	FailAll
)

// appendAck buffers one ack for the spout task that owns the tree.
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

// ackTrees buffers an ack of this kind for each tree that t belongs to.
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

// SendAck acks or fails a kept tuple, or resets the time-out of any tuple. kind is Ack, Fail or ResetTimeout.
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
	// The handler comes first, since a barrier may pass as soon as the tuple is recorded as finished.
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
