package source

import (
	"math"
	"time"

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
	// reading says that the log was told to read it. lost says that the log has found next out of range.
	reading, lost bool
	// flights holds the emitted records from the oldest that is not acked. The first has the serial base.
	// They move along in the array of room.
	flights, room []flight
	base          int64
	// checkpointed is the position in the last complete checkpoint. It and committed are -1 for none.
	checkpointed, committed int64

	// reached is how far event time has come. Once next is at quietAt, it has come to quietTime.
	reached, quietTime time.Time
	quietAt            int64
}

type flight struct {
	offset int64
	// record is nil once it is acked. It is kept since the queue may drop it before its retry.
	record   *Record
	sentAt   time.Duration
	failures int32
	dead     bool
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
	p.flights, p.next = append(p.flights, flight{offset: r.Offset, record: r}), r.Offset+1
	return int64(p.index)<<serialBits | (p.base + int64(len(p.flights)) - 1)
}

func (p *partition) flight(id int64) *flight { return &p.flights[id&(1<<serialBits-1)-p.base] }

// land notes an ack, and returns the number of flights that it has completed.
func (p *partition) land(id int64) (n int) {
	p.flight(id).record = nil
	for n < len(p.flights) && p.flights[n].record == nil {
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

func (p *partition) ended() bool { return p.next >= p.stop }

// eventTime lets a partition that has nothing more keep up with the others.
func (p *partition) eventTime() time.Time {
	if p.next >= p.quietAt && p.quietTime.After(p.reached) {
		p.reached = p.quietTime
	}
	return p.reached
}
