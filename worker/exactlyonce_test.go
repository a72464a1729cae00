package worker_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/workertest"
)

const partitions, keys = 4, 37

// partitionedSpout has partitions of numbers. Number n has the key n%keys, and the time n in seconds.
type partitionedSpout struct {
	// available is how many numbers each partition has, and length how many it will have.
	available *atomic.Int64
	length    int64
	fault     func() error
	task      *topology.Task
	next      map[string]int64
}

func (j *partitionedSpout) Open(task *topology.Task) error { j.task = task; return nil }

func (j *partitionedSpout) Resume(positions map[string]topology.Value) error {
	j.next = map[string]int64{}
	for p := j.task.Index(); p < partitions; p += j.task.Count() {
		j.next[fmt.Sprint(p)] = 0
		if len(positions) > 0 {
			j.next[fmt.Sprint(p)] = positions[fmt.Sprint(p)].Int64()
		}
	}
	return j.fault()
}

func (j *partitionedSpout) Positions() (map[string]topology.Value, error) {
	positions := map[string]topology.Value{}
	for name, n := range j.next {
		positions[name] = topology.Int64(n)
	}
	return positions, j.fault()
}

func (j *partitionedSpout) Next(_ context.Context, out *topology.SpoutCollector) error {
	least := j.length
	for name, n := range j.next {
		least = min(least, n)
		if n < j.available.Load() {
			out.SetTime(time.Unix(n, 0))
			out.Emit(topology.Int64(n % keys))
			j.next[name]++
		}
	}
	out.SetReached(time.Unix(least, 0))
	if least == j.length {
		return topology.ErrEnd
	}
	return nil
}

// transactionalStore is an outside store with transactions.
type transactionalStore struct {
	mu        sync.Mutex
	prepared  map[[2]int64][]string
	committed map[string]int
}

type transactionalSink struct {
	*transactionalStore
	fault func() error
	id    [2]int64
	lines []string
}

func (c *transactionalSink) Open(task *topology.Task) error {
	c.id[1] = int64(task.Index())
	return nil
}
func (c *transactionalSink) Begin(checkpoint int64) error {
	c.id[0], c.lines = checkpoint, nil
	return c.fault()
}

func (c *transactionalSink) Execute(in topology.Tuple, _ *topology.Collector) error {
	c.lines = append(c.lines, in.Value(0).String())
	return nil
}

func (c *transactionalSink) Prepare() (topology.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, used := c.prepared[c.id]; used {
		c.committed["a number was used twice"]++
	}
	c.prepared[c.id] = c.lines
	return topology.List(topology.Int64(c.id[0]), topology.Int64(c.id[1])), c.fault()
}

func (c *transactionalSink) Commit(transaction topology.Value) error {
	if err := c.fault(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	id := [2]int64{transaction.Index(0).Int64(), transaction.Index(1).Int64()}
	for _, line := range c.prepared[id] {
		c.committed[line]++
	}
	c.prepared[id] = nil
	return c.fault()
}

func (c *transactionalSink) Abort(after, through int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.prepared {
		if after < id[0] && id[0] <= through {
			c.prepared[id] = nil
		}
	}
	return nil
}

// windowCountJob counts a partitionedSpout's keys in windows, into a transactionalStore.
type windowCountJob struct {
	*transactionalStore
	available atomic.Int64
	length    int64
	dir       string
	// faults is how many are left to inject, each at the first chance after a random number of them.
	mu             sync.Mutex
	faults, spared int
	random         *rand.Rand
}

func newWindowCountJob(t *testing.T, length int64) *windowCountJob {
	return &windowCountJob{transactionalStore: &transactionalStore{prepared: map[[2]int64][]string{}, committed: map[string]int{}}, length: length, dir: t.TempDir()}
}

func (y *windowCountJob) fault() error {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.spared--
	if y.faults == 0 || y.spared > 0 {
		return nil
	}
	y.faults, y.spared = y.faults-1, 40+y.random.IntN(60)
	return errors.New("injected")
}

func (y *windowCountJob) injectOneFault() {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.faults, y.random = 1, rand.New(rand.NewPCG(0, 0))
}

const windowSeconds = 500

func (y *windowCountJob) declare(top *topology.Topology, parallelism int) *topology.Topology {
	top.ExactlyOnce().Set("gale.checkpoint.dir", y.dir).Set("topology.executor.receive.buffer.size", 500)
	top.Spout("journal", func() topology.Spout {
		return &partitionedSpout{available: &y.available, length: y.length, fault: y.fault}
	}).
		Emits("key").Watermarks(0).Parallelism(parallelism)
	top.BoltFunc("relay", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0))
		if in.Time().Unix()%1000 == 0 {
			return y.fault()
		}
		return nil
	}).From("journal", topology.Shuffle()).Emits("key").Parallelism(2)
	top.Bolt("count", counted(topology.EventTime.Tumbling(windowSeconds*time.Second))).From("relay", topology.Fields("key")).Emits("text").Parallelism(parallelism)
	top.Bolt("clerk", func() topology.Bolt {
		return &transactionalSink{transactionalStore: y.transactionalStore, fault: y.fault}
	}).From("count", topology.Shuffle()).Parallelism(parallelism)
	return top
}

