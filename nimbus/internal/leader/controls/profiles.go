package controls

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Profiles keeps the requests to profile workers until their supervisors have carried them out.
type Profiles struct {
	Term       *term.Term
	Topologies *topologies.Editor
	Store      *cluster.ControlStore
	Hosts      interface{ Supervisors() []cluster.Supervisor }
}

// sameSubject reports whether two requests have the same worker and action.
func sameSubject(a, b storm.ProfileRequest) bool {
	return a.Action == b.Action && a.NodeInfo.Node == b.NodeInfo.Node && slices.Equal(a.NodeInfo.Port, b.NodeInfo.Port)
}

// Request stores a request for a worker. It replaces any request with the same action.
func (p *Profiles) Request(id string, request storm.ProfileRequest) error {
	return p.Topologies.Modify(topologies.Ref{ID: id}, func(top *topologies.Topology) error {
		if request.Action < storm.StopProfile || request.Action > storm.RestartWorker {
			return fmt.Errorf("%s is no action of the profiler", request.Action)
		}
		if !top.HasProfiledWorker(request) {
			return fmt.Errorf("topology %q has no worker on the host %.300q and the port %.100s", top.Base.Name, request.NodeInfo.Node, fmt.Sprint(request.NodeInfo.Port))
		}
		if err := p.checkProfile(top, request); err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(top.Controls.Profiles), func(open storm.ProfileRequest) bool { return sameSubject(open, request) })
		top.Controls.Profiles = append(others, request)
		return p.Term.StepDownOnError(p.Store.PutProfile(p.Term.Context(), id, request))
	})
}

// checkProfile refuses a request that the worker's supervisor is known not to support.
func (p *Profiles) checkProfile(top *topologies.Topology, request storm.ProfileRequest) error {
	if cluster.IsNative(top.Record.Runtime) || request.Action > storm.DumpProfile {
		return nil
	}
	if slices.ContainsFunc(p.Hosts.Supervisors(), func(s cluster.Supervisor) bool { return s.Host == request.NodeInfo.Node && s.IsJava() }) {
		return nil
	}
	return fmt.Errorf("gale records the CPU of native workers only, and %q runs on %s: use jcmd PID JFR.start, with the id in worker.pid", top.Base.Name, top.Work.Runtime)
}

// Status answers [gale.GetProfiles].
func (p *Profiles) Status(id string) (gale.Profiles, error) {
	top, err := p.Topologies.Find(topologies.Ref{ID: id})
	if err != nil {
		return gale.Profiles{}, err
	}
	pending := slices.DeleteFunc(slices.Clone(top.Controls.Profiles), func(open storm.ProfileRequest) bool { return !top.HasProfiledWorker(open) })
	return gale.Profiles{Pending: pending, Outcomes: top.ProfileOutcomes}, nil
}

// Finish answers [gale.ReportProfile] and [gale.FinishProfile].
func (p *Profiles) Finish(id string, done gale.ProfileOutcome) error {
	isDone := func(open storm.ProfileRequest) bool {
		return sameSubject(open, done.Request) && open.TimeStamp == done.Request.TimeStamp
	}
	err := p.Topologies.Modify(topologies.Ref{ID: id}, func(top *topologies.Topology) error {
		if slices.ContainsFunc(top.Controls.Profiles, isDone) {
			others := slices.DeleteFunc(slices.Clone(top.ProfileOutcomes), func(old gale.ProfileOutcome) bool {
				return sameSubject(old.Request, done.Request) || !top.HasProfiledWorker(old.Request)
			})
			top.ProfileOutcomes = append(others, done)
		}
		return p.dropProfiles(top, isDone)
	})
	if errors.As(err, new(*storm.NotAliveException)) {
		return nil
	}
	return err
}

// DropStray removes the requests for workers that have lost their slots. The caller holds the write lock.
func (p *Profiles) DropStray() {
	for _, top := range p.Topologies.All() {
		stray := func(request storm.ProfileRequest) bool { return !top.HasProfiledWorker(request) }
		next := *top
		if slices.ContainsFunc(top.Controls.Profiles, stray) && p.dropProfiles(&next, stray) == nil {
			p.Topologies.Publish(next)
		}
	}
}

// dropProfiles deletes the chosen requests. The caller holds the write lock, and has not published top yet.
func (p *Profiles) dropProfiles(top *topologies.Topology, chosen func(storm.ProfileRequest) bool) error {
	var kept []storm.ProfileRequest
	for _, open := range top.Controls.Profiles {
		if !chosen(open) {
			kept = append(kept, open)
		} else if err := p.Term.StepDownOnError(p.Store.DeleteProfile(p.Term.Context(), top.ID, open)); err != nil {
			return err
		}
	}
	top.Controls.Profiles = kept
	return nil
}

// Pending answers [storm.GetComponentPendingProfileActions].
func (p *Profiles) Pending(args storm.PendingProfilesArgs) (pending []storm.ProfileRequest, _ error) {
	top, err := p.Topologies.Find(topologies.Ref{ID: args.ID})
	if err != nil {
		return nil, err
	}
	for _, request := range top.Controls.Profiles {
		if request.Action == args.Action && slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool {
			return topologies.TargetsSlot(request, slot) && top.TasksByComponent(slot, true)[args.ComponentID] > 0
		}) {
			pending = append(pending, request)
		}
	}
	return pending, nil
}
