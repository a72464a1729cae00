package leader

import (
	"context"
	"slices"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/health"
	"github.com/gale/gale/nimbus/internal/leader/hosts"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
)

// The Dispatcher tells supervisors what to run, and takes their news of workers that have ended.
type Dispatcher struct {
	Term       *term.Term
	Topologies *topologies.Registry
	Workers    *workers.Tracker
	Hosts      *hosts.Tracker
	Health     *health.Monitor
	LocalDir   string
}

// AwaitWork answers [gale.AwaitWork], the supervisors' long poll. It returns as soon as a node's work differs from
// the digest that the supervisor knows.
func (d *Dispatcher) AwaitWork(ctx context.Context, args gale.AwaitWorkArgs) (gale.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(args.WaitMillis)*time.Millisecond, hosts.MaxPollWait))
	defer cancel()
	d.Hosts.RecordMachine(args)
	for !d.Term.Ended() {
		changed := d.Topologies.WatchNode(args.Node)
		if work := d.workOf(args.Node); work.Digest != args.Known {
			return work, nil
		}
		if ctx.Err() != nil {
			return gale.Work{Digest: args.Known}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-d.Term.Context().Done():
		}
	}
	return gale.Work{}, term.ErrEnded
}

func (d *Dispatcher) workOf(node string) gale.Work {
	var work gale.Work
	var digest uint64
	for _, top := range d.Topologies.OnNode(node) {
		own := top.Work
		own.Profiles = slices.DeleteFunc(slices.Clone(own.Profiles), func(request storm.ProfileRequest) bool {
			return !slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool { return slot.Node == node && topologies.TargetsSlot(request, slot) })
		})
		work.Topologies = append(work.Topologies, own)
		digest ^= top.Digest
	}
	work.Digest = int64(digest | 1)
	return work
}

// Assignments answers [storm.GetSupervisorAssignments], which Storm's supervisors poll.
func (d *Dispatcher) Assignments(node string) storm.SupervisorAssignments {
	assignments := map[string]storm.Assignment{}
	for _, top := range d.Topologies.OnNode(node) {
		assignments[top.ID] = top.Assignment.Storm(top.Base.Owner, d.LocalDir)
	}
	return storm.SupervisorAssignments{StormAssignment: assignments}
}

// Exit takes the news that a worker has ended unasked, and requests a round of scheduling.
func (d *Dispatcher) Exit(args gale.ExitArgs) {
	d.Term.Log.Warn("worker exited", "topology", args.Worker.TopologyID, "node", args.Node, "port", args.Worker.Port, "reason", args.Reason)
	d.Hosts.RecordExit(args)
	address, expected := d.Workers.RecordExit(args)
	d.Term.RequestReconcile()
	if expected {
		d.Health.RecordExit(args.Worker.TopologyID, address, args.Reason)
	}
}
