package child

import (
	"syscall"
	"time"
)

const (
	// pollTime is longer than an interpreter takes from an answer to its next emit, or to its next input's first.
	pollTime = 300 * time.Microsecond
	// maxSkips is the most reads that go by before polling is tried again.
	maxSkips = 256
)

// poller reads from a child that is about to write, without going to sleep. A
// child that awaits task ids makes a round trip for each tuple, in which
// sleeping and waking cost more than all the work. Where polling fails, because
// the child is slow or has no core, it is tried ever more rarely.
type poller struct {
	pipe           *pipeEnd
	skips, penalty int
}

// read returns 0 if nothing came in time, and leaves errors to the read that follows.
func (p *poller) read(buf []byte) (n int) {
	if p.skips > 0 {
		p.skips--
		return 0
	}
	for start, again := time.Now(), true; again && time.Since(start) < pollTime; {
		n, again = p.pipe.try(syscall.SYS_READ, buf)
		if again {
			yield()
		}
	}
	if n > 0 {
		p.penalty = max(p.penalty-1, 0)
		p.pipe.unwatch()
	} else {
		p.skips, p.penalty = p.penalty, min(2*p.penalty+1, maxSkips)
	}
	return n
}