func (y *windowCountJob) verify(t *testing.T) {
	t.Helper()
	want := map[string]int{}
	for start := int64(0); start < y.length; start += windowSeconds {
		counts := map[int64]int{}
		for n := start; n < min(start+windowSeconds, y.length); n++ {
			counts[n%keys] += partitions
		}
		for key, n := range counts {
			want[fmt.Sprintf("%d %d-%d:%d", key, start, start+windowSeconds, n)] = 1
		}
	}
	y.transactionalStore.mu.Lock()
	defer y.transactionalStore.mu.Unlock()
	if !maps.Equal(y.committed, want) {
		maps.DeleteFunc(y.committed, func(line string, n int) bool { return want[line] == n })
		t.Errorf("of %d windows, these are wrong, or some are missing: %.500v", len(want), fmt.Sprint(y.committed))
	}
}

func (r testCluster) checkpoints() gale.CheckpointStats {
	for _, h := range r.Workers {
		if s := h.Stats().Checkpoints; s != nil {
			return *s
		}
	}
	return gale.CheckpointStats{}
}

func (r testCluster) until(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if !running.Poll(ctx, done) {
		t.Fatalf("waited in vain until %s: %+v, %q", what, r.checkpoints(), r.errors())
	}
}

func (r testCluster) stop(t *testing.T) {
	if err := r.Stop(10 * time.Second); err != nil {
		t.Error(err)
	}
}

func TestFaultsInEveryPhaseChangeNothing(t *testing.T) {
	for seed := range uint64(3) {
		y := newWindowCountJob(t, 12_000)
		y.random = rand.New(rand.NewPCG(seed, 0))
		top := y.declare(topology.New(), 3).Set("topology.state.checkpoint.interval.ms", 10).Set("storm.messaging.netty.sync.mode", seed == 1)
		r := start(t, top, 1+int(seed))
		for step := int64(1); step <= 12; step++ {
			y.mu.Lock()
			y.faults++
			y.mu.Unlock()
			y.available.Add(1000)
			r.until(t, "it rolls back", func() bool { return r.checkpoints().Rollbacks >= step })
			healthy := r.checkpoints().ID + 6
			r.until(t, "it recovers", func() bool { return r.checkpoints().ID >= healthy })
		}
		r.until(t, "it finishes", r.Finished)
		r.stop(t)
		y.verify(t)
	}
}

func savepoint(t *testing.T, r testCluster) string {
	for _, h := range r.Workers {
		h.Savepoint(gale.SavepointRequest{Label: "test", Last: true})
	}
	r.until(t, "there is a savepoint", func() bool { return r.checkpoints().Savepoint != nil })
	if result := r.checkpoints().Savepoint; result.Error != "" {
		t.Fatal(result.Error)
	}
	return r.checkpoints().Savepoint.Location
}

// startNamed gives each start a log of its own, as a submit does.
func startNamed(t *testing.T, name string, top *topology.Topology, workers int) testCluster {
	cluster, err := local.Start((*blueprint.Blueprint)(top), local.Options{Name: name, Workers: workers, Logger: discardLogger})
	if err != nil {
		t.Fatal(err)
	}
	return testCluster{cluster}
}

func TestSavepointsCarryStateToOtherParallelisms(t *testing.T) {
	carryState(t, []int{2, 3, 1, 4, 2}, slices.Repeat([]string{"storm"}, 5))
}

