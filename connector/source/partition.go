package source

import (
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/topology"
)

const noStop = math.MaxInt64

// partition is how far one partition is read and worked off. The spout's mu guards it.
type partition struct {
	name   string
	index  int
	topic  string
	number topology.Value

	// next is the position after all that was emitted or passed over, and stop where the input ends.
	next, stop int64
	end        int64
	// reading says that the log was told to read it. lost says that next is in doubt, until a survey has settled it.
	reading, lost bool
	// generation counts the times that it was lost. A chunk of an earlier one is dropped.
	generation int
	// id is that of its Bounds. gone says that its topic no longer has it.
	id   string
	gone bool
	// confirmed says that next is known to be an offset in the partition of that id, which a commit does not show.
	confirmed bool
	epochs    epochs
	// truncation is where to go back to, if the queue has lost its last records.
	truncation *Position
	// lastTime is that of the last record whose payload has had one.
	lastTime time.Time
	// flights holds the emitted records from the oldest that is not acked. The first has the serial base.
	// They move along in the array of room.
	flights, room []flight
	base          int64
	// checkpointed is the offset in the last complete checkpoint. It and committed are -1 for none.
	checkpointed, committed int64
	committedAt             time.Time

	// barrier is where the partition stood at the barrier of the checkpoint that is being taken, or -1.
	barrier int64
	// skipped has the ranges of offsets ahead that the restored checkpoint covers.
	skipped, skippedAtBarrier []offsetRange
	// toDivert has the offsets ahead that it covers but for their emit on the dead stream.
	toDivert, toDivertAtBarrier []int64
	partitionTime
}

// offsetRange runs from one offset up to another.
type offsetRange struct{ from, to int64 }

type flight struct {
	offset int64
	// record is nil once it is acked. It is kept since the queue may drop it before its retry.
	record *Record
	// time is the record's own event time, and assigned the earliest that a bolt has found in it. Each may be 0.
	time, assigned instant.T
	// awaitsRetry says that its tree has failed, and diverted that it will not go to the default stream again.
	awaitsRetry, diverted bool
}

// A message id is a partition's index above a flight's serial.
const serialBits = 44

func (p *partition) launch(r *Record) (id int64) {
	if n := len(p.flights); n == cap(p.flights) {
		if len(p.room) <= n*3/2 || len(p.room) > 8*max(n, 1024) {
			p.room = make([]flight, max(2*n, 64))
		}
		p.flights = append(p.room[:0], p.flights...)
		clear(p.room[n:])
	}
	p.flights, p.next = append(p.flights, flight{offset: r.Offset, record: r, time: instant.Of(r.Time)}), r.Offset+1
	return int64(p.index)<<serialBits | (p.base + int64(len(p.flights)) - 1)
}

func (p *partition) flight(id int64) *flight { return &p.flights[id&(1<<serialBits-1)-p.base] }

// land notes an ack, and returns the number of flights that it has completed.
func (p *partition) land(id int64) (n int) {
	p.flight(id).record = nil
	for n < len(p.flights) && p.flights[n].record == nil {
		p.observe(&p.flights[n], p.barrier)
		n++
	}
	p.flights, p.base = p.flights[n:], p.base+int64(n)
	return n
}

// done is the position before which all is acked. It steps over offsets that the queue never served.
func (p *partition) done() int64 {
	if len(p.flights) > 0 {
		return p.flights[0].offset
	}
	return p.next
}

func (p *partition) lose() { p.lost, p.generation = true, p.generation+1 }

func (p *partition) positionAt(offset int64) Position {
	return Position{offset, p.epochs.before(offset)}
}

// moveTo forgets what was known of the offsets ahead.
func (p *partition) moveTo(to Position) {
	p.next, p.epochs, p.truncation = to.Offset, nil, nil
	p.epochs.note(to.Offset-1, to.Epoch)
	p.skipped, p.toDivert = nil, nil
	p.checkpointed = min(p.checkpointed, to.Offset)
}

func (p *partition) ended() bool { return p.next >= p.stop }

// skips reports whether the restored checkpoint covers an offset. The offsets must rise.
func (p *partition) skips(offset int64) bool {
	for len(p.skipped) > 0 && p.skipped[0].to <= offset {
		p.skipped = p.skipped[1:]
	}
	return len(p.skipped) > 0 && p.skipped[0].from <= offset
}

// diverts reports whether the restored checkpoint has given up on an offset. The offsets must rise.
func (p *partition) diverts(offset int64) bool {
	at, found := slices.BinarySearch(p.toDivert, offset)
	if found {
		at++
	}
	p.toDivert = p.toDivert[at:]
	return found
}

// position returns the first offset that is not acked, the ranges from there that the checkpoint being taken covers, and the offsets that are
// yet to be diverted. A tree that is still open is covered, since its bolt has saved the tuple that it keeps.
func (p *partition) position() (first int64, covered []offsetRange, toDivert []int64) {
	first = min(p.done(), p.barrier)
	from := first
	for _, f := range p.flights {
		if f.offset >= p.barrier {
			break
		} else if !f.awaitsRetry {
			continue
		}
		if from < f.offset {
			covered = append(covered, offsetRange{from, f.offset})
		}
		from = f.offset + 1
		if f.diverted {
			toDivert = append(toDivert, f.offset)
		}
	}
	if from < p.barrier {
		covered = append(covered, offsetRange{from, p.barrier})
	}
	return first, append(covered, p.skippedAtBarrier...), append(toDivert, p.toDivertAtBarrier...)
}

// epochs has the offsets at which a partition's latest epochs begin, in rising order.
type epochs []Position

const maxEpochs = 64

func (e *epochs) note(offset int64, epoch Epoch) {
	if n := len(*e); n == 0 || (*e)[n-1].Epoch != epoch {
		*e = append((*e)[max(n+1-maxEpochs, 0):], Position{offset, epoch})
	}
}

func (e epochs) before(offset int64) Epoch {
	for _, start := range slices.Backward(e) {
		if start.Offset < offset {
			return start.Epoch
		}
	}
	return 0
}
