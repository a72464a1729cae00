package format

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/topology"
)

type value = topology.Value

var (
	null value
	noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	str  = topology.String
	num  = topology.Int64
	list = topology.List
)

// object builds a map from alternating names and values.
func object(members ...any) value {
	items := make([]value, len(members))
	for i, member := range members {
		if name, ok := member.(string); ok {
			member = str(name)
		}
		items[i] = member.(value)
	}
	return topology.Map(items...)
}

func decimal(text string) value {
	v, err := topology.ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	return v
}

func bigInt(text string) value {
	n, _ := decimal(text).Decimal()
	return topology.BigInt(n)
}

func afterNoon(d time.Duration) value { return topology.Timestamp(noon.Add(d)) }

// testTask has resources, and calls report for each error, which fails the test by default.
type testTask struct {
	*topology.Task
	t      testing.TB
	stop   context.CancelFunc
	report func(error)
}

// newTask returns a task whose resources are files, given as alternating names and contents.
func newTask(t testing.TB, files ...string) *testTask {
	ctx, stop := context.WithCancel(t.Context())
	task := &testTask{t: t, stop: stop, report: func(err error) { t.Error(err); stop() }}
	task.Task = (*topology.Task)(taskinfo.NewTask(&taskinfo.Info{
		Worker: &taskinfo.Worker{ResourceDir: t.TempDir()}, Context: ctx, Report: func(err error) { task.report(err) },
	}))
	for i := 0; i < len(files); i += 2 {
		task.write(files[i], files[i+1])
	}
	return task
}

func (task *testTask) write(name, text string) {
	path := filepath.Join(task.ResourceDir(), name)
	check(task.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(task.t, os.WriteFile(path, []byte(text), 0o644))
}

// decoder returns the only field of f, a list of several, or the whole payload if it has none.
func (task *testTask) decoder(f connector.Format) func([]byte) (value, error) {
	task.t.Helper()
	fields, err := ParseFields(f)
	check(task.t, err)
	if len(fields) == 0 {
		fields = []Field{{Name: "value", Path: "$"}}
	}
	d, err := NewDecoder(task.Task, f, fields)
	check(task.t, err)
	task.t.Cleanup(func() { check(task.t, d.Close()) })
	into := make([]value, len(fields))
	return func(payload []byte) (value, error) {
		own := append([]byte{}, payload...)
		err := d.Decode(own, into)
		clear(own) // No value may refer to it.
		if len(into) == 1 {
			return into[0], err
		}
		return list(into...), err
	}
}

func (task *testTask) encoder(f connector.Format) func(value) ([]byte, error) {
	task.t.Helper()
	e, err := NewEncoder(task.Task, f, "orders-value")
	check(task.t, err)
	task.t.Cleanup(func() { check(task.t, e.Close()) })
	return e.Encode
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got the error %v, want %q", err, pattern)
	}
}

// wantOutcome checks a result against want, which is a value or the pattern of an error.
func wantOutcome(t testing.TB, what any, got value, err error, want any) {
	t.Helper()
	switch want := want.(type) {
	case string:
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%.200v: got %.200v and the error %v, want %q", what, got, err, want)
		}
	case value:
		if err != nil || !got.Equal(want) {
			t.Errorf("%.200v: got the %v %.500v and the error %v, want the %v %.500v", what, got.Kind(), got, err, want.Kind(), want)
		}
	default:
		t.Fatalf("cannot want a %T", want)
	}
}
