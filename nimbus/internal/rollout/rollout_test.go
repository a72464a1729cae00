package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

const launch = time.Minute

// topologyWith returns a topology with the workers 1, 2 and 3 on the ports of the same numbers. The first two run
// "count", and the last runs "words". Each worker has the code that the update gives it.
func topologyWith(u *cluster.Update) cluster.Topology {
	top := cluster.Topology{Record: cluster.Record{
		CodeVersion: 2, Update: u,
		Tasks: []model.ComponentTasks{{Component: "count", First: 1, Last: 2}, {Component: "words", First: 3, Last: 3}},
	}}
	top.Base.Name = "wc"
	for task := int32(1); task <= 3; task++ {
		slot := gale.Slot{Host: "h", Port: task, Executors: []model.Executor{{First: task, Last: task}}}
		slot.CodeVersion = top.Record.CodeVersionOf(slot)
		top.Assignment.Slots = append(top.Assignment.Slots, slot)
	}
	return top
}

func pace(step, settleSecs int32) gale.Pace { return gale.Pace{Step: step, SettleSecs: &settleSecs} }

func ids(workers ...int32) []int32 { return workers }

func wantUpdate(t *testing.T, got, want cluster.Update) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestBegin(t *testing.T) {
	for name, c := range map[string]struct {
		pace        gale.Pace
		first       gale.Selection
		checkpoints bool
		wantPace    gale.Pace
		wantQueue   []int32
		wantErr     string
	}{
		"one at a time by default":     {wantPace: pace(1, 10)},
		"all at once with checkpoints": {checkpoints: true, wantPace: pace(model.MaxTasks, 10)},
		"a stated pace holds":          {pace: pace(2, 0), checkpoints: true, wantPace: pace(2, 0)},
		"by address":                   {first: gale.Selection{Workers: []string{"h:3", "h:1"}}, wantPace: pace(1, 10), wantQueue: ids(3, 1)},
		"by component":                 {first: gale.Selection{Component: "count"}, wantPace: pace(1, 10), wantQueue: ids(1, 2)},
		"by count":                     {first: gale.Selection{Count: 1}, wantPace: pace(1, 10), wantQueue: ids(1)},
		"more than there are":          {first: gale.Selection{Count: 9}, wantPace: pace(1, 10), wantQueue: ids(1, 2, 3)},
		"a negative step":              {pace: pace(-1, 0), wantErr: "may be negative"},
		"a negative settle time":       {pace: pace(1, -1), wantErr: "may be negative"},
		"an unknown address":           {first: gale.Selection{Workers: []string{"h:4"}}, wantErr: `no worker at "h:4"`},
		"an unknown component":         {first: gale.Selection{Component: "x"}, wantErr: `a component "x"`},
	} {
		t.Run(name, func(t *testing.T) {
			top := topologyWith(nil)
			top.Record.ExactlyOnce = c.checkpoints
			got, err := Begin(top, c.pace, c.first)
			if (err != nil) != (c.wantErr != "") || !strings.Contains(fmt.Sprint(err), c.wantErr) {
				t.Fatalf("got %v, want %q", err, c.wantErr)
			}
			if err == nil {
				wantUpdate(t, got, cluster.Update{Phase: gale.UpdateRolling, Pace: c.wantPace, Queue: c.wantQueue})
			}
		})
	}
}

