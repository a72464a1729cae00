// Package leader is what Nimbus does while it leads. It keeps the cluster's state in memory, writes each change
// through to the store, and hands out the work.
//
// This package has the lifecycle of topologies ([Submitter], [Lifecycle]), the loop that reconciles assignments with
// the live workers (reconcile.go), and the supervisors' poll for work ([Dispatcher]). Every other responsibility has
// a package below this one. [Begin] loads the state and connects them, and [Leader] lists them.
//
// # Locks
//
// Locks are taken in this order:
//
//  1. The term's write lock ([term.Term.Write]). It is held during writes to the store, so changes to topologies,
//     blobs and hosts run one at a time. Queries and heartbeats do not take it, so a slow store does not delay them.
//  2. The lock of one topology's health, or that of one directory in the file store.
//  3. The lock of the blobs on disk, and then that of the catalog.
//  4. The lock of the registry, the workers' tracker, the hosts' tracker, the health monitor, the history or the
//     retained checkpoints. These are leaves: no other lock is taken, and no store is called, while one is held.
//
// No lock spans two leaves, so a reader may find a topology that is being removed in the registry, although the
// tracker has already dropped its workers and their metrics. The reverse cannot happen: see [topologies.Observer].
package leader

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/access"
	"github.com/gale/gale/nimbus/internal/leader/blobservice"
	"github.com/gale/gale/nimbus/internal/leader/checkpoints"
	"github.com/gale/gale/nimbus/internal/leader/controls"
	"github.com/gale/gale/nimbus/internal/leader/health"
	"github.com/gale/gale/nimbus/internal/leader/history"
	"github.com/gale/gale/nimbus/internal/leader/hosts"
	"github.com/gale/gale/nimbus/internal/leader/notifier"
	"github.com/gale/gale/nimbus/internal/leader/summaries"
	"github.com/gale/gale/nimbus/internal/leader/takeover"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/updates"
	"github.com/gale/gale/nimbus/internal/leader/workers"
	"github.com/gale/gale/nimbus/internal/replica"
)

// Dependencies are the parts of Nimbus that outlast a term.
type Dependencies struct {
	Policy   admission.Policy
	Auth     auth.Authorizer
	State    *cluster.State
	Dialect  dialect.Dialect
	Blobs    *replica.Local
	Self     cluster.Address
	LocalDir string
	// Plugins and Notifier are nil unless a class of the user's own is configured.
	Plugins  *plugins.Host
	Notifier *notifier.Queue
	Log      *slog.Logger
}

// A Leader lists the services of one term. Each is safe for concurrent use.
type Leader struct {
	Term       *term.Term
	Topologies *topologies.Registry
	Loader     *topologies.Loader

	Submitter  *Submitter
	Lifecycle  *Lifecycle
	Dispatcher *Dispatcher
	Updates    *updates.Controller

	Workers   *workers.Tracker
	Hosts     *hosts.Tracker
	Health    *health.Monitor
	Summaries *summaries.Service
	History   *history.History

	Blobs       *blobservice.Service
	Storage     *checkpoints.Storage
	Files       *checkpoints.Files
	Savepoints  *checkpoints.Savepoints
	Access      *access.Control
	Credentials *access.Credentials
	Controls    *controls.Service
	Profiles    *controls.Profiles

	deps       Dependencies
	catalog    *replica.Catalog
	reconciler *reconciler
}

// Begin loads the cluster's state, and takes over what a Java Nimbus has left. [Leader.Run] must follow.
// The term ends with ctx, or when a write fails.
func Begin(ctx context.Context, deps Dependencies) (*Leader, error) {
	l := newLeader(term.New(ctx, deps.Log), deps)
	if _, known := conf.SchedulerOf(deps.Policy.Conf); !known {
		deps.Log.Warn("gale runs no Java scheduler for JStorm, and schedules evenly", conf.StormScheduler.Name, conf.StormScheduler.Get(deps.Policy.Conf))
	}
	var loading errgroup.Group
	readSupervisors := sync.OnceValue(l.Hosts.ReadSupervisors)
	loading.Go(func() error { return l.loadTopologies(readSupervisors) })
	loading.Go(l.Hosts.LoadDrained)
	loading.Go(readSupervisors)
	if err := loading.Wait(); err != nil {
		l.Term.End(err)
		return nil, err
	}
	return l, nil
}

// loadTopologies waits for readSupervisors, since a takeover needs to know which supervisors are Java's.
func (l *Leader) loadTopologies(readSupervisors func() error) error {
	ctx, state := l.Term.Context(), l.deps.State
	stored, err := state.Topologies.All(ctx)
	if err != nil {
		return err
	}
	storedControls, controlsErr := state.Controls.All(ctx)
	entries, blobsErr := state.Blobs.All(ctx)
	if err := cmp.Or(controlsErr, blobsErr, l.History.Load(), l.Health.Load(), readSupervisors()); err != nil {
		return err
	}
	entries, err = takeover.Run(takeover.Cluster{
		Term: l.Term, Policy: l.deps.Policy.WithSupervisors(l.Hosts.Supervisors()), Dialect: l.deps.Dialect,
		State: state, Blobs: l.deps.Blobs, Loader: l.Loader, LocalDir: l.deps.LocalDir,
	}, stored, entries)
	if err != nil {
		return err
	}
	for _, s := range stored {
		entries = append(entries, topologies.BlobEntries(s)...)
	}
	l.catalog, err = replica.NewCatalog(ctx, l.deps.Blobs, entries)
	if err != nil {
		return err
	}
	editor := l.connectWriters()
	if err := l.Storage.Load(l.catalog); err != nil {
		return err
	}
	l.Files = checkpoints.NewFiles(l.Storage)
	for _, s := range stored {
		editor.Publish(topologies.Topology{Topology: s, Controls: storedControls[s.ID]}.WithBase(s.Base))
	}
	return nil
}
