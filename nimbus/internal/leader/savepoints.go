package leader

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/status"
)

// savepointLease is how long a request outlasts its client's last call.
const savepointLease = 10 * time.Second

// savepointTurn is the one request that a topology's workers are serving. It is not stored: its client asks until it has the answer.
type savepointTurn struct {
	client string
	// request has a label that is new with each turn. Commits go on between two turns of one client, so the first one's result is void.
	request gale.SavepointRequest
	// expiresAt is in Unix nanoseconds.
	expiresAt atomic.Int64
}

func (s *savepointTurn) renew() { s.expiresAt.Store(time.Now().Add(savepointLease).UnixNano()) }

func (s *savepointTurn) isOf(args gale.SavepointArgs) bool {
	return s != nil && s.client == args.Request.Label
}

// RequestSavepoint answers [gale.RequestSavepoint]. While it is another's turn, it does nothing.
func (t *Term) RequestSavepoint(args gale.SavepointArgs) error {
	top, err := t.find(Ref{Name: args.Name})
	if err != nil {
		return err
	}
	if _, stateless := t.checkpointsOf(top); stateless {
		return fmt.Errorf("topology %q takes no checkpoints, since it has no keyed state, timers or windows", args.Name)
	}
	if cfg, err := t.storedConf(top.Record); err == nil && !top.Record.ExactlyOnce && admission.UsesFirstRelease(top.Record, cfg) {
		return fmt.Errorf("topology %q takes no checkpoints, since its program's version of gale has them only under exactly once", args.Name)
	}
	if top.savepoint.isOf(args) {
		top.savepoint.renew()
	}
	if top.savepoint != nil {
		return nil
	}
	return t.adjust(Ref{ID: top.ID}, func(top *topology) error {
		if top.savepoint == nil {
			top.savepoint = &savepointTurn{client: args.Request.Label, request: gale.SavepointRequest{Label: rand.Text(), Last: args.Request.Last}}
			top.savepoint.renew()
		}
		return nil
	})
}

// FinishSavepoint answers [gale.FinishSavepoint].
func (t *Term) FinishSavepoint(args gale.SavepointArgs) (result gale.SavepointResult, _ error) {
	top, err := t.find(Ref{Name: args.Name})
	if err != nil || !top.savepoint.isOf(args) {
		return result, err
	}
	turn := top.savepoint
	stats, _ := t.checkpointsOf(top)
	if stats.Savepoint == nil || stats.Savepoint.Label != turn.request.Label {
		return result, nil
	}
	result = gale.SavepointResult{Label: turn.client, Location: stats.Savepoint.Location, Error: stats.Savepoint.Error}
	t.Log.Info("savepoint", "topology", top.ID, "location", result.Location, "error", result.Error)
	if !turn.request.Last || result.Error != "" {
		return result, t.endSavepoint(top.ID, turn)
	}
	// The kill must come within the turn, since commits go on after it.
	return result, t.transition(args.Name, func(top topology) (storm.StormBase, error) {
		if top.savepoint != turn {
			return top.Base, fmt.Errorf("the savepoint is %s, but the topology has run on since, and is not killed; try again", result.Location)
		}
		return status.Kill(top.Base, storm.KillOptions{WaitSecs: new(int32(0))}, 0), nil
	})
}

// CancelSavepoint answers [gale.CancelSavepoint].
func (t *Term) CancelSavepoint(args gale.SavepointArgs) error {
	top, err := t.find(Ref{Name: args.Name})
	if err != nil || !top.savepoint.isOf(args) {
		return err
	}
	return t.endSavepoint(top.ID, top.savepoint)
}

func (t *Term) expireSavepoint(top *topology) {
	if turn := top.savepoint; turn != nil && time.Now().UnixNano() > turn.expiresAt.Load() {
		t.Log.Warn("the client of a savepoint has gone, so its request ends", "topology", top.ID)
		t.warn("cannot end a savepoint", t.endSavepoint(top.ID, turn), "topology", top.ID)
	}
}

func (t *Term) endSavepoint(id string, turn *savepointTurn) error {
	return t.adjust(Ref{ID: id}, func(top *topology) error {
		if top.savepoint == turn {
			top.savepoint = nil
		}
		return nil
	})
}

// savepointRequest is what the workers are told. One without a label ends any before.
func (t *topology) savepointRequest() *gale.SavepointRequest {
	if t.savepoint == nil {
		return &gale.SavepointRequest{}
	}
	return &t.savepoint.request
}
