package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/workertest"
)

// finalCounts is where the tasks of a counting bolt leave their state when the input ends.
type finalCounts struct {
	mu     sync.Mutex
	counts map[int]int
}

// counter counts each number in keyed state. It calls before first.
type counter struct {
	*finalCounts
	before func(n int) error
	seen   *topology.State[int]
}

func (y *finalCounts) counter(before func(n int) error) func() topology.Bolt {
	return func() topology.Bolt { return &counter{finalCounts: y, before: before} }
}

func (c *counter) Open(task *topology.Task) error {
	c.seen = topology.NewState[int](task, "seen")
	return nil
}

func (c *counter) Execute(in topology.Tuple, _ *topology.Collector) error {
	if err := call(c.before, in.Value(0).Int()); err != nil {
		return err
	}
	*c.seen.At(in.Key())++
	return nil
}

func (c *counter) Flush(*topology.Collector) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[int]int{}
	}
	for key, n := range c.seen.All() {
		c.counts[key.Value(0).Int()] = n
	}
	return nil
}

// wantEach checks that each number below n was counted from once to most times.
func (y *finalCounts) wantEach(t *testing.T, n, most int) {
	t.Helper()
	wrong := map[int]int{}
	for i := range n {
		if y.counts[i] < 1 || y.counts[i] > most {
			wrong[i] = y.counts[i]
		}
	}
	if len(wrong) > 0 || len(y.counts) != n {
		t.Errorf("of %d numbers, %d are counted, and %d wrongly: %.300v", n, len(y.counts), len(wrong), fmt.Sprint(wrong))
	}
}

// onceAt calls fault the first time that each multiple of every comes.
func onceAt(every int, fault func() error) func(n int) error {
	var done sync.Map
	return func(n int) error {
		if n%every != every-1 {
			return nil
		} else if _, again := done.LoadOrStore(n, true); again {
			return nil
		}
		return fault()
	}
}

func panics() error { panic("injected") }

func fails() error { return errors.New("injected") }

// seekable emits 0 to n-1, and is a Replayer. With a count that is available, it waits for that to rise.
type seekable struct {
	next, n   int
	available *atomic.Int64
}

func seekableUpTo(n int) func() topology.Spout {
	return func() topology.Spout { return &seekable{n: n} }
}

func (s *seekable) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(s.next)}, nil
}

func (s *seekable) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		s.next = next.Int()
	}
	return nil
}

func (s *seekable) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == s.n {
		return topology.ErrEnd
	} else if s.available == nil || int64(s.next) < s.available.Load() {
		out.SetTime(time.Unix(int64(s.next), 0))
		out.Emit(topology.Int(s.next))
		s.next++
	}
	return nil
}

func TestStateOutlastsCrashesWithNoSetting(t *testing.T) {
	const n = 5000
	for name, spout := range map[string]struct {
		make func() topology.Spout
		// A spout that only replays cannot tell what a checkpoint has of its failed trees.
		most int
	}{"seeks": {seekableUpTo(n), 1}, "replays": {replayingUpTo(n), 5}} {
		t.Run(name, func(t *testing.T) {
			var y finalCounts
			top := topology.New()
			top.Spout("numbers", spout.make).Emits("n")
			top.Bolt("count", y.counter(onceAt(1000, panics))).From("numbers", topology.Fields("n")).Parallelism(3)
			workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes())
			y.wantEach(t, n, spout.most)
		})
	}
}

// acking counts the acks that it gets, and blocks in Next when it has no more.
type acking struct {
	numbers
	acked *atomic.Int64
}

func (s *acking) Next(ctx context.Context, out *topology.SpoutCollector) error {
	if s.next == s.n {
		<-ctx.Done()
		return nil
	}
	return s.numbers.Next(ctx, out)
}

func (s *acking) Ack(topology.Value, *topology.SpoutCollector) error {
	s.acked.Add(1)
	return nil
}

func TestAnAckWaitsForTheCheckpointThatHasItsEffect(t *testing.T) {
	for _, pending := range []int{0, 1} {
		const n = 200
		var acked atomic.Int64
		top := topology.New().Set("gale.checkpoint.dir", t.TempDir())
		if pending > 0 {
			top.Set("topology.max.spout.pending", pending)
		}
		top.Spout("numbers", func() topology.Spout { return &acking{numbers{n: n}, &acked} }).Emits("n")
		top.Bolt("count", new(finalCounts).counter(nil)).From("numbers", topology.Fields("n"))
		r := start(t, top, 1)
		r.until(t, "all are acked", func() bool {
			heard := acked.Load()
			if durable := r.checkpoints().Keys; heard > durable {
				t.Fatalf("%d are acked, and the last checkpoint has %d", heard, durable)
			}
			return heard == n
		})
		r.stop(t)
	}
}

