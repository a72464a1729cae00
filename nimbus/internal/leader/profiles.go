package leader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// concerns reports whether a request is for the worker in a slot.
func concerns(request storm.ProfileRequest, slot gale.Slot) bool {
	return request.NodeInfo.Node == slot.Host && slices.Equal(request.NodeInfo.Port, []int64{int64(slot.Port)})
}

// isPlaced reports whether a request is for one of the topology's workers.
func (t *topology) isPlaced(request storm.ProfileRequest) bool {
	return slices.ContainsFunc(t.Assignment.Slots, func(slot gale.Slot) bool { return concerns(request, slot) })
}

func sameSubject(a, b storm.ProfileRequest) bool {
	return a.Action == b.Action && a.NodeInfo.Node == b.NodeInfo.Node && slices.Equal(a.NodeInfo.Port, b.NodeInfo.Port)
}

// RequestProfile stores a request for a worker, in the place of any with the same action.
func (t *Term) RequestProfile(id string, request storm.ProfileRequest) error {
	return t.adjust(Ref{ID: id}, func(top *topology) error {
		if request.Action < storm.StopProfile || request.Action > storm.RestartWorker {
			return fmt.Errorf("%s is no action of the profiler", request.Action)
		}
		if !top.isPlaced(request) {
			return fmt.Errorf("topology %q has no worker on the host %.300q and the port %.100s", top.Base.Name, request.NodeInfo.Node, fmt.Sprint(request.NodeInfo.Port))
		}
		if err := t.checkProfile(top, request); err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(top.controls.Profiles), func(open storm.ProfileRequest) bool { return sameSubject(open, request) })
		top.controls.Profiles = append(others, request)
		return t.wrote(t.State.Controls.PutProfile(t.ctx, id, request))
	})
}

// checkProfile refuses what the worker's supervisor is known not to carry out.
func (t *Term) checkProfile(top *topology, request storm.ProfileRequest) error {
	if top.work.Runtime == "" || request.Action > storm.DumpProfile {
		return nil
	}
	if slices.ContainsFunc(t.liveSupervisors(), func(s cluster.Supervisor) bool { return s.Host == request.NodeInfo.Node && s.IsJava() }) {
		return nil
	}
	return fmt.Errorf("gale records the CPU of native workers only, and %q runs on %s: use jcmd PID JFR.start, with the id in worker.pid", top.Base.Name, top.work.Runtime)
}

// Profiles answers [gale.GetProfiles].
func (t *Term) Profiles(id string) (gale.Profiles, error) {
	top, err := t.find(Ref{ID: id})
	if err != nil {
		return gale.Profiles{}, err
	}
	pending := slices.DeleteFunc(slices.Clone(top.controls.Profiles), func(open storm.ProfileRequest) bool { return !top.isPlaced(open) })
	return gale.Profiles{Pending: pending, Outcomes: top.profiled}, nil
}

// FinishProfile answers [gale.ReportProfile] and [gale.FinishProfile].
func (t *Term) FinishProfile(id string, done gale.ProfileOutcome) error {
	isDone := func(open storm.ProfileRequest) bool {
		return sameSubject(open, done.Request) && open.TimeStamp == done.Request.TimeStamp
	}
	err := t.adjust(Ref{ID: id}, func(top *topology) error {
		if slices.ContainsFunc(top.controls.Profiles, isDone) {
			others := slices.DeleteFunc(slices.Clone(top.profiled), func(old gale.ProfileOutcome) bool {
				return sameSubject(old.Request, done.Request) || !top.isPlaced(old.Request)
			})
			top.profiled = append(others, done)
		}
		return t.dropProfiles(top, isDone)
	})
	if errors.As(err, new(*storm.NotAliveException)) {
		return nil
	}
	return err
}

// dropProfiles needs writing, and a topology that is not published yet.
func (t *Term) dropProfiles(top *topology, chosen func(storm.ProfileRequest) bool) error {
	var kept []storm.ProfileRequest
	for _, open := range top.controls.Profiles {
		if !chosen(open) {
			kept = append(kept, open)
		} else if err := t.wrote(t.State.Controls.DeleteProfile(t.ctx, top.ID, open)); err != nil {
			return err
		}
	}
	top.controls.Profiles = kept
	return nil
}

// PendingProfiles answers [storm.GetComponentPendingProfileActions].
func (t *Term) PendingProfiles(args storm.PendingProfilesArgs) (pending []storm.ProfileRequest, _ error) {
	top, err := t.find(Ref{ID: args.ID})
	if err != nil {
		return nil, err
	}
	for _, request := range top.controls.Profiles {
		if request.Action == args.Action && slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool {
			return concerns(request, slot) && top.tasksByComponent(slot, true)[args.ComponentID] > 0
		}) {
			pending = append(pending, request)
		}
	}
	return pending, nil
}
