// Package leader is what Nimbus does while it leads: it keeps the topologies in
// memory, writes each change through to the store, and hands out the work.
package leader

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/filestore"
	"github.com/gale/gale/nimbus/internal/liveness"
	"github.com/gale/gale/nimbus/internal/replica"
)

// Parts are what outlasts a term.
type Parts struct {
	Policy   admission.Policy
	Auth     auth.Authorizer
	State    *cluster.State
	Blobs    *replica.Local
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

	begun       time.Time
	taskTimeout time.Duration
	catalog     *replica.Catalog
	folders     *filestore.Store
	submissions atomic.Int64

	writing sync.Mutex

	mu         sync.Mutex
	topologies map[string]*topology
	// byNode holds, by node and then by id, the topologies that have a slot there.
	byNode      map[string]map[string]*topology
	figures     map[liveness.Worker]*figures
	health      map[string]*health
	past        []cluster.PastTopology
	retained    map[string]cluster.Retained
	supervisors []cluster.Supervisor
	monitor     *liveness.Monitor
	massSilence bool
	placedTasks int
	hosts       hostStanding
	// workChanged holds, by node, a channel that is closed when its work may have changed.
	workChanged map[string]chan struct{}
}

// Begin loads the cluster's state. The term ends with ctx, or when a write fails.
func Begin(ctx context.Context, parts Parts) (*Term, error) {
	t := &Term{
		Parts:       parts,
		begun:       time.Now(),
		wake:        make(chan struct{}, 1),
		topologies:  map[string]*topology{},
		byNode:      map[string]map[string]*topology{},
		figures:     map[liveness.Worker]*figures{},
		health:      map[string]*health{},
		retained:    map[string]cluster.Retained{},
		workChanged: map[string]chan struct{}{},
	}
	t.ctx, t.resign = context.WithCancelCause(ctx)
	t.taskTimeout = conf.NimbusTaskTimeoutSecs.Duration(t.Policy.Conf)
	t.monitor = liveness.NewMonitor(t.taskTimeout, conf.NimbusTaskLaunchSecs.Duration(t.Policy.Conf))
	var loading errgroup.Group
	readSupervisors := sync.OnceValue(t.readSupervisors)
	loading.Go(func() error { return t.loadTopologies(readSupervisors) })
	loading.Go(t.loadHosts)
	loading.Go(readSupervisors)
	if err := loading.Wait(); err != nil {
		t.resign(err)
		return nil, err
	}
	return t, nil
}

func (t *Term) loadTopologies(readSupervisors func() error) error {
	stored, err := t.State.Topologies.All(t.ctx)
	if err != nil {
		return err
	}
	controls, controlsErr := t.State.Controls.All(t.ctx)
	entries, blobsErr := t.State.Blobs.All(t.ctx)
	t.past, err = t.State.History.Past(t.ctx)
	if err := cmp.Or(controlsErr, blobsErr, err, t.loadEvents(), readSupervisors()); err != nil {
		return err
	}
	entries, err = t.inherit(stored, entries)
	if err != nil {
		return err
	}
	for _, s := range stored {
		entries = append(entries, entriesOf(s)...)
	}
	t.catalog, err = replica.NewCatalog(t.ctx, t.Blobs, entries)
	if err != nil {
		return err
	}
	if err := t.loadStorage(); err != nil {
		return err
	}
	for _, s := range stored {
		t.publish(topology{Topology: s, controls: controls[s.ID]}.withBase(s.Base))
	}
	return nil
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

// warn logs a failure, unless it is none or comes of the term's end.
func (t *Term) warn(message string, err error, args ...any) {
	if err != nil && !t.Ended() {
		t.Log.Warn(message, append(args, "error", err)...)
	}
}