func TestAdvance(t *testing.T) {
	type state struct {
		phase                    gale.UpdatePhase
		queue, switched, watched []int32
		reason                   string
	}
	rolling := func(switched, watched []int32) state {
		return state{phase: gale.UpdateRolling, switched: switched, watched: watched}
	}
	first := rolling(ids(1), ids(1))
	halted := func(reason string) state {
		return state{phase: gale.UpdateHalted, switched: ids(1), watched: ids(1), reason: "the new worker on h:1 " + reason}
	}
	upFor := func(secs int32) WorkerStatus { return WorkerStatus{Stats: &gale.WorkerStats{UptimeSecs: secs}} }
	crashed := WorkerStatus{Stats: &gale.WorkerStats{UptimeSecs: 99, Tasks: []gale.TaskStats{{Component: "count", Restarts: 1}}}}
	for name, c := range map[string]struct {
		from, want        state
		status            WorkerStatus
		step              int32
		back, unscheduled bool
	}{
		"the first step":            {from: rolling(nil, nil), want: first},
		"a step of two":             {from: rolling(nil, nil), step: 2, want: rolling(ids(1, 2), ids(1, 2))},
		"not yet reassigned":        {from: first, unscheduled: true, status: upFor(99), want: first},
		"not yet started":           {from: first, status: WorkerStatus{Waited: launch + 10*time.Second}, want: first},
		"not yet settled":           {from: first, status: upFor(9), want: first},
		"settled":                   {from: first, status: upFor(10), want: rolling(ids(1, 2), ids(2))},
		"an exit halts":             {from: first, status: WorkerStatus{Exit: "exited"}, want: halted("exited")},
		"a crashed task halts":      {from: first, status: crashed, want: halted(`has a task of "count" that crashed`)},
		"no start halts":            {from: first, status: WorkerStatus{Waited: launch + 11*time.Second}, want: halted("has not come up within 1m0s")},
		"nothing halts a rollback":  {from: first, back: true, status: crashed, want: rolling(ids(1, 2), ids(2))},
		"the last worker completes": {from: rolling(ids(1, 2, 3), ids(3)), status: upFor(10), want: state{phase: gale.UpdateDone}},
		"the queue chooses": {
			from: state{phase: gale.UpdateRolling, queue: ids(3)},
			want: state{phase: gale.UpdateRolling, queue: ids(3), switched: ids(3), watched: ids(3)},
		},
		"the end of the queue pauses": {
			from: state{phase: gale.UpdateRolling, queue: ids(3), switched: ids(3), watched: ids(3)}, status: upFor(10),
			want: state{phase: gale.UpdatePaused, queue: ids(3), switched: ids(3)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			update := func(s state) cluster.Update {
				return cluster.Update{
					From: cluster.Release{CodeVersion: 1}, Pace: pace(max(c.step, 1), 10), Back: c.back,
					Phase: s.phase, Queue: s.queue, Switched: s.switched, Watched: s.watched, Reason: s.reason,
				}
			}
			top := topologyWith(new(update(c.from)))
			if c.unscheduled {
				top.Assignment.Slots[0].CodeVersion = 1
			}
			got, changed := Advance(top, launch, func(int) WorkerStatus { return c.status })
			wantUpdate(t, got, update(c.want))
			if changed == cmp.Equal(update(c.from), update(c.want)) {
				t.Errorf("changed is %v", changed)
			}
		})
	}
}

func TestResume(t *testing.T) {
	for name, c := range map[string]struct{ from, want cluster.Update }{
		"a halted update stops watching its failure": {
			cluster.Update{Phase: gale.UpdateHalted, Switched: ids(1), Watched: ids(1), Reason: "it exited"},
			cluster.Update{Phase: gale.UpdateRolling, Switched: ids(1), Queue: ids(2)},
		},
		"a rolling update goes on watching": {
			cluster.Update{Phase: gale.UpdateRolling, Switched: ids(2), Watched: ids(2)},
			cluster.Update{Phase: gale.UpdateRolling, Switched: ids(2), Watched: ids(2), Queue: ids(1)},
		},
		"a finished update stays so": {cluster.Update{Phase: gale.UpdateDone}, cluster.Update{Phase: gale.UpdateDone}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Resume(topologyWith(&c.from), gale.Selection{Count: 1})
			if err != nil {
				t.Fatal(err)
			}
			wantUpdate(t, got, c.want)
		})
	}
}

func TestReverse(t *testing.T) {
	for name, c := range map[string]struct {
		from              cluster.Update
		switched, watched []int32
	}{
		"the failed worker goes first": {cluster.Update{Phase: gale.UpdateHalted, Switched: ids(1, 2), Watched: ids(2)}, ids(3, 2), ids(2)},
		"after the end, all go back":   {from: cluster.Update{Phase: gale.UpdateDone}},
	} {
		t.Run(name, func(t *testing.T) {
			c.from.Pace = pace(2, 10)
			want := cluster.Update{Phase: gale.UpdateRolling, Back: true, Pace: pace(2, 0), Switched: c.switched, Watched: c.watched}
			wantUpdate(t, Reverse(topologyWith(&c.from)), want)
		})
	}
}

func TestNotice(t *testing.T) {
	halted := &cluster.Update{Phase: gale.UpdateHalted, Switched: ids(1, 2), Watched: ids(2), Reason: "it exited"}
	for _, c := range []struct {
		update *cluster.Update
		want   string
	}{
		{nil, ""},
		{&cluster.Update{Phase: gale.UpdateDone}, ""},
		{halted, fmt.Sprintf("the update is %s, with 1 of 3 workers replaced: it exited", gale.UpdateHalted)},
	} {
		if got := Notice(topologyWith(c.update)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
