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
		// These grow with the cluster or its state, and must not fail at a limit that is meant for clients.
		Exempt: []string{gale.ReportWorkers.Name, gale.HoldBlobs.Name, gale.WriteFile.Name},
		Logger: d.Log,
		Guard:  d.guard,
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

// ask binds a method that only the leader can answer.
func ask[A, R any](s service, m thrift.Method[A, R], f func(context.Context, *leader.Term, A) (R, error)) {
	thrift.Handle(s.server, m, func(ctx context.Context, args A) (result R, err error) {
		term, err := s.requireTerm(ctx)
		if err != nil {
			return result, err
		}
		return f(ctx, term, args)
	})
}

// tell is like ask, for a method without a result.
func tell[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Term, A) error) {
	tellWho(s, m, func(t *leader.Term, _ auth.Caller, args A) error { return f(t, args) })
}

// tellWho also says who calls. The server logs only undeclared failures, so it logs refusals.
func tellWho[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Term, auth.Caller, A) error) {
	ask(s, m, func(ctx context.Context, term *leader.Term, args A) (thrift.Void, error) {
		err := f(term, auth.CallerOf(ctx), args)
		if errors.As(err, new(*storm.InvalidTopologyException)) || errors.As(err, new(*storm.AlreadyAliveException)) {
			s.Log.Warn("request refused", "method", m.Name, "reason", err)
		}
		return thrift.Void{}, err
	})
}

func (s service) bindLifecycle() {
	ask(s, storm.IsTopologyNameAllowed, func(_ context.Context, t *leader.Term, a storm.NameArgs) (bool, error) {
		return t.NameAllowed(a.Name), nil
	})
	submit := func(t *leader.Term, caller auth.Caller, a storm.SubmitArgs) error {
		return t.Submit(caller, a, s.inbox)
	}
	tellWho(s, storm.SubmitTopology, submit)
	tellWho(s, storm.SubmitTopologyWithOpts, submit)
	tell(s, storm.KillTopology, func(t *leader.Term, a storm.NameArgs) error { return t.Kill(a.Name, storm.KillOptions{}) })
	tell(s, storm.KillTopologyWithOpts, func(t *leader.Term, a storm.KillArgs) error { return t.Kill(a.Name, a.Options) })
	tell(s, storm.Activate, func(t *leader.Term, a storm.NameArgs) error { return t.Activate(a.Name) })
	tell(s, storm.Deactivate, func(t *leader.Term, a storm.NameArgs) error { return t.Deactivate(a.Name) })
	tell(s, storm.Rebalance, func(t *leader.Term, a storm.RebalanceArgs) error { return t.Rebalance(a.Name, a.Options) })
	ask(s, gale.SetRuntime, func(_ context.Context, t *leader.Term, a gale.RuntimeArgs) (string, error) { return t.SetRuntime(a) })
}

func (s service) bindCluster() {
	thrift.Handle(s.server, storm.GetLeader, s.getLeader)
	thrift.Handle(s.server, storm.GetNimbusConf, func(context.Context, thrift.Void) (string, error) {
		text, err := conf.Masked(s.Policy.Conf).MarshalJSON()
		return string(text), err
	})
	ask(s, storm.GetClusterInfo, func(ctx context.Context, t *leader.Term, _ thrift.Void) (storm.ClusterSummary, error) {
		return storm.ClusterSummary{
			Supervisors:      t.Supervisors(),
			NimbusUptimeSecs: leader.Uptime(s.started),
			Topologies:       t.Summaries(),
			Nimbuses:         append([]storm.NimbusSummary{s.selfAsLeader()}, s.standbys(ctx)...),
		}, nil
	})
	ask(s, storm.GetTopologySummaries, func(_ context.Context, t *leader.Term, _ thrift.Void) ([]storm.TopologySummary, error) {
		return t.Summaries(), nil
	})
	ask(s, gale.GetPlatforms, func(_ context.Context, t *leader.Term, _ thrift.Void) ([]string, error) {
		return t.Platforms(), nil
	})
}

func (s service) selfAsLeader() storm.NimbusSummary {
	return storm.NimbusSummary{Host: s.Self.Host, Port: s.Self.Port, TLSPort: s.tlsPort(), UptimeSecs: leader.Uptime(s.started), IsLeader: true, Version: stormwire.Version}
}

