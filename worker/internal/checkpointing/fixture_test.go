package checkpointing

import (
	"context"
	"encoding/json"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	testInterval = 10 * time.Second
	testTimeout  = 30 * time.Second
)

// onFakeClock uses one thread, since Go's race detector crashes if two fire a bubble's timers at once.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}

// advanceClock moves the fake clock, and waits until all goroutines are blocked.
func advanceClock(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// testOptions are those of a topology with one spout of so many tasks.
func testOptions(t *testing.T, tasks int32) Options {
	graph, err := flow.NewGraph(
		&model.Topology{Components: []model.Component{{ID: "spout", Role: model.Spout}}},
		[]model.ComponentTasks{{Component: "spout", First: 1, Last: tasks}})
	if err != nil {
		t.Fatal(err)
	}
	return Options{
		TopologyID: "t", Graph: graph, Dir: t.TempDir(), Storage: gale.Storage{Lineage: "t"}, Stateful: true,
		Conf: conf.Merge(conf.Defaults(), conf.Config{
			conf.CheckpointIntervalMillis.Name: testInterval.Milliseconds(),
			conf.CheckpointTimeoutSecs.Name:    int64(testTimeout / time.Second),
		}),
		Open: checkpoint.Opener{}.Open, InterruptTasks: func() {}, Logger: slog.New(slog.DiscardHandler),
	}
}

// fixture is a real coordinator with a log in a temporary directory. Its participants are two fake workers of one
// task each, which report only what a test tells them to.
type fixture struct {
	*testing.T
	coordinator *coordinator
	log         *checkpoint.Log
	a, b        *fakeWorker

	mu sync.Mutex
	// commands has the latest command for each task.
	commands map[int]command
	reports  []string
}

type fakeWorker struct {
	f *fixture
	status
}

// withCoordinator calls test once the coordinator has its assignment, and before any worker has sent a status.
func withCoordinator(t *testing.T, test func(*fixture)) {
	onFakeClock(t, func(t *testing.T) {
		f := &fixture{T: t, commands: map[int]command{}}
		f.a = &fakeWorker{f, status{Task: 1, Process: 100, Epoch: 1, Mode: On}}
		f.b = &fakeWorker{f, status{Task: 2, Process: 200, Epoch: 1, Mode: On}}

		// This participant only connects the coordinator. It has neither task, so all commands go through Send.
		p := &Participant{Options: testOptions(t, 2)}
		p.Tasks, p.Send, p.Report = []int{0}, f.receive, f.recordReport
		p.ctx, p.stop = context.WithCancel(context.Background())
		p.coordinator = newCoordinator(p)
		f.coordinator = p.coordinator
		var err error
		f.log, err = p.openLog()
		f.check(err)
		p.goroutines.Go(p.coordinator.serve)
		defer p.Close()
		f.assign(1)
		test(f)
	})
}

// withStartedAttempt calls test once both workers have restored, and the first barrier is out.
func withStartedAttempt(t *testing.T, test func(*fixture)) {
	withCoordinator(t, func(f *fixture) {
		f.both((*fakeWorker).send)
		f.both((*fakeWorker).restore)
		test(f)
	})
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) receive(task int, data []byte) {
	var msg message
	if err := json.Unmarshal(data, &msg); err != nil || msg.Command == nil {
		f.Errorf("%s is no command: %v", data, err)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.commands[task] = *msg.Command
}

func (f *fixture) recordReport(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reports = append(f.reports, err.Error())
}

func (f *fixture) hasReported(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Contains(strings.Join(f.reports, "\n"), text)
}

func (f *fixture) assign(epoch int64) {
	f.coordinator.assign(gale.Assignment{Epoch: epoch, Slots: []gale.Slot{
		{Executors: []model.Executor{{First: 1, Last: 1}}},
		{Executors: []model.Executor{{First: 2, Last: 2}}},
	}})
	synctest.Wait()
}

func (f *fixture) requestSavepoint(request gale.SavepointRequest) {
	f.coordinator.requestSavepoint(request)
	synctest.Wait()
}

func (f *fixture) both(do func(*fakeWorker)) {
	do(f.a)
	do(f.b)
}

// command returns the latest command to the first worker.
func (f *fixture) command() command { return f.a.command() }

func (f *fixture) stats() gale.CheckpointStats { return *f.coordinator.copyStats() }

// latestInLog returns the number of the log's newest checkpoint, or 0.
func (f *fixture) latestInLog() int64 {
	head, err := f.log.Head(f.Context(), map[int64]error{})
	f.check(err)
	if head.Latest == nil {
		return 0
	}
	return head.Latest.ID
}

// completeCheckpoint has both workers save for the current barrier, and returns its number.
func (f *fixture) completeCheckpoint() int64 {
	f.Helper()
	id := f.command().Barrier
	f.both((*fakeWorker).save)
	if got := f.command(); id == 0 || got.Complete != id {
		f.Fatalf("checkpoint %d is not complete: %+v", id, got)
	}
	return id
}

// timeUntil advances the clock by milliseconds until the command matches, and returns how long that took.
func (f *fixture) timeUntil(what string, matches func(command) bool) time.Duration {
	f.Helper()
	began := time.Now()
	for !matches(f.command()) {
		if time.Since(began) > time.Minute {
			f.Fatalf("%s has not come: %+v", what, f.command())
		}
		advanceClock(time.Millisecond)
	}
	return time.Since(began)
}

func (f *fixture) timeUntilBarrier(id int64) time.Duration {
	f.Helper()
	return f.timeUntil("the barrier", func(cmd command) bool { return cmd.Barrier == id })
}

func (f *fixture) timeUntilAttemptAfter(attempt int64) time.Duration {
	f.Helper()
	return f.timeUntil("the next attempt", func(cmd command) bool { return cmd.Attempt > attempt })
}

func (w *fakeWorker) command() command {
	w.f.mu.Lock()
	defer w.f.mu.Unlock()
	return w.f.commands[w.Task]
}

// send sends the worker's status, and waits until the coordinator has acted on it.
func (w *fakeWorker) send() {
	data, err := json.Marshal(message{Status: &w.status})
	w.f.check(err)
	w.f.coordinator.participant.HandleMessage(data)
	synctest.Wait()
}

func (w *fakeWorker) restore() {
	w.progress = progress{Attempt: w.command().Attempt, Restored: true}
	w.send()
}

func (w *fakeWorker) save() { w.saveSnapshot(checkpoint.TaskSnapshot{Transaction: []byte{1}}) }

func (w *fakeWorker) saveSnapshot(snapshot checkpoint.TaskSnapshot) {
	snapshot.Component, snapshot.Index, snapshot.Tasks = "spout", w.Task-1, 2
	w.Saved, w.Snapshots = w.command().Barrier, []checkpoint.TaskSnapshot{snapshot}
	w.send()
}

func (w *fakeWorker) commit() {
	w.Committed = w.command().Complete
	w.send()
}

func (w *fakeWorker) fail(cause string) {
	w.Failure = cause
	w.send()
}
