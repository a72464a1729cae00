//go:build linux

package bench

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/result"
)

// maxStolenShare is the share of the CPU time that a virtual machine's host may steal before a measurement is repeated.
const maxStolenShare = 0.03

// schedule says how long a run is watched.
type schedule struct {
	warmUp, interval time.Duration
	// count is the number of measurements that are kept. Up to spare more are taken, in place of those that the host disturbed.
	count, spare int
}

// measurement is what was measured during one interval.
type measurement struct {
	rate, cores, workerMiB, p50, p99, stolen float64
}

// measureInterval watches the workers during wait, which returns how many tuples came meanwhile.
func measureInterval(b *testing.B, pids []int, wait func() int64) measurement {
	began, cpu, stolen := time.Now(), cpuTime(b, pids), stolenTime(b)
	tuples := wait()
	seconds := time.Since(began).Seconds()
	return measurement{
		rate:      float64(tuples) / seconds,
		cores:     (cpuTime(b, pids) - cpu).Seconds() / seconds,
		stolen:    (stolenTime(b) - stolen).Seconds() / seconds,
		workerMiB: residentMiB(b, pids...),
	}
}

func (w measurement) addTo(r *result.Run) {
	r.Rate, r.Cores = append(r.Rate, w.rate), append(r.Cores, w.cores)
	r.WorkerMiB, r.Stolen = append(r.WorkerMiB, w.workerMiB), append(r.Stolen, w.stolen)
}

// take returns the measurements in their order. Which ones are kept depends only on the stolen time, never on the result.
func (s schedule) take(next func() measurement) (kept []measurement) {
	for range s.count {
		kept = append(kept, next())
	}
	for range s.spare {
		if slices.MaxFunc(kept, byStolen).stolen <= maxStolenShare {
			break
		}
		kept = append(kept, next())
		worst := slices.Index(kept, slices.MaxFunc(kept, byStolen))
		kept = slices.Delete(kept, worst, worst+1)
	}
	return kept
}

func byStolen(a, b measurement) int { return cmp.Compare(a.stolen, b.stolen) }

func TestDisturbedWindowsAreTakenAgain(t *testing.T) {
	for _, c := range []struct {
		spare        int
		stolen, want []float64
	}{
		{5, []float64{0.01, 0.02}, []float64{0.01, 0.02}},
		{5, []float64{0.3, 0.02, 0.4, 0.01}, []float64{0.02, 0.01}},
		{2, []float64{0.3, 0.1, 0.2, 0.4}, []float64{0.1, 0.2}},
		{0, []float64{0.3, 0.1}, []float64{0.3, 0.1}},
	} {
		var got []float64
		taken := 0
		for _, w := range (schedule{count: 2, spare: c.spare}).take(func() measurement { taken++; return measurement{stolen: c.stolen[taken-1]} }) {
			got = append(got, w.stolen)
		}
		if !slices.Equal(got, c.want) || taken != len(c.stolen) {
			t.Errorf("of %v, %d were taken and %v kept", c.stolen, taken, got)
		}
	}
}