// standbys lists the other Nimbuses. A store in trouble only shortens the list.
func (s service) standbys(ctx context.Context) (others []storm.NimbusSummary) {
	nimbuses, err := shared(ctx, &s.reads, "nimbuses", s.State.Nimbuses.All)
	if err != nil {
		s.Log.Warn("cannot list the Nimbuses", "error", err)
	}
	for _, n := range nimbuses {
		if n.Address != s.Self {
			others = append(others, storm.NimbusSummary{Host: n.Host, Port: n.Port, TLSPort: n.TLSPort, UptimeSecs: leader.Uptime(n.Started), Version: n.Version})
		}
	}
	return others
}

func (s service) getLeader(ctx context.Context, _ thrift.Void) (storm.NimbusSummary, error) {
	term, other, err := s.findLeader(ctx)
	if term != nil || err != nil {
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
	ask(s, storm.GetTopologySummary, func(_ context.Context, t *leader.Term, a storm.IDArgs) (storm.TopologySummary, error) {
		return t.Summary(leader.Ref{ID: a.ID})
	})
	ask(s, storm.GetTopologySummaryByName, func(_ context.Context, t *leader.Term, a storm.NameArgs) (storm.TopologySummary, error) {
		return t.Summary(leader.Ref{Name: a.Name})
	})
	ask(s, storm.GetTopologyInfo, func(ctx context.Context, t *leader.Term, a storm.IDArgs) (storm.TopologyInfo, error) {
		return t.Info(ctx, leader.Ref{ID: a.ID}, storm.GetInfoOptions{})
	})
	ask(s, storm.GetTopologyInfoWithOpts, func(ctx context.Context, t *leader.Term, a storm.InfoArgs) (storm.TopologyInfo, error) {
		return t.Info(ctx, leader.Ref{ID: a.ID}, a.Options)
	})
	ask(s, storm.GetTopologyInfoByName, func(ctx context.Context, t *leader.Term, a storm.NameArgs) (storm.TopologyInfo, error) {
		return t.Info(ctx, leader.Ref{Name: a.Name}, storm.GetInfoOptions{})
	})
	ask(s, storm.GetTopologyInfoByNameWithOpts, func(ctx context.Context, t *leader.Term, a storm.InfoByNameArgs) (storm.TopologyInfo, error) {
		return t.Info(ctx, leader.Ref{Name: a.Name}, a.Options)
	})
	ask(s, storm.GetTopologyConf, func(_ context.Context, t *leader.Term, a storm.IDArgs) (string, error) {
		return t.Conf(leader.Ref{ID: a.ID})
	})
	ask(s, storm.GetUserTopology, func(_ context.Context, t *leader.Term, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := t.Code(leader.Ref{ID: a.ID}, false)
		return stormwire.Masked(code), err
	})
	ask(s, storm.GetTopology, func(_ context.Context, t *leader.Term, a storm.IDArgs) (storm.StormTopology, error) {
		code, err := t.Code(leader.Ref{ID: a.ID}, true)
		return stormwire.Masked(code), err
	})
	ask(s, gale.GetHealth, func(_ context.Context, t *leader.Term, a storm.NameArgs) (gale.Health, error) {
		return t.Health(leader.Ref{Name: a.Name})
	})
	ask(s, gale.GetWorkers, func(_ context.Context, t *leader.Term, a gale.GetWorkersArgs) ([]gale.WorkerReport, error) {
		return t.Workers(leader.Ref{Name: a.Name})
	})
}

func (s service) bindSupervisors() {
	ask(s, gale.AwaitWork, func(ctx context.Context, t *leader.Term, a gale.AwaitWorkArgs) (gale.Work, error) {
		return t.AwaitWork(ctx, a)
	})
	ask(s, gale.ReportWorkers, func(_ context.Context, t *leader.Term, a gale.ReportArgs) (gale.ReportResult, error) {
		return t.Report(a), nil
	})
	tell(s, gale.ReportExit, func(t *leader.Term, a gale.ExitArgs) error {
		t.Exit(a)
		return nil
	})
	tell(s, storm.SendSupervisorWorkerHeartbeat, func(t *leader.Term, a storm.HeartbeatArgs) error {
		return t.Heartbeat(a.Heartbeat)
	})
	ask(s, storm.GetSupervisorAssignments, func(_ context.Context, t *leader.Term, a storm.NodeArgs) (storm.SupervisorAssignments, error) {
		return t.Assignments(a.Node), nil
	})
	tell(s, storm.SendSupervisorWorkerHeartbeats, func(t *leader.Term, a storm.HeartbeatsArgs) error {
		t.RelayedHeartbeats(a.Heartbeats)
		return nil
	})
	tell(s, storm.ProcessWorkerMetrics, func(t *leader.Term, a storm.MetricsArgs) error { return t.Measured(a.Metrics) })
}
