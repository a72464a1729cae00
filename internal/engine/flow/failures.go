package flow

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// FailureHandler takes the failures that a spout's replay would not make good. Any of the task's
// goroutines may call it. Its methods report false to leave a failure to the tuple's trees.
type FailureHandler interface {
	// KeptFailed hears that the bolt fails a tuple that it has kept.
	KeptFailed(t Tuple, why error) (handled bool)
	// Refused hears that an emit of out has passed a limit.
	Refused(out *Outbox, anchors []Tuple, why error) (handled bool)
}

// DeadLetterKind says why a record could not be worked off.
type DeadLetterKind string

// The kinds of dead letter.
const (
	Rejected DeadLetterKind = "rejected"
	Poison   DeadLetterKind = "poison"
	Late     DeadLetterKind = "late"
)

// DeadLetter is a record that is to be stored, since it cannot be worked off.
type DeadLetter struct {
	Kind   DeadLetterKind
	Reason error
	Record value.Value
	Time   instant.T
	// Position is set by a spout. A bolt names the Roots, whose spouts then store theirs.
	Position string
	Roots    []RootID
	// Acks keep the trees open. They are to be sent once the letter is durable.
	Acks []BatchEntry
}

// maxLocated bounds the source positions of one dead letter.
const maxLocated = 16

// Reject stores a tuple as a dead letter. The caller still settles it.
func (o *Outbox) Reject(t Tuple, kind DeadLetterKind, why error) {
	roots := t.OriginalRoots()
	letter := DeadLetter{Kind: kind, Reason: why, Record: t.AsMap(), Time: t.Time(), Roots: roots[:min(len(roots), maxLocated)]}
	locate := LocateRecord
	if kind == Poison {
		locate = LocatePoisonRecord
	}
	o.gate.SendAcks(t.appendLocates(nil, locate))
	// With checkpoints, the letter is durable together with the tuple's other effects.
	if o.gate.attempt.Load() == 0 {
		for _, link := range o.anchorChild([]Tuple{t}) {
			letter.Acks = append(letter.Acks, BatchEntry{Root: link.root, EdgeID: link.edge})
		}
	}
	o.gate.StoreDeadLetter(letter)
}

// StoreDeadLetter is for one that has no tuple.
func (o *Outbox) StoreDeadLetter(letter DeadLetter) { o.gate.StoreDeadLetter(letter) }

// appendLocates appends the requests for the tuple's source positions.
func (t Tuple) appendLocates(acks []BatchEntry, locate AckKind) []BatchEntry {
	roots := t.Roots()
	for _, root := range roots[:min(len(roots), maxLocated)] {
		acks = append(acks, BatchEntry{Root: root, Stream: uint32(locate)})
	}
	return acks
}

// RejectFromSpout stores a dead letter in place of an emit. A tracked one is acked once it is durable.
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

// sendReason tells a connector's spout why a tree is about to fail, so that its dead letter can say so.
// It adds how many tuples the task has acked, by which the spout tells a poison record from a bolt that fails all.
func (g *OutputGate) sendReason(kind AckKind, root RootID, why error, acked int64) {
	if spout := g.net.Graph.ComponentOf(root.Task()); spout != nil && spout.IsPartitioned() {
		b := NewBatch(1, 1)
		b.Entries[0] = BatchEntry{Root: root, EdgeID: uint64(acked), Stream: uint32(kind)}
		b.Values[0] = value.String(fmt.Sprintf("in %q: %.*v", g.component.ID, maxReasonBytes, why))
		g.deliverAcks(b)
	}
}

// SendFailReason says why a tuple is about to fail. Any goroutine that owns the tuple may call it.
func (g *OutputGate) SendFailReason(t Tuple, why error) {
	kind := FailReason
	if IsTransient(why) {
		kind = TransientFailReason
	}
	for _, root := range t.Roots() {
		g.sendReason(kind, root, why, t.rec.inputs.Acked())
	}
}

// RejectPoison is Reject for a tuple that keeps failing. If a bolt reads the dead stream
// of the connector that it has come from, the source record goes there instead.
func (o *Outbox) RejectPoison(t Tuple, why error) {
	roots := t.Roots()
	if len(roots) == 1 && o.gate.net.Graph.ComponentOf(roots[0].Task()).HasDeadStreamReader() {
		o.gate.sendReason(FailPermanently, roots[0], why, 0)
		return
	}
	o.Reject(t, Poison, why)
}

// DeadStream is where a connector emits what cannot be worked off.
const DeadStream = "dead"

// HasDeadStreamReader reports whether the component is a connector's spout whose dead stream is read.
func (c *Component) HasDeadStreamReader() bool {
	return c.IsPartitioned() && slices.ContainsFunc(c.Outputs, func(s *Stream) bool { return s.ID == DeadStream && len(s.subscriptions) > 0 })
}
