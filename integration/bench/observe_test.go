//go:build linux

package bench

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/integration/bench/board"
	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
)

// observer watches a running shape from outside, the same way on every system.
type observer struct {
	b     *testing.B
	shape shapes.Shape
	board *board.Board
}

func load(c *board.Cell) int64 { return atomic.LoadInt64(&c.N) }

func (o observer) arrived() int64 { return load(&o.board.Arrived[0]) + load(&o.board.Arrived[1]) }

// awaitStart returns the seconds from the submit to the first tuple.
func (o observer) awaitStart() float64 {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if o.arrived() > 0 || o.shape.Kind == shapes.Idle && len(o.workers()) > 0 {
			return time.Since(time.Unix(0, load(&o.board.Submitted))).Seconds()
		}
	}
	o.b.Fatal("no tuple reached the sink")
	return 0
}

func (o observer) workers() map[int][]string {
	workers, err := board.Workers(o.shape.Dir)
	fixture.Check(o.b, err)
	return workers
}

func (o observer) measure(s schedule, r *result.Run) {
	time.Sleep(s.warmUp)
	workers := o.workers()
	pids := slices.Collect(maps.Keys(workers))
	for _, components := range workers {
		r.Placement = append(r.Placement, strings.Join(components, " "))
	}
	slices.Sort(r.Placement)
	for _, w := range s.take(func() measurement { return o.watch(s.interval, pids) }) {
		w.addTo(r)
		if o.shape.Kind == shapes.Latency {
			r.P50, r.P99 = append(r.P50, w.p50), append(r.P99, w.p99)
		}
	}
}

func (o observer) watch(length time.Duration, pids []int) measurement {
	arrived, now := o.arrived(), int64(0)
	w := measureInterval(o.b, pids, func() int64 {
		time.Sleep(length)
		now = o.arrived()
		return now - arrived
	})
	if o.shape.Kind == shapes.Latency {
		var micros result.Series
		for ring := &o.board.Latencies; arrived < now; arrived++ {
			micros = append(micros, float64(ring[int(arrived)%len(ring)])/1e3)
		}
		w.p50, w.p99 = micros.Median(), micros.Quantile(0.99)
	}
	return w
}

// stopAndCompare stops the spout, and compares the counts once they agree or stand still.
func (o observer) stopAndCompare(r *result.Run) {
	atomic.StoreInt64(&o.board.Stop.N, 1)
	const pause, quietPeriod = 100 * time.Millisecond, 3 * time.Second
	var last [3]int64
	for moved, deadline := time.Now(), time.Now().Add(time.Minute); time.Since(moved) < quietPeriod && time.Now().Before(deadline); time.Sleep(pause) {
		now := [3]int64{load(&o.board.Emitted), o.arrived(), load(&o.board.Acked)}
		r.Missing, r.Failed = now[0]*int64(o.shape.FanOut())-now[1], load(&o.board.Failed)
		if now != last {
			last, moved = now, time.Now()
		} else if r.Missing == 0 && (!o.shape.Acked || now[2]+r.Failed == now[0]) {
			return
		}
	}
	if o.shape.Acked {
		r.Failed = last[0] - last[2]
	}
}
