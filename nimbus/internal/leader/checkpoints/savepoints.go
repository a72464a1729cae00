package checkpoints

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/status"
)

// savepointLease is how long a request outlasts its client's last call.
const savepointLease = 10 * time.Second

// Savepoints passes clients' requests for savepoints to the workers, one at a time for each topology. A client calls
// Request and Finish in turn until it has a result.
type Savepoints struct {
	Term       *term.Term
	Topologies *topologies.Editor
	Loader     *topologies.Loader
	Storage    *Storage
	// Transition changes a topology's status to what next returns. It calls next with the write lock held.
	Transition func(name string, next func(topologies.Topology) (storm.StormBase, error)) error
}

func renewLease(pending *topologies.PendingSavepoint) {
	pending.ExpiresAt.Store(time.Now().Add(savepointLease).UnixNano())
}

// isServing reports whether the topology's pending savepoint is the one that this client asks for.
func isServing(top *topologies.Topology, args gale.SavepointArgs) bool {
	return top.Savepoint != nil && top.Savepoint.Client == args.Request.Label
}

// Request answers [gale.RequestSavepoint]. It does nothing while another client's request is pending.
func (s *Savepoints) Request(args gale.SavepointArgs) error {
	top, err := s.Topologies.Find(topologies.Ref{Name: args.Name})
	if err != nil {
		return err
	}
	if _, stateless := s.Storage.latestStats(top); stateless {
		return fmt.Errorf("topology %q takes no checkpoints, since it has no keyed state, timers or windows", args.Name)
	}
	if cfg, err := s.Loader.Conf(top.Record); err == nil && !top.Record.ExactlyOnce && admission.UsesFirstRelease(top.Record, cfg) {
		return fmt.Errorf("topology %q takes no checkpoints, since its program's version of gale has them only under exactly once", args.Name)
	}
	if isServing(top, args) {
		renewLease(top.Savepoint)
	}
	if top.Savepoint != nil {
		return nil
	}
	return s.Topologies.Modify(topologies.Ref{ID: top.ID}, func(top *topologies.Topology) error {
		if top.Savepoint == nil {
			top.Savepoint = &topologies.PendingSavepoint{Client: args.Request.Label, Request: gale.SavepointRequest{Label: rand.Text(), Last: args.Request.Last}}
			renewLease(top.Savepoint)
		}
		return nil
	})
}

// Finish answers [gale.FinishSavepoint].
func (s *Savepoints) Finish(args gale.SavepointArgs) (result gale.SavepointResult, _ error) {
	top, err := s.Topologies.Find(topologies.Ref{Name: args.Name})
	if err != nil || !isServing(top, args) {
		return result, err
	}
	pending := top.Savepoint
	stats, _ := s.Storage.latestStats(top)
	if stats.Savepoint == nil || stats.Savepoint.Label != pending.Request.Label {
		return result, nil
	}
	result = gale.SavepointResult{Label: pending.Client, Location: stats.Savepoint.Location, Error: stats.Savepoint.Error}
	s.Term.Log.Info("savepoint", "topology", top.ID, "location", result.Location, "error", result.Error)
	if !pending.Request.Last || result.Error != "" {
		return result, s.end(top.ID, pending)
	}
	// The kill must come while the request is pending, since the topology commits again once the request ends.
	return result, s.Transition(args.Name, func(top topologies.Topology) (storm.StormBase, error) {
		if top.Savepoint != pending {
			return top.Base, fmt.Errorf("the savepoint is %s, but the topology has run on since, and is not killed; try again", result.Location)
		}
		return status.Kill(top.Base, storm.KillOptions{WaitSecs: new(int32(0))}, 0), nil
	})
}

// Cancel answers [gale.CancelSavepoint].
func (s *Savepoints) Cancel(args gale.SavepointArgs) error {
	top, err := s.Topologies.Find(topologies.Ref{Name: args.Name})
	if err != nil || !isServing(top, args) {
		return err
	}
	return s.end(top.ID, top.Savepoint)
}

func (s *Savepoints) expire(top *topologies.Topology) {
	if pending := top.Savepoint; pending != nil && time.Now().UnixNano() > pending.ExpiresAt.Load() {
		s.Term.Log.Warn("the client of a savepoint has gone, so its request ends", "topology", top.ID)
		s.Term.Warn("cannot end a savepoint", s.end(top.ID, pending), "topology", top.ID)
	}
}

func (s *Savepoints) end(id string, pending *topologies.PendingSavepoint) error {
	return s.Topologies.Modify(topologies.Ref{ID: id}, func(top *topologies.Topology) error {
		if top.Savepoint == pending {
			top.Savepoint = nil
		}
		return nil
	})
}
