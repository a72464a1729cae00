package child

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const (
	// pollTime is longer than an interpreter takes from an answer to its next emit.
	pollTime = 100 * time.Microsecond
	// maxSkips is the most reads that go by before polling is tried again.
	maxSkips = 256
)

// poller reads from a child that is about to write, without going to sleep. A
// child that awaits task ids makes a round trip for each tuple, in which
// sleeping and waking cost more than all the work. Where polling fails, because
// the child is slow or has no core, it is tried ever more rarely.
type poller struct {
	pipe           syscall.RawConn
	skips, penalty int
}

// read returns 0 if nothing came in time, and leaves errors to the read that follows.
func (p *poller) read(buf []byte) (n int) {
	if p.skips > 0 || runtime.NumCPU() == 1 {
		p.skips--
		return 0
	}
	_ = p.pipe.Control(func(fd uintptr) {
		for start := time.Now(); time.Since(start) < pollTime; {
			// The pipe never blocks, so the scheduler need not hear of the call.
			got, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
			if errno != syscall.EAGAIN {
				n = max(int(got), 0)
				return
			}
		}
	})
	if n > 0 {
		p.penalty = max(p.penalty-1, 0)
	} else {
		p.skips, p.penalty = p.penalty, min(2*p.penalty+1, maxSkips)
	}
	return n
}
