package flow

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// FailureHandler takes over the failures that a spout's replay would not repair. Any of the task's goroutines may
// call it. Its methods report false to have the tuple's trees failed as usual.
type FailureHandler interface {
	// KeptFailed is called when the bolt fails a tuple that it has kept.
	KeptFailed(t Tuple, why error) (handled bool)
	// Refused is called when an emit on out has passed a limit, and was not sent.
	Refused(out *Outbox, anchors []Tuple, why error) (handled bool)
}

// DeadLetterKind says why a record could not be processed.
type DeadLetterKind string

// The kinds of dead letter.
const (
	Rejected DeadLetterKind = "rejected"
	Poison   DeadLetterKind = "poison"
	Late     DeadLetterKind = "late"
)

// DeadLetter is a record that cannot be processed, on its way to the dead-letter store.
type DeadLetter struct {
	Kind   DeadLetterKind
	Reason error
	Record value.Value
	Time   instant.T
	// Position is the record's place in its source, which only a spout knows. A bolt sets Roots instead, and asks
	// their spouts to store the positions.
	Position string
	Roots    []RootID
	// Acks are to be sent once the letter is durable. Until then the record's trees stay open.
	Acks []BatchEntry
}

// maxLocated bounds the source positions of one dead letter.
const maxLocated = 16

// Reject stores a tuple as a dead letter. The caller must still ack it.
func (o *Outbox) Reject(t Tuple, kind DeadLetterKind, why error) {
	roots := t.OriginalRoots()
	letter := DeadLetter{Kind: kind, Reason: why, Record: t.AsMap(), Time: t.Time(), Roots: roots[:min(len(roots), maxLocated)]}
	locate := LocateRecord
	if kind == Poison {
		locate = LocatePoisonRecord
	}
	o.gate.SendAcks(t.appendLocates(nil, locate))
	// With checkpoints, the letter becomes durable with the tuple's other effects. Without them it joins the
	// tuple's trees as a child.
	if o.gate.attempt.Load() == 0 {
		for _, link := range o.anchorChild([]Tuple{t}) {
			letter.Acks = append(letter.Acks, BatchEntry{Root: link.root, EdgeID: link.edge})
		}
	}
	o.gate.StoreDeadLetter(letter)
}

// StoreDeadLetter stores a dead letter that does not come from a tuple.
func (o *Outbox) StoreDeadLetter(letter DeadLetter) { o.gate.StoreDeadLetter(letter) }

// appendLocates appends the requests for the tuple's source positions.
func (t Tuple) appendLocates(acks []BatchEntry, locate AckKind) []BatchEntry {
	roots := t.Roots()
	for _, root := range roots[:min(len(roots), maxLocated)] {
		acks = append(acks, BatchEntry{Root: root, Stream: uint32(locate)})
	}
	return acks
}

// RejectFromSpout stores a dead letter in place of an emit. If it is tracked, the spout gets its ack once the
// letter is durable.
func (r *Route) RejectFromSpout(opts EmitOptions, id value.Value, letter DeadLetter) {
	o := r.outbox
	letter.Time = o.eventTime()
	if opts.Tracked && !r.declared {
		panic(Misuse{r.check(0, 0)})
	}
	var root RootID
	var edge uint64
	if opts.Tracked {
		root = o.tracker.registerSlow(r, id, 0, false)
	}
	if root != 0 && o.gate.attempt.Load() == 0 {
		edge = o.newEdgeID()
		letter.Acks = []BatchEntry{{Root: root, EdgeID: edge}}
	}
	o.gate.StoreDeadLetter(letter)
	o.tracker.finishEmit(root, edge)
	o.countOperation()
}

// maxReasonBytes bounds the reason that goes to a spout with a failure.
const maxReasonBytes = 2 << 10

// sendReason tells a connector's spout why a tree is about to fail, so that its dead letter can say so. acked is
// how many tuples this task has acked, by which the spout tells a poison record from a bolt that fails everything.
func (g *OutputGate) sendReason(kind AckKind, root RootID, why error, acked int64) {
	if spout := g.net.Graph.ComponentOf(root.Task()); spout != nil && spout.IsPartitioned() {
		g.deliverAcks(NewReason(kind, root, g.component, why, acked))
	}
}

// NewReason returns the batch with which a bolt gives the reason for a failure. It is not addressed yet.
func NewReason(kind AckKind, root RootID, bolt *Component, why error, acked int64) *Batch {
	b := NewBatch(1, 1)
	b.Entries[0] = BatchEntry{Root: root, EdgeID: uint64(acked), Stream: uint32(kind)}
	b.Values[0] = value.String(fmt.Sprintf("in %q: %.*v", bolt.ID, maxReasonBytes, why))
	return b
}

// SendFailReason tells the spouts why a tuple is about to fail. Any goroutine that owns the tuple may call it.
func (g *OutputGate) SendFailReason(t Tuple, why error) {
	kind := FailReason
	if IsTransient(why) {
		kind = TransientFailReason
	}
	for _, root := range t.Roots() {
		g.sendReason(kind, root, why, t.rec.inputs.Acked())
	}
}

// RejectPoison is Reject for a tuple that keeps failing. If the tuple comes from a connector whose dead stream is
// read, the source record goes to that stream instead.
func (o *Outbox) RejectPoison(t Tuple, why error) {
	roots := t.Roots()
	if len(roots) == 1 && o.gate.net.Graph.ComponentOf(roots[0].Task()).HasDeadStreamReader() {
		o.gate.sendReason(FailPermanently, roots[0], why, 0)
		return
	}
	o.Reject(t, Poison, why)
}

// DeadStream is the stream on which a connector emits the records that cannot be processed.
const DeadStream = "dead"

// HasDeadStreamReader reports whether the component is a connector's spout whose dead stream is read.
func (c *Component) HasDeadStreamReader() bool {
	return c.IsPartitioned() && slices.ContainsFunc(c.Outputs, func(s *Stream) bool { return s.ID == DeadStream && len(s.subscriptions) > 0 })
}
