// Package drpc is the distributed RPC server: clients call functions over Thrift or HTTP, and topologies compute the
// results. Start at [Run]; broker.go matches requests with results.
package drpc

import (
	"context"
	"log/slog"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// maxAwait is how long the server holds a spout's long poll.
const maxAwait = 10 * time.Second

// Server is a DRPC server whose ports are bound.
type Server struct {
	cfg                       conf.Config
	clients, topologies, http net.Listener
	access
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, cfg conf.Config) error {
	s, err := Listen(cfg)
	if err != nil {
		return err
	}
	return s.Serve(ctx)
}

// Listen binds the server's ports.
func Listen(cfg conf.Config) (*Server, error) {
	access, err := newAccess(cfg)
	if err != nil {
		return nil, err
	}
	var opened []net.Listener
	listen := func(port int, key string) (l net.Listener) {
		if err != nil || port < 1 {
			return nil
		}
		l, err = web.Listen(conf.BindHost.Get(cfg), port, key)
		if err != nil {
			for _, earlier := range opened {
				_ = earlier.Close()
			}
		}
		opened = append(opened, l)
		return l
	}
	clients := listen(conf.DRPCPort.Get(cfg), conf.DRPCPort.Name)
	topologies := listen(conf.DRPCInvocationsPort.Get(cfg), conf.DRPCInvocationsPort.Name)
	http := listen(access.httpAuth.Port, access.httpAuth.PortKey)
	return &Server{cfg, clients, topologies, http, access}, err
}

// Serve serves until ctx ends, and closes the ports. Requests that still wait fail at once.
func (s *Server) Serve(ctx context.Context) error {
	for _, l := range []net.Listener{s.clients, s.topologies, s.http} {
		if l != nil {
			defer l.Close()
		}
	}
	log, b := slog.With("daemon", "drpc"), newBroker(s.cfg)
	closeStore, err := s.enableWorkerTokens(ctx, s.cfg, log)
	if err != nil {
		return err
	}
	defer closeStore()
	clients, topologies := s.servers(b, log)
	s.warnIfExposed(log, s.clients, s.clientSecurity, "call any function")
	s.warnIfExposed(log, s.topologies, s.topologySecurity, "take and answer any request")

	group, ctx := errgroup.WithContext(ctx)
	if s.http != nil {
		handler, err := s.httpAuth.Wrap(s.http, newGateway(b, conf.DRPCMaxBufferSize.Get(s.cfg)).routes(s.authorizer), log, "call any function that is open to all")
		if err != nil {
			return err
		}
		group.Go(func() error {
			return serveHTTP(ctx, web.WrapListener(s.http, maxRequests, s.httpAuth.TLS, log), handler, log)
		})
	}
	log.Info("listening", "address", s.clients.Addr())
	group.Go(func() error { return s.clientSecurity.Apply(clients).Serve(ctx, s.clients) })
	group.Go(func() error { return s.topologySecurity.Apply(topologies).Serve(ctx, s.topologies) })
	return group.Wait()
}

func (s *Server) servers(b *broker, log *slog.Logger) (clients, topologies *thrift.Server) {
	newServer := func() *thrift.Server {
		return &thrift.Server{MaxFrame: conf.DRPCMaxBufferSize.Get(s.cfg), MaxFrameKey: conf.DRPCMaxBufferSize.Name, Logger: log, Guard: s.guard(b)}
	}
	clients, topologies = newServer(), newServer()
	thrift.Handle(clients, storm.Execute, b.execute)
	handleInvocations(topologies, b)
	return clients, topologies
}

func handleInvocations(s *thrift.Server, b *broker) {
	fail := func(id string, cause *storm.DRPCExecutionException) (thrift.Void, error) {
		if cause == nil {
			cause = failure(storm.DRPCFailedRequest, "Request failed")
		}
		b.complete(id, outcome{err: cause})
		return thrift.Void{}, nil
	}
	thrift.Handle(s, storm.FailRequest, func(_ context.Context, a storm.FailRequestArgs) (thrift.Void, error) { return fail(a.ID, nil) })
	thrift.Handle(s, storm.FailRequestV2, func(_ context.Context, a storm.FailRequestV2Args) (thrift.Void, error) { return fail(a.ID, a.E) })
	thrift.Handle(s, storm.Result, func(_ context.Context, a storm.ResultArgs) (thrift.Void, error) {
		b.complete(a.ID, outcome{result: a.Result})
		return thrift.Void{}, nil
	})
	thrift.Handle(s, storm.FetchRequest, func(_ context.Context, a storm.FunctionArgs) (storm.DRPCRequest, error) {
		return b.fetch(a.FunctionName), nil
	})
	thrift.Handle(s, gale.AwaitRequest, func(ctx context.Context, a storm.FunctionArgs) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, maxAwait)
		defer cancel()
		return b.await(ctx, a.FunctionName), nil
	})
}
