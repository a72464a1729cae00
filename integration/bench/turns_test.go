//go:build linux

package bench

import (
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/internal/fixture"
)

// Each system gets this many turns of this length.
const turns, turnTime = 20, time.Second

// rival is a system that is stopped while another has its turn.
type rival struct {
	pids []int
	// progress returns the number of tuples so far.
	progress func() int64
}

func (r rival) signal(b *testing.B, signal syscall.Signal) {
	for _, pid := range r.pids {
		fixture.Check(b, syscall.Kill(pid, signal))
	}
}

// warmUp lets a system that has just started run for a while, and then stops it.
func warmUp(b *testing.B, pids func() []int, progress func() int64) rival {
	fixture.Until(b, "the first tuples have come", func() bool { return progress() > 0 })
	time.Sleep(galeSchedule.warmUp)
	r := rival{pids(), progress}
	r.signal(b, syscall.SIGSTOP)
	return r
}

// takeTurns returns a run for each rival, with one measurement that is the mean of its turns. All go on afterwards.
func takeTurns(b *testing.B, rivals []rival) []result.Run {
	means := make([]measurement, len(rivals))
	for range turns {
		for i, r := range rivals {
			m := measureInterval(b, r.pids, func() int64 {
				before := r.progress()
				r.signal(b, syscall.SIGCONT)
				time.Sleep(turnTime)
				r.signal(b, syscall.SIGSTOP)
				return r.progress() - before
			})
			means[i].rate += m.rate / turns
			means[i].cores += m.cores / turns
			means[i].stolen += m.stolen / turns
		}
	}
	runs := make([]result.Run, len(rivals))
	for i, r := range rivals {
		means[i].addTo(&runs[i])
		r.signal(b, syscall.SIGCONT)
	}
	return runs
}
