package checkpointing

import (
	"log/slog"
	"strings"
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