func TestAStatelessTopologyTakesNoCheckpoints(t *testing.T) {
	dir := t.TempDir()
	top := topology.New().Set("gale.checkpoint.dir", dir).Set("topology.state.checkpoint.interval.ms", 10)
	top.Spout("numbers", seekableUpTo(10_000)).Emits("n")
	top.Bolt("plain", hooks{execute: discard}.bolt).From("numbers", topology.Shuffle()).Parallelism(2)
	r := start(t, top, 2)
	r.until(t, "it finishes", r.Finished)
	r.stop(t)
	if files, _ := os.ReadDir(dir); len(files) > 0 || r.checkpoints().ID != 0 {
		t.Errorf("it has left %v", files)
	}
}

func TestAWindowsResultThatFailsDownstreamComesAgain(t *testing.T) {
	for name, spout := range map[string]func() topology.Spout{
		"seeks": seekableUpTo(1000),
		"forgets": func() topology.Spout {
			return topology.SpoutFunc((&seekable{n: 1000}).Next)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var y finalCounts
			top := topology.New()
			top.Spout("numbers", spout).Emits("n").Watermarks(0)
			top.Bolt("windows", topology.Windowed(topology.EventTime.Tumbling(10*time.Second), topology.Aggregate[struct{}]{
				Emit: func(w topology.Window, _ struct{}, out *topology.Collector) error {
					out.Emit(topology.Int64(w.Start.Unix() / 10))
					return nil
				},
			})).From("numbers", topology.Global()).Emits("n")
			top.Bolt("store", y.counter(onceAt(3, fails))).From("windows", topology.Fields("n"))
			workertest.Run(t, top, workertest.Workers(2))
			y.wantEach(t, 100, 1)
		})
	}
}

// pairing keeps each number until its partner comes, in a field of its own.
func pairing(half int, before func(int) error) func() topology.Bolt {
	return func() topology.Bolt {
		waiting := map[int]topology.Tuple{}
		return topology.BoltFunc(func(in topology.Tuple, out *topology.Collector) error {
			n := in.Value(0).Int()
			_ = before(n)
			first, ok := waiting[n%half]
			if !ok {
				waiting[n%half] = in.Keep()
				return nil
			}
			delete(waiting, n%half)
			out.EmitAnchored([]topology.Tuple{first, in}, topology.Int(n%half))
			out.Ack(first)
			return nil
		})
	}
}

func TestKeptTuplesHoldUpNoCheckpointAndOutlastARollback(t *testing.T) {
	const half = 500
	var y finalCounts
	var available atomic.Int64
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 10)
	top.Spout("numbers", func() topology.Spout { return &seekable{n: 2 * half, available: &available} }).Emits("n")
	top.Bolt("join", pairing(half, onceAt(700, panics))).From("numbers", topology.Global()).Emits("n")
	top.Bolt("count", y.counter(nil)).From("join", topology.Fields("n"))
	r := start(t, top, 2)
	available.Store(half)
	r.until(t, "the first half is kept", func() bool { return r.executed("join") == half })
	past := r.checkpoints().ID + 3
	r.until(t, "checkpoints pass them", func() bool { return r.checkpoints().ID >= past })
	available.Store(2 * half)
	r.until(t, "it finishes", r.Finished)
	r.stop(t)
	if r.checkpoints().Rollbacks != 1 {
		t.Errorf("%+v", r.checkpoints())
	}
	y.wantEach(t, half, 1)
}

func TestStateInAndBehindACycleOutlastsCrashes(t *testing.T) {
	const n = 2000
	var y finalCounts
	crash := onceAt(500, panics)
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 10)
	top.Spout("numbers", seekableUpTo(n)).Emits("n")
	top.BoltFunc("loop", func(in topology.Tuple, out *topology.Collector) error {
		if v := in.Value(0).Int(); v < 20*n {
			out.Stream("again").Emit(topology.Int(v + n))
		} else {
			out.Emit(topology.Int(v % n))
		}
		return nil
	}).From("numbers", topology.Shuffle()).FromStream("loop", "again", topology.Shuffle()).Emits("n").Stream("again", "n").Parallelism(2)
	top.Bolt("count", y.counter(crash)).From("loop", topology.Fields("n"))
	workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes())
	y.wantEach(t, n, 1)
}

