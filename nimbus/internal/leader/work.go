package leader

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

const maxWorkWait = time.Minute

// AwaitWork answers [gale.AwaitWork].
func (t *Term) AwaitWork(ctx context.Context, args gale.AwaitWorkArgs) (gale.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(args.WaitMillis)*time.Millisecond, maxWorkWait))
	defer cancel()
	for !t.Ended() {
		changed := t.watchNode(args.Node)
		if work := t.workOf(args.Node); work.Digest != args.Known || ctx.Err() != nil {
			return work, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-t.ctx.Done():
		}
	}
	return gale.Work{}, errTermEnded
}

func (t *Term) watchNode(node string) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.workChanged[node] == nil {
		t.workChanged[node] = make(chan struct{})
	}
	return t.workChanged[node]
}

// wakeNode needs mu.
func (t *Term) wakeNode(node string) {
	if changed := t.workChanged[node]; changed != nil {
		close(changed)
		delete(t.workChanged, node)
	}
}

func (t *Term) workOf(node string) gale.Work {
	var work gale.Work
	digest := fnv.New64a()
	for _, top := range t.all() {
		if !slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool { return slot.Node == node }) {
			continue
		}
		active := top.Base.Status == storm.Active
		work.Topologies = append(work.Topologies, gale.TopologyWork{
			ID:        top.ID,
			Name:      top.Base.Name,
			Tasks:     top.Record.Tasks,
			Directive: gale.Directive{Active: active, Assignment: top.Assignment.Assignment},
			Jar:       top.Record.Jar,
			Code:      top.Record.Code,
			Conf:      top.Record.Conf,
		})
		fmt.Fprintln(digest, top.ID, active, top.Assignment.Epoch, top.Record.Blobs())
	}
	work.Digest = int64(digest.Sum64() | 1)
	return work
}

// Report takes a supervisor's list of live workers.
func (t *Term) Report(args gale.ReportArgs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.monitor.HeardNode(args.Node, now)
	for _, report := range args.Workers {
		t.monitor.Heard(liveness.Worker{Node: args.Node, WorkerID: report.Worker}, report.Stats, now)
	}
}

// Exit takes the news of a worker's end.
func (t *Term) Exit(args gale.ExitArgs) {
	t.Log.Warn("worker exited", "topology", args.Worker.TopologyID, "node", args.Node, "port", args.Worker.Port, "reason", args.Reason)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.monitor.Exited(liveness.Worker{Node: args.Node, WorkerID: args.Worker}, args.Move)
	t.noteExit(args)
	t.kick()
}

// Heartbeat takes a worker's own sign of life. Storm's call names no slot, so the executors tell.
func (t *Term) Heartbeat(beat storm.SupervisorWorkerHeartbeat) error {
	top, err := t.find(Ref{ID: beat.StormID})
	if err != nil {
		return err
	}
	beating := make(map[gale.Executor]bool, len(beat.Executors))
	for _, e := range beat.Executors {
		beating[gale.Executor{First: e.TaskStart, Last: e.TaskEnd}] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, slot := range top.Assignment.Slots {
		if !slices.ContainsFunc(slot.Executors, func(e gale.Executor) bool { return !beating[e] }) {
			t.monitor.Heard(liveness.WorkerOf(top.ID, slot), nil, time.Now())
		}
	}
	return nil
}
