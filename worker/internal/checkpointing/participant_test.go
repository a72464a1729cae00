package checkpointing

import (
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// runTwoWorkers starts two workers of one task each, and returns what they report within two minutes.
func runTwoWorkers(t *testing.T, dirs [2]string, connected bool) string {
	graph, err := flow.NewGraph(&model.Topology{Components: []model.Component{{ID: "a", Role: model.Spout}}}, []model.ComponentTasks{{Component: "a", First: 1, Last: 2}})
	if err != nil {
		t.Fatal(err)
	}
	inboxes, reports := [2]chan []byte{make(chan []byte, 1000), make(chan []byte, 1000)}, make(chan string, 1000)
	for i, dir := range dirs {
		m, err := NewParticipant(Options{
			TopologyID: "t", Conf: conf.Defaults(), Graph: graph, Dir: dir, Tasks: []int{i + 1},
			Stateful: true, Open: checkpoint.Opener{}.Open, InterruptTasks: func() {}, Logger: slog.New(slog.DiscardHandler),
			Send: func(task int, data []byte) { inboxes[task-1] <- data }, Report: func(err error) { reports <- err.Error() },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		m.Assign(gale.Assignment{Slots: []gale.Slot{{Executors: []model.Executor{{First: 1, Last: 1}}}, {Executors: []model.Executor{{First: 2, Last: 2}}}}})
		go func() {
			for connected {
				select {
				case data := <-inboxes[i]:
					m.HandleMessage(data)
				case <-m.ctx.Done():
					return
				}
			}
		}()
	}
	time.Sleep(2 * time.Minute)
	var all []string
	for len(reports) > 0 {
		all = append(all, <-reports)
	}
	return strings.Join(all, "\n")
}

func TestADirectoryThatIsNotSharedIsNamed(t *testing.T) {
	const want = "this host does not see what another has written"
	synctest.Test(t, func(t *testing.T) {
		shared := t.TempDir()
		if got := runTwoWorkers(t, [2]string{shared, shared}, true); strings.Contains(got, want) {
			t.Error(got)
		}
		if got := runTwoWorkers(t, [2]string{t.TempDir(), t.TempDir()}, true); !strings.Contains(got, want) || strings.Contains(got, "damaged") {
			t.Error(got)
		}
	})
}

func TestASilentWorkerIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if got := runTwoWorkers(t, [2]string{t.TempDir(), t.TempDir()}, false); !strings.Contains(got, "not all workers have been heard from") {
			t.Error(got)
		}
	})
}

func TestALateStatusOfAReplacedWorkerIsIgnored(t *testing.T) {
	r := &registry{statuses: map[int]status{}}
	r.handleStatus(status{Task: 2, Process: 20, Epoch: 2})
	r.handleStatus(status{Task: 2, Process: 10, Epoch: 1})
	if got := r.statuses[2]; got.Process != 20 {
		t.Errorf("%+v", got)
	}
}

// remoteParticipant returns a participant with the tasks 2 and 3, which has joined an attempt of a coordinator in
// another worker. latest returns the last status that it has sent.
func remoteParticipant(t *testing.T) (p *Participant, joined command, latest func() status) {
	var last atomic.Pointer[status]
	opts := testOptions(t, 3)
	opts.Tasks = []int{2, 3}
	opts.Report = func(err error) { t.Error(err) }
	opts.Send = func(_ int, data []byte) {
		var msg message
		if err := json.Unmarshal(data, &msg); err != nil {
			t.Error(err)
		}
		last.Store(msg.Status)
	}
	p, err := NewParticipant(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	p.Assign(gale.Assignment{Epoch: 1})
	log, err := p.openLog()
	if err != nil {
		t.Fatal(err)
	}
	joined = command{Process: last.Load().Process, Mode: On}
	joined.Attempt, err = log.Claim(t.Context(), checkpoint.Head{}, checkpoint.Writer{})
	if err != nil {
		t.Fatal(err)
	}
	p.handleCommand(joined)
	synctest.Wait()
	return p, joined, func() status { return *last.Load() }
}

func TestAParticipantReportsOnlyWhatAllOfItsTasksHaveDone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		p, _, latest := remoteParticipant(t)
		attempt := p.Attempt()
		for _, step := range []struct {
			name     string
			report   func()
			reported func(status) bool
		}{
			{"restored", func() { attempt.ReportRestored(Traits{}) }, func(s status) bool { return s.Restored }},
			{"saved", func() { attempt.ReportSnapshot(3, checkpoint.TaskSnapshot{}) }, func(s status) bool { return s.Saved == 3 }},
			{"committed", func() { attempt.ReportCommitted(3) }, func(s status) bool { return s.Committed == 3 }},
			{"ended", attempt.ReportInputEnded, func(s status) bool { return s.InputEnded }},
		} {
			for tasks := 1; tasks <= 2; tasks++ {
				step.report()
				if step.reported(latest()) != (tasks == 2) {
					t.Errorf("%d of 2 tasks have %s, and the status is %+v", tasks, step.name, latest())
				}
			}
		}
	})
}

func TestAParticipantIgnoresStaleCommandsAndReports(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		p, joined, latest := remoteParticipant(t)
		attempt := p.Attempt()
		for name, stale := range map[string]command{
			"an earlier attempt": {Process: joined.Process, Mode: On, Attempt: joined.Attempt - 1, Canceled: true},
			"another process":    {Process: joined.Process + 1, Mode: On, Attempt: joined.Attempt, Canceled: true},
		} {
			p.handleCommand(stale)
			if attempt.Context.Err() != nil {
				t.Fatalf("a command for %s has ended the attempt", name)
			}
		}
		joined.Canceled = true
		p.handleCommand(joined)
		attempt.ReportRestored(Traits{})
		attempt.ReportRestored(Traits{})
		if p.Attempt() != nil || latest().Restored {
			t.Errorf("the attempt was canceled, and the status is %+v", latest())
		}
	})
}
