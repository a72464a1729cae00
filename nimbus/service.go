package nimbus

import (
	"context"
	"errors"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/summaries"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// A service binds Thrift methods to a daemon.
type service struct {
	*daemon
	server *thrift.Server
}

func (d *daemon) server() *thrift.Server {
	s := service{d, &thrift.Server{
		MaxFrame:    conf.NimbusMaxBufferSize.Get(d.Policy.Conf),
		MaxFrameKey: conf.NimbusMaxBufferSize.Name,
		// The arguments of these methods grow with the cluster or its state, and must not fail at a limit that is meant
		// for clients.
		Exempt: []string{gale.ReportWorkers.Name, gale.HoldBlobs.Name, gale.WriteFile.Name},
		Logger: d.Log,
		Guard:  d.authorize,
	}}
	s.bindUploads()
	s.bindDownloads()
	s.bindBlobs()
	s.bindControls()
	s.bindStorage()
	s.bindPages()
	s.bindLifecycle()
	s.bindCluster()
	s.bindTopologies()
	s.bindSupervisors()
	s.bindHosts()
	s.bindUpdates()
	return s.server
}

// handle binds a method that only the leader can answer.
func handle[A, R any](s service, m thrift.Method[A, R], f func(context.Context, *leader.Leader, A) (R, error)) {
	thrift.Handle(s.server, m, func(ctx context.Context, args A) (result R, err error) {
		l, err := s.requireLeader(ctx)
		if err != nil {
			return result, err
		}
		return f(ctx, l, args)
	})
}

// handleVoid is like [handle], for a method without a result.
func handleVoid[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Leader, A) error) {
	handleVoidWithCaller(s, m, func(l *leader.Leader, _ auth.Caller, args A) error { return f(l, args) })
}

// handleVoidWithCaller is like [handleVoid], and passes the caller on. It logs refusals, since the server logs
// only undeclared failures.
func handleVoidWithCaller[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Leader, auth.Caller, A) error) {
	handle(s, m, func(ctx context.Context, l *leader.Leader, args A) (thrift.Void, error) {
		err := f(l, auth.CallerOf(ctx), args)
		if errors.As(err, new(*storm.InvalidTopologyException)) || errors.As(err, new(*storm.AlreadyAliveException)) {
			s.Log.Warn("request refused", "method", m.Name, "reason", err)
		}
		return thrift.Void{}, err
	})
}

// handleStatusChange is like [handleVoid], for a method that the action notifier is told of.
func handleStatusChange[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Lifecycle, A) error) {
	handleVoidWithCaller(s, m, func(l *leader.Leader, caller auth.Caller, args A) error { return f(l.Lifecycle.For(caller), args) })
}

func (s service) bindLifecycle() {
	handle(s, storm.IsTopologyNameAllowed, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (bool, error) {
		return l.Submitter.NameAllowed(a.Name), nil
	})
	submit := func(l *leader.Leader, caller auth.Caller, a storm.SubmitArgs) error {
		return l.Submitter.Submit(caller, a, s.inbox)
	}
	handleVoidWithCaller(s, storm.SubmitTopology, submit)
	handleVoidWithCaller(s, storm.SubmitTopologyWithOpts, submit)
	handleStatusChange(s, storm.KillTopology, func(l *leader.Lifecycle, a storm.NameArgs) error { return l.Kill(a.Name, storm.KillOptions{}) })
	handleStatusChange(s, storm.KillTopologyWithOpts, func(l *leader.Lifecycle, a storm.KillArgs) error { return l.Kill(a.Name, a.Options) })
	handleStatusChange(s, storm.Activate, func(l *leader.Lifecycle, a storm.NameArgs) error { return l.Activate(a.Name) })
	handleStatusChange(s, storm.Deactivate, func(l *leader.Lifecycle, a storm.NameArgs) error { return l.Deactivate(a.Name) })
	handleStatusChange(s, storm.Rebalance, func(l *leader.Lifecycle, a storm.RebalanceArgs) error { return l.Rebalance(a.Name, a.Options) })
	handle(s, gale.SetRuntime, func(_ context.Context, l *leader.Leader, a gale.RuntimeArgs) (string, error) {
		return l.Lifecycle.SetRuntime(a)
	})
	handle(s, gale.GetRuntime, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (gale.RuntimeInfo, error) {
		return l.Lifecycle.Runtime(a.Name)
	})
}

func (s service) bindCluster() {
	thrift.Handle(s.server, storm.GetLeader, s.getLeader)
	thrift.Handle(s.server, storm.GetNimbusConf, func(context.Context, thrift.Void) (string, error) {
		text, err := conf.Masked(s.Policy.Conf).MarshalJSON()
		return string(text), err
	})
	handle(s, storm.GetClusterInfo, func(ctx context.Context, l *leader.Leader, _ thrift.Void) (storm.ClusterSummary, error) {
		return storm.ClusterSummary{
			Supervisors:      l.Summaries.Supervisors(),
			NimbusUptimeSecs: summaries.Uptime(s.started),
			Topologies:       l.Summaries.All(),
			Nimbuses:         append([]storm.NimbusSummary{s.selfAsLeader()}, s.standbys(ctx)...),
		}, nil
	})
	handle(s, storm.GetTopologySummaries, func(_ context.Context, l *leader.Leader, _ thrift.Void) ([]storm.TopologySummary, error) {
		return l.Summaries.All(), nil
	})
	handle(s, gale.GetPlatforms, func(_ context.Context, l *leader.Leader, _ thrift.Void) ([]string, error) {
		return l.Hosts.Platforms(), nil
	})
}

