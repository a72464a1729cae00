package workerlink

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

type fakeWorker struct {
	directives chan gale.Directive
	errors     chan []gale.TaskError
}

func (w fakeWorker) Direct(d gale.Directive) { w.directives <- d }
func (fakeWorker) Control(Controls)          {}
func (fakeWorker) Profiled() []Profile       { return nil }
func (w fakeWorker) Stats() gale.WorkerStats { return gale.WorkerStats{Dropped: 7} }

func (w fakeWorker) TakeErrors() []gale.TaskError {
	select {
	case errs := <-w.errors:
		return errs
	default:
		return nil
	}
}

type fakeSupervisor struct {
	reports   chan Report
	directive gale.Directive
}

func (s fakeSupervisor) Report(r Report) error { s.reports <- r; return nil }

func (s fakeSupervisor) Directive(string) (gale.Directive, Controls, <-chan struct{}, error) {
	return s.directive, Controls{}, nil, nil
}

// background runs f until the returned function is called or the test ends.
func background(t *testing.T, f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := f(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkerOutlivesItsSupervisor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can reach a socket with a long path")
	}
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	check(t, os.Mkdir(dir, 0o700))
	nimbus, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	heartbeatsDue := make(chan storm.SupervisorWorkerHeartbeat, 1000)
	server := &thrift.Server{Logger: quiet}
	thrift.Handle(server, storm.SendSupervisorWorkerHeartbeat, func(_ context.Context, a storm.HeartbeatArgs) (thrift.Void, error) {
		heartbeatsDue <- a.Heartbeat
		return thrift.Void{}, nil
	})
	background(t, func(ctx context.Context) error { return server.Serve(ctx, nimbus) })

	spec := &Spec{TopologyID: "t-1", WorkerID: "w", Node: "n", Port: 2, Socket: filepath.Join(dir, "socket"), Nimbuses: []string{nimbus.Addr().String()}}
	spec.Directive.Assignment.Slots = []gale.Slot{
		{Node: "n", Port: 1, Executors: []model.Executor{{First: 1, Last: 1}}},
		{Node: "n", Port: 2, Executors: []model.Executor{{First: 2, Last: 3}}},
	}
	reports := make(chan Report, 1000)
	supervise := func(d gale.Directive) func() {
		listener, err := Listen(spec.Socket)
		check(t, err)
		return background(t, func(ctx context.Context) error { return Serve(ctx, listener, fakeSupervisor{reports, d}, quiet) })
	}
	w := fakeWorker{make(chan gale.Directive, 10), make(chan []gale.TaskError, 1)}
	stopSupervisor := supervise(gale.Directive{Active: true})
	stopWorker := background(t, func(ctx context.Context) error { return Run(ctx, spec, w, quiet) })
	if d := <-w.directives; !d.Active {
		t.Errorf("got %+v, want an active directive", d)
	}
	if r := <-reports; r.WorkerID != "w" || r.Stats.Dropped != 7 {
		t.Errorf("got the report %+v", r)
	}

	stopSupervisor()
	var flood []gale.TaskError
	for i := range 2 * maxUnsentErrors {
		flood = append(flood, gale.TaskError{Task: int32(i), Message: strings.Repeat("词", maxErrorSize)})
	}
	w.errors <- flood
	if b := <-heartbeatsDue; b.StormID != "t-1" || fmt.Sprint(b.Executors) != "[{2 3}]" {
		t.Errorf("got the heartbeat %+v", b)
	}

	supervise(gale.Directive{Assignment: gale.Assignment{Epoch: 5}})
	if d := <-w.directives; d.Assignment.Epoch != 5 {
		t.Errorf("got %+v, want epoch 5", d)
	}
	r := <-reports
	for len(r.Errors) == 0 {
		r = <-reports
	}
	if len(r.Errors) != maxUnsentErrors || r.Errors[0].Task != maxUnsentErrors {
		t.Errorf("got %d errors from task %d on, want the newest %d", len(r.Errors), r.Errors[0].Task, maxUnsentErrors)
	}

	w.errors <- []gale.TaskError{{Message: "last words"}}
	stopWorker()
	var rest []gale.TaskError
	for len(reports) > 0 {
		rest = append(rest, (<-reports).Errors...)
	}
	if len(rest) != 1 || rest[0].Message != "last words" {
		t.Errorf("the last reports held %d errors, want one", len(rest))
	}
}

func TestReadSpec(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":1,"port":6700}`:            "<nil>",
		`{"version":1,"maxVersion":7,"new":1}`: "<nil>",
		`{"version":2,"maxVersion":7}`:         "has version 2 to 7",
		`{"version":2,"port":"6700"}`:          "has version 2",
		`{}`:                                   "has version 0",
		`{"version":1`:                         "unexpected end",
	} {
		path := filepath.Join(t.TempDir(), "spec.json")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := ReadSpec(path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("ReadSpec(%s) gave %v, want %s", content, err, want)
		}
	}
}
