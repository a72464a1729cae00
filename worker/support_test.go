package worker_test

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/local"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// numbers emits 0 to n-1, tracked, and again if they fail and replay is set.
type numbers struct {
	n, next int
	replay  bool
}

func upTo(n int) func() topology.Spout { return func() topology.Spout { return &numbers{n: n} } }

func replayingUpTo(n int) func() topology.Spout {
	return func() topology.Spout { return &numbers{n: n, replay: true} }
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutCollector) error {
	if s.next == s.n {
		return topology.ErrEnd
	}
	out.Track(topology.Int(s.next)).Emit(topology.Int(s.next))
	s.next++
	return nil
}

func (s *numbers) Fail(id topology.Value, out *topology.SpoutCollector) error {
	if s.replay {
		out.Track(id).Emit(id)
	}
	return nil
}

func relay(in topology.Tuple, out *topology.Collector) error {
	out.Emit(in.Value(0))
	return nil
}

func discard(topology.Tuple, *topology.Collector) error { return nil }

func spoutOf(f topology.SpoutFunc) func() topology.Spout { return func() topology.Spout { return f } }

// hooks is a bolt made of functions.
type hooks struct {
	open        func(*topology.Task) error
	execute     topology.BoltFunc
	tick, flush func(*topology.Collector) error
	close       func()
}

func (h hooks) bolt() topology.Bolt { return h }

func call[T any](f func(T) error, arg T) error {
	if f == nil {
		return nil
	}
	return f(arg)
}

func (h hooks) Open(t *topology.Task) error                              { return call(h.open, t) }
func (h hooks) Execute(in topology.Tuple, out *topology.Collector) error { return h.execute(in, out) }
func (h hooks) Tick(out *topology.Collector) error                       { return call(h.tick, out) }
func (h hooks) Flush(out *topology.Collector) error                      { return call(h.flush, out) }

func (h hooks) Close() error {
	if h.close != nil {
		h.close()
	}
	return nil
}

var discardLogger = slog.New(slog.DiscardHandler)

// testCluster is a topology that a test looks at while it runs.
type testCluster struct{ *local.Cluster }

func start(tb testing.TB, t *topology.Topology, workers int) testCluster {
	tb.Helper()
	cluster, err := local.Start((*blueprint.Blueprint)(t), local.Options{Name: "test", Workers: workers, Logger: discardLogger})
	if err != nil {
		tb.Fatal(err)
	}
	return testCluster{cluster}
}

// inBubble runs a topology on a fake clock.
func inBubble(t *testing.T, build func(*topology.Topology) func(*testing.T, testCluster)) {
	onFakeClock(t, func(t *testing.T) {
		top := topology.New()
		check := build(top)
		r := start(t, top, 1)
		defer func() {
			if err := r.Stop(time.Second); err != nil {
				t.Error(err)
			}
		}()
		synctest.Wait()
		check(t, r)
	})
}

// onFakeClock uses one thread, since Go's race detector crashes if two fire a bubble's timers at once.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}

// advanceClock advances the fake clock, and lets everything come to rest.
func advanceClock(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r testCluster) stats(component string) (tasks []gale.TaskStats) {
	for _, h := range r.Workers {
		for _, t := range h.Stats().Tasks {
			if t.Component == component {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

func (r testCluster) output(component string) gale.OutputStats {
	return r.stats(component)[0].Outputs[0]
}

func (r testCluster) executed(component string) (n int64) {
	for _, t := range r.stats(component) {
		for _, in := range t.Inputs {
			n += in.Executed
		}
	}
	return n
}

func wantError(t *testing.T, errors []string, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(errors, "\n"), part) {
		t.Errorf("no error says %q: %q", part, errors)
	}
}

// errors returns those since the last call.
func (r testCluster) errors() (messages []string) {
	for _, h := range r.Workers {
		for _, e := range h.TakeErrors() {
			messages = append(messages, e.Message)
		}
	}
	return messages
}
