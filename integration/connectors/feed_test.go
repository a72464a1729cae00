package connectors

import (
	"io"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// feed is a list of tuples for the bolt "store". Each has its index as "n", followed by the fields.
type feed struct {
	fields []string
	tuples [][]topology.Value
}

func feedOf(fields ...string) *feed { return &feed{fields: fields} }

// add takes values, strings, integers, and nil for null.
func (f *feed) add(items ...any) *feed {
	tuple := []topology.Value{topology.Int(len(f.tuples))}
	for _, item := range items {
		v, _ := item.(topology.Value)
		switch item := item.(type) {
		case string:
			v = topology.String(item)
		case int:
			v = topology.Int(item)
		}
		tuple = append(tuple, v)
	}
	f.tuples = append(f.tuples, tuple)
	return f
}

func (f *feed) into(t testing.TB, add func(*topology.Topology) *topology.BoltSpec, options ...workertest.Option) *workertest.Result {
	t.Helper()
	top := numbers{end: len(f.tuples)}.addTo(topology.New())
	top.BoltFunc("feed", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(f.tuples[in.Field("n").Int()]...)
		return nil
	}).From("numbers", topology.Shuffle()).Emits(append([]string{"n"}, f.fields...)...)
	add(top).From("feed", topology.Shuffle())
	return workertest.Run(t, top, append(options, workertest.Timeout(runTimeout))...)
}

// throughOutage calls fix once "store" has reported the outage more often than a sink retries a suspect row. No row may be diverted.
func (f *feed) throughOutage(t *testing.T, why string, fix func(), add func(*topology.Topology) *topology.BoltSpec) {
	t.Helper()
	const attempts = 4
	log, fixOnce := &logCounter{TB: t, pattern: regexp.MustCompile("wait for the store.*" + why)}, sync.OnceFunc(fix)
	r := f.into(log, add, workertest.Until(func() bool {
		if log.lines.Load() >= attempts {
			fixOnce()
		}
		return false
	}))
	if dead := r.EmittedOn("store", connector.DeadStream); len(dead) > 0 || log.lines.Load() < attempts {
		t.Errorf("%q was not waited out: %d are diverted, and the errors are %.1000q", why, len(dead), r.Errors)
	}
}

// logCounter wraps a test, and counts the lines of a worker's log that match a pattern.
type logCounter struct {
	testing.TB
	pattern *regexp.Regexp
	lines   atomic.Int32
}

func (l *logCounter) Output() io.Writer { return l }

func (l *logCounter) Write(line []byte) (int, error) {
	if l.pattern.Match(line) {
		l.lines.Add(1)
	}
	return l.TB.Output().Write(line)
}

func decimalOf(t *testing.T, text string) topology.Value {
	t.Helper()
	v, err := topology.ParseDecimal(text)
	fixture.Check(t, err)
	return v
}
