// Package leader is what Nimbus does while it leads: it keeps the topologies in
// memory, writes each change through to the store, and hands out the work.
package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/status"
	"github.com/gale/gale/thrift/storm"
)

// Parts are what outlasts a term.
type Parts struct {
	Policy   admission.Policy
	State    *cluster.State
	Blobs    *blobs.Store
	Self     cluster.Address
	LocalDir string
	Log      *slog.Logger
}

// Term is one spell of leadership. Its methods are safe for concurrent use.
//
// Lock order: writing, then mu. Only writing is held during I/O, so a slow
// store delays changes, but neither reports nor questions.
type Term struct {
	Parts
	// ctx ends with the term, and with it every write.
	ctx    context.Context
	resign context.CancelCauseFunc
	wake   chan struct{}

	writing     sync.Mutex
	submissions int

	mu          sync.Mutex
	topologies  map[string]*topology
	supervisors []cluster.Supervisor
	monitor     *liveness.Monitor
	massSilence bool
	hosts       hostStanding
	// workChanged holds, by node, a channel that is closed when its work may have changed.
	workChanged map[string]chan struct{}
}

// A topology is never changed once it is published: a change publishes a copy.
type topology struct {
	cluster.Topology
	// due is when its kill or rebalance takes effect, or zero.
	due time.Time
	// broken says why it cannot start new workers.
	broken    string
	shortfall string
}

// Begin loads the cluster's state. The term ends with ctx, or when a write fails.
func Begin(ctx context.Context, parts Parts) (*Term, error) {
	stored, err := parts.State.Topologies(ctx)
	if err != nil {
		return nil, err
	}
	t := &Term{
		Parts:       parts,
		wake:        make(chan struct{}, 1),
		topologies:  map[string]*topology{},
		workChanged: map[string]chan struct{}{},
	}
	t.ctx, t.resign = context.WithCancelCause(ctx)
	t.monitor = liveness.NewMonitor(t.seconds(conf.NimbusTaskTimeoutSecs), t.seconds(conf.NimbusTaskLaunchSecs))
	for _, s := range stored {
		loaded := topology{Topology: s, broken: t.missingBlob(s)}
		t.publish(loaded.withBase(s.Base))
	}
	if err := errors.Join(t.loadHosts(), t.readSupervisors()); err != nil {
		t.resign(err)
		return nil, err
	}
	return t, nil
}

func (t *Term) seconds(key conf.Key[int]) time.Duration {
	return time.Duration(key.Get(t.Policy.Conf)) * time.Second
}

func (t *Term) missingBlob(s cluster.Topology) string {
	for _, blob := range s.Record.Blobs() {
		file, err := t.Blobs.Open(blob.Key)
		if err != nil {
			t.Log.Error("a topology's blob is missing", "topology", s.ID, "error", err)
			return fmt.Sprintf("broken: this Nimbus lacks the blob %s; kill the topology and submit it again", blob.Key)
		}
		_ = file.Close()
	}
	return ""
}

// withBase starts the wait of a kill or a rebalance in full.
func (t topology) withBase(base storm.StormBase) topology {
	t.Base, t.due = base, time.Time{}
	if wait, pending := status.Wait(base); pending {
		t.due = time.Now().Add(wait)
	}
	return t
}

// wrote takes the outcome of a write. One that failed may have been applied all
// the same, so memory can no longer be trusted: the next term loads it anew.
func (t *Term) wrote(err error) error {
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		t.resign(err)
	}
	return err
}

// Ended reports whether the term is over.
func (t *Term) Ended() bool { return t.ctx.Err() != nil }

func (t *Term) publish(next topology) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	kept := map[liveness.Worker]bool{}
	for i, slot := range next.Assignment.Slots {
		worker := liveness.WorkerOf(next.ID, slot)
		kept[worker] = true
		t.monitor.Expect(worker, time.Unix(next.Assignment.StartSecs[i], 0), now)
		t.wakeNode(slot.Node)
	}
	t.retire(next.ID, kept)
	t.topologies[next.ID] = &next
}

func (t *Term) unpublish(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire(id, nil)
	delete(t.topologies, id)
}

// retire drops the published workers of a topology that are not kept. It needs mu.
func (t *Term) retire(id string, kept map[liveness.Worker]bool) {
	if old := t.topologies[id]; old != nil {
		for _, slot := range old.Assignment.Slots {
			if worker := liveness.WorkerOf(id, slot); !kept[worker] {
				t.monitor.Forget(worker)
				t.wakeNode(slot.Node)
			}
		}
	}
}

// Ref picks a topology, by its id or else by its name.
type Ref struct{ ID, Name string }

func (t *Term) find(ref Ref) (*topology, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found := t.topologies[ref.ID]; found != nil {
		return found, nil
	}
	for _, candidate := range t.topologies {
		if candidate.Base.Name == ref.Name {
			return candidate, nil
		}
	}
	return nil, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)}
}

// all returns the topologies, oldest first.
func (t *Term) all() []*topology {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.topologies), func(a, b *topology) int {
		return cmp.Or(cmp.Compare(a.Base.LaunchTimeSecs, b.Base.LaunchTimeSecs), cmp.Compare(a.ID, b.ID))
	})
}