func (s service) selfAsLeader() storm.NimbusSummary {
	return storm.NimbusSummary{Host: s.Self.Host, Port: s.Self.Port, TLSPort: s.tlsPort(), UptimeSecs: summaries.Uptime(s.started), IsLeader: true, Version: stormwire.Version}
}

// standbys lists the other Nimbuses. If the store fails, the list is only shorter.
func (s service) standbys(ctx context.Context) (others []storm.NimbusSummary) {
	nimbuses, err := readShared(ctx, &s.reads, "nimbuses", s.State.Nimbuses.All)
	if err != nil {
		s.Log.Warn("cannot list the Nimbuses", "error", err)
	}
	for _, n := range nimbuses {
		if n.Address != s.Self {
			others = append(others, storm.NimbusSummary{Host: n.Host, Port: n.Port, TLSPort: n.TLSPort, UptimeSecs: summaries.Uptime(n.Started), Version: n.Version})
		}
	}
	return others
}

func (s service) getLeader(ctx context.Context, _ thrift.Void) (storm.NimbusSummary, error) {
	l, other, err := s.findLeader(ctx)
	if l != nil || err != nil {
		return s.selfAsLeader(), err
	}
	summary := storm.NimbusSummary{Host: other.Host, Port: other.Port, Version: stormwire.Version}
	for _, n := range s.standbys(ctx) {
		if n.Host == other.Host && n.Port == other.Port {
			summary = n
		}
	}
	summary.IsLeader = true
	return summary, nil
}

func (s service) bindTopologies() {
	handle(s, storm.GetTopologySummary, func(_ context.Context, l *leader.Leader, a storm.IDArgs) (storm.TopologySummary, error) {
		return l.Summaries.Topology(topologies.Ref{ID: a.ID})
	})
	handle(s, storm.GetTopologySummaryByName, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (storm.TopologySummary, error) {
		return l.Summaries.Topology(topologies.Ref{Name: a.Name})
	})
	handle(s, storm.GetTopologyInfo, func(ctx context.Context, l *leader.Leader, a storm.IDArgs) (storm.TopologyInfo, error) {
		return l.Summaries.Info(ctx, topologies.Ref{ID: a.ID}, storm.GetInfoOptions{})
	})
	handle(s, storm.GetTopologyInfoWithOpts, func(ctx context.Context, l *leader.Leader, a storm.InfoArgs) (storm.TopologyInfo, error) {
		return l.Summaries.Info(ctx, topologies.Ref{ID: a.ID}, a.Options)
	})
	handle(s, storm.GetTopologyInfoByName, func(ctx context.Context, l *leader.Leader, a storm.NameArgs) (storm.TopologyInfo, error) {
		return l.Summaries.Info(ctx, topologies.Ref{Name: a.Name}, storm.GetInfoOptions{})
	})
	handle(s, storm.GetTopologyInfoByNameWithOpts, func(ctx context.Context, l *leader.Leader, a storm.InfoByNameArgs) (storm.TopologyInfo, error) {
		return l.Summaries.Info(ctx, topologies.Ref{Name: a.Name}, a.Options)
	})
	handle(s, storm.GetTopologyConf, func(_ context.Context, l *leader.Leader, a storm.IDArgs) (string, error) {
		return l.Summaries.Conf(topologies.Ref{ID: a.ID})
	})
	handle(s, storm.GetUserTopology, func(_ context.Context, l *leader.Leader, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := l.Summaries.Code(topologies.Ref{ID: a.ID}, false)
		return stormwire.Masked(code), err
	})
	handle(s, storm.GetTopology, func(_ context.Context, l *leader.Leader, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := l.Summaries.Code(topologies.Ref{ID: a.ID}, true)
		return stormwire.Masked(code), err
	})
	handle(s, gale.GetHealth, func(_ context.Context, l *leader.Leader, a storm.NameArgs) (gale.Health, error) {
		return l.Health.Of(topologies.Ref{Name: a.Name})
	})
	handle(s, gale.GetWorkers, func(_ context.Context, l *leader.Leader, a gale.GetWorkersArgs) ([]gale.WorkerReport, error) {
		return l.Workers.Reports(topologies.Ref{Name: a.Name})
	})
}

func (s service) bindSupervisors() {
	handle(s, gale.AwaitWork, func(ctx context.Context, l *leader.Leader, a gale.AwaitWorkArgs) (gale.Work, error) {
		return l.Dispatcher.AwaitWork(ctx, a)
	})
	handle(s, gale.ReportWorkers, func(_ context.Context, l *leader.Leader, a gale.ReportArgs) (gale.ReportResult, error) {
		return l.Workers.Report(a), nil
	})
	handleVoid(s, gale.ReportExit, func(l *leader.Leader, a gale.ExitArgs) error {
		l.Dispatcher.Exit(a)
		return nil
	})
	handleVoid(s, storm.SendSupervisorWorkerHeartbeat, func(l *leader.Leader, a storm.HeartbeatArgs) error {
		return l.Workers.Heartbeat(a.Heartbeat)
	})
	handle(s, storm.GetSupervisorAssignments, func(_ context.Context, l *leader.Leader, a storm.NodeArgs) (storm.SupervisorAssignments, error) {
		return l.Dispatcher.Assignments(a.Node), nil
	})
	handleVoid(s, storm.SendSupervisorWorkerHeartbeats, func(l *leader.Leader, a storm.HeartbeatsArgs) error {
		l.Workers.RelayedHeartbeats(a.Heartbeats)
		return nil
	})
	handleVoid(s, storm.ProcessWorkerMetrics, func(l *leader.Leader, a storm.MetricsArgs) error { return l.Workers.RecordMeasurements(a.Metrics) })
}
