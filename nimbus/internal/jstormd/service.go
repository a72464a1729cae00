// Package jstormd serves JStorm's Thrift interface to its clients, supervisors and workers. It only translates the
// calls, and the leader decides. Start at [NewServer].
package jstormd

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader"
)

// Nimbus is what the service needs of its daemon.
type Nimbus struct {
	Conf   conf.Config
	Layout cluster.Layout
	// Self is the address of this service.
	Self      cluster.Address
	Started   time.Time
	Log       *slog.Logger
	Inbox     *blobs.Inbox
	Downloads *blobs.Downloads
	// RequireLeader fails unless this daemon leads.
	RequireLeader func(context.Context) (*leader.Leader, error)
	GetLeader     func(context.Context, thrift.Void) (storm.NimbusSummary, error)
	Standbys      func(context.Context) []storm.NimbusSummary
	Guard         func(ctx context.Context, method string, args any) error
}

// A service binds the methods of one generation of clients.
type service struct {
	Nimbus
	server  *thrift.Server
	nodes   jstormNodes
	metrics *metrics
	// old marks the generation before 2.0.
	old bool
}

// NewServer returns the server of JStorm's port. The types of summaries differ between generations of clients.
// Only clients from 2.0 on begin with getVersion, so that call switches a connection to the current generation.
func NewServer(n Nimbus) *thrift.Server {
	current := service{Nimbus: n, server: &thrift.Server{Logger: n.Log, Guard: n.Guard}, nodes: nodesOf(n.Layout), metrics: new(metrics)}
	old := current
	old.server, old.old = &thrift.Server{Logger: n.Log, Guard: n.Guard}, true
	current.bind()
	old.bind()
	old.bindOld()
	old.server.MaxFrame, old.server.MaxFrameKey = conf.NimbusMaxBufferSize.Get(n.Conf), conf.NimbusMaxBufferSize.Name
	old.server.Exempt = []string{jstorm.UploadTopologyMetrics.Name}
	old.server.After = map[string]*thrift.Server{jstorm.GetVersion.Name: current.server}
	return old.server
}

func (s service) bind() {
	handleAnywhere(s, jstorm.GetVersion, func(thrift.Void) (string, error) { return jstormwire.Version, nil })
	// gale's clients and workers know only this port at first, and ask here for the leader's own.
	thrift.Handle(s.server, storm.GetLeader, s.GetLeader)
	handleVoid(s, storm.SendSupervisorWorkerHeartbeat, func(l *leader.Leader, a storm.HeartbeatArgs) error { return l.Workers.Heartbeat(a.Heartbeat) })
	handleQuery(s, gale.GetPlatforms, func(l *leader.Leader, _ thrift.Void) ([]string, error) { return l.Hosts.Platforms(), nil })
	s.bindFiles()
	s.bindBlobs()
	s.bindLifecycle()
	s.bindSummaries()
	s.bindMetrics()
}

// handleAnywhere binds a method that any Nimbus can answer.
func handleAnywhere[A, R any](s service, m thrift.Method[A, R], f func(A) (R, error)) {
	thrift.Handle(s.server, m, func(_ context.Context, args A) (R, error) { return f(args) })
}

// handle binds a method that only the leader can answer.
func handle[A, R any](s service, m thrift.Method[A, R], f func(context.Context, *leader.Leader, A) (R, error)) {
	thrift.Handle(s.server, m, func(ctx context.Context, args A) (result R, err error) {
		l, err := s.RequireLeader(ctx)
		if err == nil {
			result, err = f(ctx, l, args)
		}
		// The refusal is logged, since JStorm's clients print little of it.
		if errors.As(err, new(*storm.InvalidTopologyException)) {
			s.Log.Warn("request refused", "method", m.Name, "reason", err)
		}
		return result, err
	})
}

// handleQuery is like [handle], for a function that needs no context.
func handleQuery[A, R any](s service, m thrift.Method[A, R], f func(*leader.Leader, A) (R, error)) {
	handle(s, m, func(_ context.Context, l *leader.Leader, args A) (R, error) { return f(l, args) })
}

// handleVoid is like [handleQuery], for a method without a result.
func handleVoid[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Leader, A) error) {
	handleQuery(s, m, func(l *leader.Leader, args A) (thrift.Void, error) { return thrift.Void{}, f(l, args) })
}

// handleVoidWithCaller is like [handleVoid], and passes the caller on.
func handleVoidWithCaller[A any](s service, m thrift.Method[A, thrift.Void], f func(*leader.Leader, auth.Caller, A) error) {
	handle(s, m, func(ctx context.Context, l *leader.Leader, args A) (thrift.Void, error) {
		return thrift.Void{}, f(l, auth.CallerOf(ctx), args)
	})
}