func TestSavepointsCarryStateBetweenTheHashesOfStormAndJStorm(t *testing.T) {
	carryState(t, []int{3, 3, 4, 4, 2}, []string{"storm", "jstorm", "jstorm", "jstorm-2.1", "jstorm"})
}

func carryState(t *testing.T, parallelisms []int, hashes []string) {
	y, from := newWindowCountJob(t, 5000), ""
	for i, parallelism := range parallelisms {
		top := y.declare(topology.New(), parallelism).Set("gale.checkpoint.from", from).Set("gale.fields.hash", hashes[i])
		y.available.Store(min(int64(i+1)*1250+77, y.length))
		r := startNamed(t, fmt.Sprint("start", i), top, 2)
		r.until(t, "tuples flow", func() bool { return i == 4 || r.executed("count") > 1000 })
		if i >= 3 {
			r.until(t, "it finishes", r.Finished)
		}
		from = savepoint(t, r)
		r.stop(t)
	}
	y.verify(t)
}

func TestADamagedCheckpointFallsBackLoudly(t *testing.T) {
	for _, files := range []string{"log/%012d", "data/%012d/*"} {
		y, localDir := newWindowCountJob(t, 400), t.TempDir()
		t.Setenv("TMPDIR", localDir)
		inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
			y.declare(top, 2).Set("topology.state.checkpoint.interval.ms", 10_000)
			return func(t *testing.T, r testCluster) {
				for range 4 {
					y.available.Add(50)
					advanceClock(10 * time.Second)
				}
				y.available.Add(50)
				advanceClock(time.Second)
				last := r.checkpoints().ID
				paths, _ := filepath.Glob(filepath.Join(y.dir, "*", fmt.Sprintf(files, last)))
				data, _ := os.ReadFile(paths[0])
				data[len(data)-2]++
				if err := os.WriteFile(paths[0], data, 0o600); err != nil {
					t.Fatal(err)
				}
				removeAll(t, filepath.Join(localDir, "*", "state", "*", filepath.Base(paths[0])))
				y.injectOneFault()
				advanceClock(15 * time.Second)
				wantError(t, r.errors(), fmt.Sprintf("checkpoint %d is damaged, so the topology goes back to checkpoint %d", last, last-1))
				y.available.Store(y.length)
				advanceClock(time.Minute)
				y.verify(t)
				if kept, _ := filepath.Glob(filepath.Join(y.dir, "*", "log", "*")); len(kept) != 3 {
					t.Errorf("the log has %q", kept)
				}
			}
		})
	}
}

func removeAll(t *testing.T, pattern string) int {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
	return len(paths)
}

func TestIdleStateIsNotWrittenAgainUnlessItsFilesAreLost(t *testing.T) {
	y, localDir := newWindowCountJob(t, 400), t.TempDir()
	t.Setenv("TMPDIR", localDir)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		y.declare(top, 2)
		return func(t *testing.T, r testCluster) {
			chunks := filepath.Join(y.dir, "*", "data", "*", "*")
			y.available.Add(50)
			advanceClock(10 * time.Second)
			before, _ := filepath.Glob(chunks)
			advanceClock(10 * time.Second)
			if after, _ := filepath.Glob(chunks); len(before) != 2 || !slices.Equal(before, after) || r.checkpoints().Keys != keys {
				t.Errorf("the files %q have become %q, for %d keys", before, after, r.checkpoints().Keys)
			}

			// Only the local files can bring the state back now.
			removeAll(t, filepath.Dir(chunks))
			advanceClock(10 * time.Second)
			wantError(t, r.errors(), "let nothing else remove old files")

			// And now only the files that were written again.
			if removeAll(t, filepath.Join(localDir, "*", "state", "*", "*")) == 0 {
				t.Error("there is no local file")
			}
			y.injectOneFault()
			advanceClock(10 * time.Second)
			y.available.Store(y.length)
			advanceClock(time.Minute)
			y.verify(t)
		}
	})
}

