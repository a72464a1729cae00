package leader

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/liveness"
)

const maxWorkWait = time.Minute

// AwaitWork answers [gale.AwaitWork].
func (t *Term) AwaitWork(ctx context.Context, args gale.AwaitWorkArgs) (gale.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(args.WaitMillis)*time.Millisecond, maxWorkWait))
	defer cancel()
	t.noteMachine(args)
	for !t.Ended() {
		changed := t.watchNode(args.Node)
		if work := t.workOf(args.Node); work.Digest != args.Known {
			return work, nil
		}
		if ctx.Err() != nil {
			return gale.Work{Digest: args.Known}, nil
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
	var digest uint64
	for _, top := range t.on(node) {
		own := top.work
		own.Profiles = slices.DeleteFunc(slices.Clone(own.Profiles), func(request storm.ProfileRequest) bool {
			return !slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool { return slot.Node == node && concerns(request, slot) })
		})
		work.Topologies = append(work.Topologies, own)
		digest ^= top.digest
	}
	work.Digest = int64(digest | 1)
	return work
}

// Assignments answers [storm.GetSupervisorAssignments].
func (t *Term) Assignments(node string) storm.SupervisorAssignments {
	assignments := map[string]storm.Assignment{}
	for _, top := range t.on(node) {
		assignments[top.ID] = top.Assignment.Storm(top.Base.Owner, t.LocalDir)
	}
	return storm.SupervisorAssignments{StormAssignment: assignments}
}

// Exit takes the news of a worker's end.
func (t *Term) Exit(args gale.ExitArgs) {
	t.Log.Warn("worker exited", "topology", args.Worker.TopologyID, "node", args.Node, "port", args.Worker.Port, "reason", args.Reason)
	if address, expected := t.takeExit(args); expected {
		t.withHealth(args.Worker.TopologyID, func(h *health) { h.tracker.WorkerExited(address, conf.MaskedText(args.Reason), time.Now()) })
	}
}

func (t *Term) takeExit(args gale.ExitArgs) (address string, expected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	worker := liveness.Worker{Node: args.Node, WorkerID: args.Worker}
	t.monitor.Exited(worker, args.Move)
	t.noteExit(args)
	t.kick()
	if t.figures[worker] == nil {
		return "", false
	}
	t.figures[worker] = &figures{exit: args.Reason, exitedAt: time.Now()}
	slots := t.topologies[args.Worker.TopologyID].Assignment.Slots
	at := slices.IndexFunc(slots, func(slot gale.Slot) bool { return liveness.WorkerOf(args.Worker.TopologyID, slot) == worker })
	return addressOf(slots[at]), true
}