func TestATaskThatHangsIsReported(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.Spout("numbers", upTo(1)).Emits("n")
		top.Bolt("stuck", stuck).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(40 * time.Second)
			wantError(t, r.errors(), "has taken no tuple for 30 s")
		}
	})
}

func TestATaskThatHangsDoesNotBlockARollbackForEver(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		hung, release := make(chan struct{}), make(chan struct{})
		top.Spout("numbers", seekableUpTo(1)).Emits("n")
		top.BoltFunc("hangs", func(topology.Tuple, *topology.Collector) error {
			close(hung)
			<-release
			return nil
		}).From("numbers", topology.Shuffle())
		top.Bolt("count", new(finalCounts).counter(onceAt(1, func() error { <-hung; return panics() }))).From("numbers", topology.Fields("n"))
		return func(t *testing.T, r testCluster) {
			advanceClock(2 * time.Minute)
			if err := r.Failure(); err == nil || !strings.Contains(err.Error(), "hangs") {
				t.Errorf("the worker goes on: %v", err)
			}
			hung = make(chan struct{})
			close(release)
		}
	})
}

// restartableJob is a topology in a directory of its own, whose input can grow between its runs.
type restartableJob struct {
	dir       string
	available atomic.Int64
	out       recordingBolt
}

func (s *restartableJob) declare(length int) *topology.Topology {
	top := topology.New().Set("gale.checkpoint.dir", s.dir).Set("topology.state.checkpoint.interval.ms", 3_600_000)
	top.Spout("numbers", func() topology.Spout { return &seekable{n: length, available: &s.available} }).Emits("n").Watermarks(0)
	top.Bolt("count", counted(topology.EventTime.Tumbling(100*time.Second))).From("numbers", topology.Global()).Emits("text")
	top.Bolt("out", s.out.bolt).From("count", topology.Global())
	return top
}

func TestAStopClosesNoWindowAndTheNextRunGoesOn(t *testing.T) {
	for _, workers := range []int{1, 3} {
		s := &restartableJob{dir: t.TempDir()}
		s.available.Store(50)
		r := start(t, s.declare(200), workers)
		r.until(t, "half a window is in", func() bool { return r.executed("count") == 50 })
		r.stop(t)
		s.out.expect(t)

		s.available.Store(200)
		r = start(t, s.declare(200), workers)
		r.until(t, "it finishes", r.Finished)
		r.stop(t)
		s.out.expect(t, " 0-100:100", " 100-200:100")

		r = start(t, s.declare(100).Set("gale.checkpoint.fresh", true), workers)
		r.until(t, "it finishes", r.Finished)
		r.stop(t)
		s.out.expect(t, " 0-100:100")
	}
}

func TestTheStopOfOneWorkerClosesNoWindowInAnother(t *testing.T) {
	for _, checkpoints := range []bool{true, false} {
		s := &restartableJob{dir: t.TempDir()}
		s.available.Store(50)
		r := start(t, s.declare(200).Set("gale.checkpoint.enabled", checkpoints), 3)
		r.until(t, "half a window is in", func() bool { return r.executed("count") == 50 })
		at := slices.IndexFunc(r.Workers, func(h *running.Worker) bool { return h.Stats().Tasks[0].Component == "numbers" })
		if err := r.Workers[at].Stop(10 * time.Second); err != nil {
			t.Error(err)
		}
		r.Workers = slices.Delete(r.Workers, at, at+1)
		if checkpoints {
			r.stop(t)
		} else {
			// Without checkpoints, the window's own worker emits it at its stop. So the test looks before that.
			defer r.stop(t)
			r.until(t, "the stop has passed every bolt", func() bool { return running.Finished(r.Workers[0]) && running.Finished(r.Workers[1]) })
		}
		if got := r.stats("count")[0].WatermarkMillis; got != nil && *got > 50_000 {
			t.Errorf("the watermark is %d", *got)
		}
		s.out.expect(t)
	}
}

func TestASavepointThatIsNotThereStopsTheStart(t *testing.T) {
	s := &restartableJob{dir: t.TempDir()}
	missing := filepath.Join(s.dir, "no", "such")
	_, err := local.Start((*blueprint.Blueprint)(s.declare(1).Set("gale.checkpoint.from", missing)), local.Options{Name: "test", Workers: 1, Logger: discardLogger})
	if err == nil || !strings.Contains(err.Error(), missing) {
		t.Error(err)
	}
}
