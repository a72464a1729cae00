package connectors

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const (
	password      connector.Secret = "text:" + fixture.Password
	wrongPassword connector.Secret = "text:s3cret guess"
	runTimeout                     = 4 * time.Minute
	// awkward is a text that would break out of a query, a command or a line unless it is escaped.
	awkward = "it's \"风暴\" `x`; --\r\n${n} %s \\ *"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// numbers emits "n", from 0 to before end, and "text". Each has the time of so many seconds after noon.
type numbers struct {
	end int
	// text is awkward, unless this is set.
	text func(n int) topology.Value
	// The spout waits at the middle until opened is true, if that is set.
	opened *atomic.Bool
	acked  *atomic.Int64
	next   int
}

func (s numbers) addTo(t *topology.Topology) *topology.Topology {
	t.Spout("numbers", func() topology.Spout { own := s; return &own }).Emits("n", "text")
	return t
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutCollector) error {
	switch {
	case s.next == s.end:
		return topology.ErrEnd
	case s.next == s.end/2 && s.opened != nil && !s.opened.Load():
		return nil
	}
	s.next++
	return s.Fail(topology.Int(s.next-1), out)
}

func (s *numbers) Fail(n topology.Value, out *topology.SpoutCollector) error {
	text := topology.String(awkward)
	if s.text != nil {
		text = s.text(n.Int())
	}
	out.SetTime(noon.Add(time.Duration(n.Int()) * time.Second))
	out.Track(n).Emit(n, text)
	return nil
}

func (s *numbers) Ack(topology.Value, *topology.SpoutCollector) error {
	if s.acked != nil {
		s.acked.Add(1)
	}
	return nil
}

func (s *numbers) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"": topology.Int(s.next)}, nil
}

func (s *numbers) Resume(positions map[string]topology.Value) error {
	if at, ok := positions[""]; ok {
		s.next = at.Int()
	}
	return nil
}

// throughRestart kills the server in the first half of the numbers, emits the second while it is down, and starts it again.
// It returns once the bolt "store" has taken all.
func throughRestart(t *testing.T, server *fixture.Server, source numbers, add func(*topology.Topology) *topology.BoltSpec) *workertest.Result {
	t.Helper()
	source.opened, source.acked = new(atomic.Bool), new(atomic.Int64)
	top := source.addTo(topology.New())
	add(top).From("numbers", topology.Shuffle()).Parallelism(2)
	r := workertest.Run(t, top, workertest.Timeout(runTimeout), workertest.AllowCrashes(), workertest.Until(func() bool {
		if !source.opened.Load() && source.acked.Load() > 0 {
			server.Kill()
			source.opened.Store(true)
			server.Restart()
		}
		return false
	}))
	if all := strings.Join(r.Errors, "\n"); strings.Contains(all, fixture.Password) {
		t.Errorf("the password shows: %s", all)
	}
	return r
}

// storeNumbers passes the numbers to the bolt "store".
func storeNumbers(t *testing.T, source numbers, add func(*topology.Topology) *topology.BoltSpec, options ...workertest.Option) *workertest.Result {
	t.Helper()
	top := source.addTo(topology.New())
	add(top).From("numbers", topology.Shuffle())
	return workertest.Run(t, top, append(options, workertest.Timeout(runTimeout))...)
}

// wantDead checks the numbers that "store" has diverted.
func wantDead(t *testing.T, r *workertest.Result, why string, want ...int) {
	t.Helper()
	var got []int
	for _, dead := range r.EmittedOn("store", connector.DeadStream) {
		got = append(got, dead[0].Get("n").Int())
		wantMatch(t, dead[1].String(), why)
	}
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("these are diverted: %.200s; the errors are %q", fmt.Sprint(got), r.Errors)
	}
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("no %q in %.2000s", pattern, text)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// except gives the multiples of every, from every on, another text.
func except(every int, other topology.Value) func(int) topology.Value {
	return func(n int) topology.Value {
		if n > 0 && n%every == 0 {
			return other
		}
		return topology.String(awkward)
	}
}

// addShaky adds the bolt "shaky", which relays. It fails three tuples, the first after so many, and is slow enough for checkpoints between them.
func addShaky(top *topology.Topology, after int64) *topology.BoltSpec {
	var seen atomic.Int64
	return top.BoltFunc("shaky", func(in topology.Tuple, out *topology.Collector) error {
		if n := seen.Add(1); n == after || n == 3*after || n == 7*after {
			return errors.New("a planted fault")
		}
		out.Emit(in.Values()...)
		return nil
	}).MaxRate(2000)
}

// logWatcher wraps a test, and notes when a line of a worker's log matches a pattern.
type logWatcher struct {
	testing.TB
	pattern *regexp.Regexp
	matched atomic.Bool
}

func (l *logWatcher) Output() io.Writer { return l }

func (l *logWatcher) Write(line []byte) (int, error) {
	if l.pattern.Match(line) {
		l.matched.Store(true)
	}
	return l.TB.Output().Write(line)
}

// wantRefused runs the bolt "store" until it reports why it cannot write. It must have acked nothing, and shown no password.
func wantRefused(t *testing.T, why string, add func(*topology.Topology) *topology.BoltSpec) {
	t.Helper()
	source, log := numbers{end: 10, acked: new(atomic.Int64)}, &logWatcher{TB: t, pattern: regexp.MustCompile(why)}
	top := source.addTo(topology.New())
	add(top).From("numbers", topology.Shuffle())
	all := strings.Join(workertest.Run(log, top, workertest.Timeout(runTimeout), workertest.Until(log.matched.Load)).Errors, "\n")
	wantMatch(t, all, why)
	if source.acked.Load() > 0 || strings.Contains(all, "s3cret") {
		t.Errorf("%d are acked, and the errors are %s", source.acked.Load(), all)
	}
}