func TestStateThatNewCodeLacksIsNotDroppedSilently(t *testing.T) {
	y := newWindowCountJob(t, 400)
	y.available.Store(10)
	r := start(t, y.declare(topology.New(), 1), 1)
	r.until(t, "tuples flow", func() bool { return r.executed("count") == 10*partitions })
	from := savepoint(t, r)
	r.stop(t)
	for want, bolt := range map[string]string{`has the state "windows"`: "count", `has state of "count"`: "renamed"} {
		for _, drop := range []bool{false, true} {
			inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
				top.ExactlyOnce().Set("gale.checkpoint.from", from).Set("gale.checkpoint.drop.unknown", drop)
				top.Spout("journal", func() topology.Spout { return &partitionedSpout{available: &y.available, length: 10, fault: y.fault} }).Emits("key")
				top.BoltFunc(bolt, discard).From("journal", topology.Shuffle())
				top.Bolt("clerk", func() topology.Bolt {
					return &transactionalSink{transactionalStore: y.transactionalStore, fault: y.fault}
				}).From("journal", topology.Shuffle())
				return func(t *testing.T, r testCluster) {
					advanceClock(3 * time.Second)
					if !drop {
						wantError(t, r.errors(), want)
					}
					if r.Finished() != drop || r.executed(bolt) != 0 {
						t.Errorf("drop is %v: %q", drop, r.errors())
					}
				}
			})
		}
	}
}

func TestABarrierWaitsForKeptTuples(t *testing.T) {
	y := newWindowCountJob(t, 400)
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		top.ExactlyOnce().Set("gale.checkpoint.timeout.secs", 60)
		top.Spout("journal", func() topology.Spout {
			return &partitionedSpout{available: &y.available, length: y.length, fault: y.fault}
		}).Emits("key")
		settle := make(chan func(fail bool), 100)
		top.BoltFunc("slow", func(in topology.Tuple, out *topology.Collector) error {
			kept, async := in.Keep(), out.Async()
			settle <- func(fail bool) {
				map[bool]func(topology.Tuple){true: async.Fail, false: async.Ack}[fail](kept)
			}
			return nil
		}).From("journal", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			expect := func(advanced bool, rollbacks int64, after func()) {
				t.Helper()
				before := r.checkpoints().ID
				after()
				advanceClock(5 * time.Second)
				if got := r.checkpoints(); got.ID > before != advanced || got.Rollbacks != rollbacks {
					t.Errorf("from checkpoint %d to %+v", before, got)
				}
			}
			all := func(fail bool) func() {
				return func() {
					for range partitions {
						(<-settle)(fail)
					}
				}
			}
			advanceClock(time.Second / 2)
			expect(false, 0, func() { y.available.Store(1) })
			expect(true, 0, all(false))
			y.available.Store(2)
			advanceClock(5 * time.Second)
			all(true)()
			advanceClock(5 * time.Second)
			expect(true, 1, all(false))
			y.available.Store(3)
			advanceClock(2 * time.Minute)
			wantError(t, r.errors(), "has made no progress for 1m0s")
		}
	})
}

func TestTheHarnessShowsWhatWasCommitted(t *testing.T) {
	y := newWindowCountJob(t, 100)
	y.available.Store(y.length)
	var crashes atomic.Int32
	top := topology.New().ExactlyOnce()
	top.Spout("journal", func() topology.Spout {
		return &partitionedSpout{available: &y.available, length: y.length, fault: y.fault}
	}).Emits("key")
	top.BoltFunc("relay", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Value(0))
		if in.Time().Unix() == 90 && crashes.Add(1) < 3 {
			panic("again")
		}
		return nil
	}).From("journal", topology.Shuffle()).Emits("key")
	if rows := workertest.Run(t, top, workertest.AllowCrashes()).Emitted("relay"); len(rows) != 100*partitions {
		t.Errorf("%d rows", len(rows))
	}
}

func TestWhatCannotRunExactlyOnceIsRefused(t *testing.T) {
	cannotReplay, cyclic := topology.New().ExactlyOnce(), newWindowCountJob(t, 1).declare(topology.New(), 1)
	cannotReplay.Spout("numbers", upTo(1)).Emits("n")
	cyclic.BoltFunc("a", relay).From("count", topology.Shuffle()).From("b", topology.Shuffle()).Emits("v")
	cyclic.BoltFunc("b", relay).From("a", topology.Shuffle()).Emits("v")
	for want, top := range map[string]*topology.Topology{`spout "numbers" cannot replay`: cannotReplay, "the cycle a ← b ← a": cyclic} {
		if _, err := local.Start((*blueprint.Blueprint)(top), local.Options{Workers: 1, Logger: discardLogger}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
