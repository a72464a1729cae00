package source

import (
	"math"
	"slices"
	"time"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/topology"
)

const noStop = math.MaxInt64

// partition tracks how far one partition has been read, acked and committed. The spout's mu guards it.
type partition struct {
	name   string
	index  int
	topic  string
	number topology.Value

	// nextOffset follows the last record that was emitted or skipped. stopOffset is where the input ends, or noStop.
	nextOffset, stopOffset int64
	// endOffset is the latest known end of the partition in the queue.
	endOffset int64
	// fetching is set while the log is reading the partition. positionInvalid is set when the queue may no longer have
	// nextOffset, until seek has chosen where to continue.
	fetching, positionInvalid bool
	// generation rises whenever the position becomes invalid or the log is told to read again. A chunk that was fetched
	// in an earlier generation is dropped.
	generation int
	// id is the ID from the partition's Bounds. deleted is set while the queue no longer lists a partition that has an
	// id.
	id      string
	deleted bool
	// confirmed is set if nextOffset is known to belong to the partition with that id. A committed offset does not
	// prove that, because commits do not store the id.
	confirmed    bool
	leaderEpochs leaderEpochHistory
	// truncation is the position to rewind to, if the queue has lost its last records.
	truncation *Position
	// lastTime is the event time of the last record that had one in its payload.
	lastTime time.Time
	// inFlight has the emitted records, starting at the oldest that is not acked. It is a slice of inFlightArray that
	// moves forward as records are acked. Its first element has the serial number firstSerial.
	inFlight, inFlightArray []inFlightRecord
	firstSerial             int64
	// checkpointed is the offset in the last complete checkpoint, and committed is the last committed offset. Each is
	// -1 if there is none.
	checkpointed, committed int64
	committedAt             time.Time

	// barrier is the value that nextOffset had at the barrier of the checkpoint in progress, or -1.
	barrier int64
	// covered has the ranges of offsets, still to be read, whose effects are already in the restored checkpoint.
	covered, coveredAtBarrier []offsetRange
	// toDivert has the offsets, still to be read, that were given up before the restored checkpoint but not yet
	// diverted.
	toDivert, toDivertAtBarrier []int64
	partitionTime
}

// offsetRange includes from and excludes to.
type offsetRange struct{ from, to int64 }

// inFlightRecord is a record that has been emitted, and that the commit position has not passed yet.
type inFlightRecord struct {
	offset int64
	// record is nil once it is acked. It is kept for retries, because retention may delete it from the queue meanwhile.
	record *Record
	// time is the record's own event time, and assigned is the earliest one that a bolt has found in it. Each may be 0.
	time, assigned instant.T
	// awaitsRetry is set from a Fail until the next emit. diverted is set if the record will not go to the default
	// stream again.
	awaitsRetry, diverted bool
}

// A message id has the partition's index in its high bits, and the record's serial number in the low serialBits.
const serialBits = 44

// track adds a record to those in flight, and returns its message id. When inFlight reaches the end of its array, it is
// copied back to the start, so a steady flow of records allocates nothing.
func (p *partition) track(r *Record) (id int64) {
	if n := len(p.inFlight); n == cap(p.inFlight) {
		if len(p.inFlightArray) <= n*3/2 || len(p.inFlightArray) > 8*max(n, 1024) {
			p.inFlightArray = make([]inFlightRecord, max(2*n, 64))
		}
		p.inFlight = append(p.inFlightArray[:0], p.inFlight...)
		clear(p.inFlightArray[n:])
	}
	p.inFlight = append(p.inFlight, inFlightRecord{offset: r.Offset, record: r, time: instant.Of(r.Time)})
	p.nextOffset = r.Offset + 1
	return int64(p.index)<<serialBits | (p.firstSerial + int64(len(p.inFlight)) - 1)
}

func (p *partition) inFlightByID(id int64) *inFlightRecord {
	return &p.inFlight[id&(1<<serialBits-1)-p.firstSerial]
}

// ack marks a record as acked, and removes all acked records from the front of inFlight. It returns how many it
// removed.
func (p *partition) ack(id int64) (n int) {
	p.inFlightByID(id).record = nil
	for n < len(p.inFlight) && p.inFlight[n].record == nil {
		p.observe(&p.inFlight[n], p.barrier)
		n++
	}
	p.inFlight, p.firstSerial = p.inFlight[n:], p.firstSerial+int64(n)
	return n
}

// firstUnacked returns the offset before which every record is acked. It steps over gaps in the offsets.
func (p *partition) firstUnacked() int64 {
	if len(p.inFlight) > 0 {
		return p.inFlight[0].offset
	}
	return p.nextOffset
}

func (p *partition) invalidatePosition() { p.positionInvalid, p.generation = true, p.generation+1 }

func (p *partition) positionAt(offset int64) Position {
	return Position{offset, p.leaderEpochs.before(offset)}
}

// moveTo sets the position, and forgets what was known about the offsets after it.
func (p *partition) moveTo(to Position) {
	p.nextOffset, p.leaderEpochs, p.truncation = to.Offset, nil, nil
	p.leaderEpochs.record(to.Offset-1, to.LeaderEpoch)
	p.covered, p.toDivert = nil, nil
	p.checkpointed = min(p.checkpointed, to.Offset)
}

func (p *partition) ended() bool { return p.nextOffset >= p.stopOffset }

// consumeCovered reports whether the restored checkpoint covers an offset. It drops the ranges before that offset, so
// calls must come in the order of the offsets.
func (p *partition) consumeCovered(offset int64) bool {
	for len(p.covered) > 0 && p.covered[0].to <= offset {
		p.covered = p.covered[1:]
	}
	return len(p.covered) > 0 && p.covered[0].from <= offset
}

// consumeDiverted reports whether an offset was given up before the restored checkpoint. It drops the entries up to
// that offset, so calls must come in the order of the offsets.
func (p *partition) consumeDiverted(offset int64) bool {
	at, found := slices.BinarySearch(p.toDivert, offset)
	if found {
		at++
	}
	p.toDivert = p.toDivert[at:]
	return found
}

// checkpointPosition returns what the checkpoint in progress stores: the first offset that is not acked, the ranges
// from there on that the checkpoint covers, and the offsets that must still be diverted. A record whose tree is still
// open counts as covered, because the bolt that keeps its tuple has saved that in the checkpoint.
func (p *partition) checkpointPosition() (first int64, covered []offsetRange, toDivert []int64) {
	first = min(p.firstUnacked(), p.barrier)
	from := first
	for _, f := range p.inFlight {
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
	return first, append(covered, p.coveredAtBarrier...), append(toDivert, p.toDivertAtBarrier...)
}

// leaderEpochHistory has the offsets at which a partition's most recent leader epochs begin, in rising order.
type leaderEpochHistory []Position

const maxLeaderEpochs = 64

func (e *leaderEpochHistory) record(offset int64, leaderEpoch LeaderEpoch) {
	if n := len(*e); n == 0 || (*e)[n-1].LeaderEpoch != leaderEpoch {
		*e = append((*e)[max(n+1-maxLeaderEpochs, 0):], Position{offset, leaderEpoch})
	}
}

// before returns the leader epoch of the record before an offset, or 0 if it is unknown.
func (e leaderEpochHistory) before(offset int64) LeaderEpoch {
	for _, start := range slices.Backward(e) {
		if start.Offset < offset {
			return start.LeaderEpoch
		}
	}
	return 0
}
