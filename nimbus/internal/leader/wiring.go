package leader

import (
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/leader/access"
	"github.com/gale/gale/nimbus/internal/leader/blobservice"
	"github.com/gale/gale/nimbus/internal/leader/checkpoints"
	"github.com/gale/gale/nimbus/internal/leader/controls"
	"github.com/gale/gale/nimbus/internal/leader/health"
	"github.com/gale/gale/nimbus/internal/leader/history"
	"github.com/gale/gale/nimbus/internal/leader/hosts"
	"github.com/gale/gale/nimbus/internal/leader/notifier"
	"github.com/gale/gale/nimbus/internal/leader/placement"
	"github.com/gale/gale/nimbus/internal/leader/summaries"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/updates"
	"github.com/gale/gale/nimbus/internal/leader/workers"
)

// newLeader creates the services that are needed to load the state. None of them changes a topology.
func newLeader(t *term.Term, deps Dependencies) *Leader {
	cfg, state := deps.Policy.Conf, deps.State
	l := &Leader{Term: t, Topologies: topologies.NewRegistry(), deps: deps}
	l.Loader = &topologies.Loader{Topologies: l.Topologies, Blobs: deps.Blobs.Store}
	l.Workers = workers.NewTracker(t, l.Topologies, cfg)
	l.Hosts = &hosts.Tracker{
		Term: t, Config: cfg, Store: state.Supervisors, Topologies: l.Topologies,
		OnSupervisors: func(ids []string) {
			l.Workers.SetSupervisors(ids)
			l.Topologies.WakeAbsentNodes(ids)
		},
		Reconcile: func() { l.reconciler.reconcile() },
	}
	l.Health = &health.Monitor{Term: t, Topologies: l.Topologies, Loader: l.Loader, Workers: l.Workers, Events: state.History, Errors: state.Errors}
	l.Access = &access.Control{
		Term: t, Policy: deps.Policy, Auth: deps.Auth, Topologies: l.Topologies, Loader: l.Loader,
		Blob: func(key string) (gale.BlobEntry, error) { return l.Blobs.Entry(key) },
	}
	l.History = &history.History{Term: t, Config: cfg, Auth: deps.Auth, Store: state.History, Topologies: l.Topologies, Access: l.Access}
	l.Dispatcher = &Dispatcher{Term: t, Topologies: l.Topologies, Workers: l.Workers, Hosts: l.Hosts, Health: l.Health, LocalDir: deps.LocalDir}
	return l
}

// connectWriters creates the other services. They need the catalog of blobs, which exists only after the takeover.
func (l *Leader) connectWriters() *topologies.Editor {
	t, policy, cfg, state := l.Term, l.deps.Policy, l.deps.Policy.Conf, l.deps.State
	editor := &topologies.Editor{
		Registry: l.Topologies, Term: t, Catalog: l.catalog, Config: cfg, DefaultOwner: policy.User,
		Observers: []topologies.Observer{l.Workers, l.Health},
	}
	writer := &blobservice.Writer{Term: t, Catalog: l.catalog, Files: l.deps.Blobs.Store, Index: state.Blobs, Topologies: editor, Legacy: l.deps.Dialect}
	l.Blobs = &blobservice.Service{Term: t, Config: cfg, Auth: l.deps.Auth, Catalog: l.catalog, Writer: writer}
	l.Summaries = &summaries.Service{
		Config: cfg, Topologies: l.Topologies, Loader: l.Loader, Errors: state.Errors, Hosts: l.Hosts, Workers: l.Workers, Catalog: l.catalog,
	}
	l.Credentials = &access.Credentials{Term: t, Config: cfg, DefaultOwner: policy.User, Store: state.Credentials, Topologies: editor, Loader: l.Loader, Plugins: l.deps.Plugins}
	l.Controls = &controls.Service{Term: t, Topologies: editor, Store: state.Controls, Records: state.Records, Bases: state.Topologies}
	l.Profiles = &controls.Profiles{Term: t, Topologies: editor, Store: state.Controls, Hosts: l.Hosts}
	l.Storage = &checkpoints.Storage{
		Term: t, Config: cfg, Store: state.Checkpoints, Records: state.Records,
		Topologies: editor, Loader: l.Loader, Access: l.Access, Hosts: l.Hosts, Workers: l.Workers,
	}
	l.Updates = &updates.Controller{
		Term: t, Config: cfg, Policy: policy, Records: state.Records,
		Topologies: editor, Loader: l.Loader, Blobs: writer, Hosts: l.Hosts, Workers: l.Workers, Health: l.Health,
	}

	shared := core{Term: t, Config: cfg, Policy: policy, State: state, Topologies: editor, Loader: l.Loader, Blobs: writer, Hosts: l.Hosts, Notifier: l.deps.Notifier}
	l.reconciler = &reconciler{
		core: shared, LocalDir: l.deps.LocalDir, Legacy: l.deps.Dialect, Catalog: l.catalog,
		Workers: l.Workers, Health: l.Health, Updates: l.Updates, Storage: l.Storage, History: l.History,
		Advisor: &placement.Advisor{Term: t, Config: cfg, Plugins: l.deps.Plugins, Loader: l.Loader},
	}
	l.Lifecycle = &Lifecycle{core: shared, reconciler: l.reconciler}
	l.Submitter = &Submitter{
		core: shared, Access: l.Access, Credentials: l.Credentials, Storage: l.Storage, History: l.History,
		lifecycle: l.Lifecycle, reconciler: l.reconciler,
	}
	l.Savepoints = &checkpoints.Savepoints{Term: t, Topologies: editor, Loader: l.Loader, Storage: l.Storage, Transition: l.Lifecycle.transition}
	return editor
}

// core holds what the [Submitter], the [Lifecycle] and the reconciler all need.
type core struct {
	Term       *term.Term
	Config     conf.Config
	Policy     admission.Policy
	State      *cluster.State
	Topologies *topologies.Editor
	Loader     *topologies.Loader
	Blobs      *blobservice.Writer
	Hosts      *hosts.Tracker
	Notifier   *notifier.Queue
}
