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

	// nextOffset is the position after all that was emitted or passed over, and stop where the input ends.
	nextOffset, stopOffset int64
	endOffset              int64
	// fetching says that the log was told to read it. positionInvalid says that next is in doubt, until a survey has settled it.
	fetching, positionInvalid bool
	// generation counts the times that it was lost. A chunk of an earlier one is dropped.
	generation int
	// id is that of its Bounds. gone says that its topic no longer has it.
	id      string
	deleted bool
	// confirmed says that next is known to be an offset in the partition of that id, which a commit does not show.
	confirmed    bool
	leaderEpochs leaderEpochHistory
	// truncation is where to go back to, if the queue has lost its last records.
	truncation *Position
	// lastTime is that of the last record whose payload has had one.
	lastTime time.Time
	// inFlight holds the emitted records from the oldest that is not acked. The first has the serial base.
	// They move along in the array of room.
	inFlight, inFlightArray []inFlightRecord
	firstSerial             int64
	// checkpointed is the offset in the last complete checkpoint. It and committed are -1 for none.
	checkpointed, committed int64
	committedAt             time.Time

	// barrier is where the partition stood at the barrier of the checkpoint that is being taken, or -1.
	barrier int64
	// covered has the ranges of offsets ahead that the restored checkpoint covers.
	covered, coveredAtBarrier []offsetRange
	// toDivert has the offsets ahead that it covers but for their emit on the dead stream.
	toDivert, toDivertAtBarrier []int64
	partitionTime
}

// offsetRange runs from one offset up to another.
type offsetRange struct{ from, to int64 }

type inFlightRecord struct {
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

func (p *partition) track(r *Record) (id int64) {
	if n := len(p.inFlight); n == cap(p.inFlight) {
		if len(p.inFlightArray) <= n*3/2 || len(p.inFlightArray) > 8*max(n, 1024) {
			p.inFlightArray = make([]inFlightRecord, max(2*n, 64))
		}
		p.inFlight = append(p.inFlightArray[:0], p.inFlight...)
		clear(p.inFlightArray[n:])
	}
	p.inFlight, p.nextOffset = append(p.inFlight, inFlightRecord{offset: r.Offset, record: r, time: instant.Of(r.Time)}), r.Offset+1
	return int64(p.index)<<serialBits | (p.firstSerial + int64(len(p.inFlight)) - 1)
}

func (p *partition) inFlightByID(id int64) *inFlightRecord {
	return &p.inFlight[id&(1<<serialBits-1)-p.firstSerial]
}

// ack notes an ack, and returns the number of flights that it has completed.
func (p *partition) ack(id int64) (n int) {
	p.inFlightByID(id).record = nil
	for n < len(p.inFlight) && p.inFlight[n].record == nil {
		p.observe(&p.inFlight[n], p.barrier)
		n++
	}
	p.inFlight, p.firstSerial = p.inFlight[n:], p.firstSerial+int64(n)
	return n
}

// firstUnacked is the position before which all is acked. It steps over offsets that the queue never served.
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

// moveTo forgets what was known of the offsets ahead.
func (p *partition) moveTo(to Position) {
	p.nextOffset, p.leaderEpochs, p.truncation = to.Offset, nil, nil
	p.leaderEpochs.record(to.Offset-1, to.LeaderEpoch)
	p.covered, p.toDivert = nil, nil
	p.checkpointed = min(p.checkpointed, to.Offset)
}

func (p *partition) ended() bool { return p.nextOffset >= p.stopOffset }

// consumeCovered reports whether the restored checkpoint covers an offset. The offsets must rise.
func (p *partition) consumeCovered(offset int64) bool {
	for len(p.covered) > 0 && p.covered[0].to <= offset {
		p.covered = p.covered[1:]
	}
	return len(p.covered) > 0 && p.covered[0].from <= offset
}

// consumeDiverted reports whether the restored checkpoint has given up on an offset. The offsets must rise.
func (p *partition) consumeDiverted(offset int64) bool {
	at, found := slices.BinarySearch(p.toDivert, offset)
	if found {
		at++
	}
	p.toDivert = p.toDivert[at:]
	return found
}

// checkpointPosition returns the first offset that is not acked, the ranges from there that the checkpoint being taken covers, and the offsets that are
// yet to be diverted. A tree that is still open is covered, since its bolt has saved the tuple that it keeps.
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

// leaderEpochHistory has the offsets at which a partition's latest epochs begin, in rising order.
type leaderEpochHistory []Position

const maxLeaderEpochs = 64

func (e *leaderEpochHistory) record(offset int64, leaderEpoch LeaderEpoch) {
	if n := len(*e); n == 0 || (*e)[n-1].LeaderEpoch != leaderEpoch {
		*e = append((*e)[max(n+1-maxLeaderEpochs, 0):], Position{offset, leaderEpoch})
	}
}

func (e leaderEpochHistory) before(offset int64) LeaderEpoch {
	for _, start := range slices.Backward(e) {
		if start.Offset < offset {
			return start.LeaderEpoch
		}
	}
	return 0
}
