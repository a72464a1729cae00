// Package drpc is the server of distributed RPC: clients call functions, which topologies work out.
package drpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
)

// maxAwait is how long a spout's question is held.
const maxAwait = 10 * time.Second

// Server has its ports, and is ready to serve.
type Server struct {
	cfg                       conf.Config
	clients, topologies, http net.Listener
}

// Run serves until ctx ends, and then returns nil.
func Run(ctx context.Context, cfg conf.Config) error {
	s, err := Listen(cfg)
	if err != nil {
		return err
	}
	return s.Serve(ctx)
}

// Listen takes the server's ports.
func Listen(cfg conf.Config) (*Server, error) {
	if err := errors.Join(conf.CheckProtection(cfg), checkProtection(cfg)); err != nil {
		return nil, err
	}
	var err error
	var opened []net.Listener
	listen := func(port conf.Key[int]) (l net.Listener) {
		if err != nil || port.Get(cfg) < 1 {
			return nil
		}
		if l, err = net.Listen("tcp", net.JoinHostPort(conf.BindHost.Get(cfg), strconv.Itoa(port.Get(cfg)))); err != nil {
			err = fmt.Errorf("%w; stop what listens there, or change %s", err, port.Name)
			for _, earlier := range opened {
				_ = earlier.Close()
			}
		}
		opened = append(opened, l)
		return l
	}
	return &Server{cfg, listen(conf.DRPCPort), listen(conf.DRPCInvocationsPort), listen(conf.DRPCHTTPPort)}, err
}

// checkProtection refuses what only this daemon would be asked for, and lacks.
func checkProtection(cfg conf.Config) (err error) {
	for _, key := range []string{"drpc.authorizer", "drpc.http.filter", "drpc.https.port", "drpc.thrift.transport", "drpc.invocations.thrift.transport"} {
		text := fmt.Sprint(cfg[key])
		port, notNumber := strconv.Atoi(text)
		harmless := cfg[key] == nil || text == "" || notNumber == nil && port < 1 ||
			strings.HasSuffix(text, ".NoopAuthorizer") || strings.HasSuffix(text, ".SimpleTransportPlugin")
		if !harmless {
			err = errors.Join(err, fmt.Errorf("%s asks for protection that gale lacks; remove the key to run without it", key))
		}
	}
	return err
}

// Serve serves until ctx ends, and closes the ports. Requests that still wait fail at once.
func (s *Server) Serve(ctx context.Context) error {
	log, b := slog.With("daemon", "drpc"), newBroker(s.cfg)
	newServer := func() *thrift.Server {
		return &thrift.Server{MaxFrame: conf.DRPCMaxBufferSize.Get(s.cfg), MaxFrameKey: conf.DRPCMaxBufferSize.Name, Logger: log}
	}
	clients, topologies := newServer(), newServer()
	thrift.Handle(clients, storm.Execute, b.execute)
	handleInvocations(topologies, b)

	log.Info("listening", "address", s.clients.Addr())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return clients.Serve(ctx, s.clients) })
	group.Go(func() error { return topologies.Serve(ctx, s.topologies) })
	if s.http != nil {
		group.Go(func() error { return serveHTTP(ctx, s.http, newWeb(b, conf.DRPCMaxBufferSize.Get(s.cfg)), log) })
	}
	return group.Wait()
}

func handleInvocations(s *thrift.Server, b *broker) {
	fail := func(id string, cause *storm.DRPCExecutionException) (thrift.Void, error) {
		if cause == nil {
			cause = failure(storm.DRPCFailedRequest, "Request failed")
		}
		b.settle(id, outcome{err: cause})
		return thrift.Void{}, nil
	}
	thrift.Handle(s, storm.FailRequest, func(_ context.Context, a storm.FailRequestArgs) (thrift.Void, error) { return fail(a.ID, nil) })
	thrift.Handle(s, storm.FailRequestV2, func(_ context.Context, a storm.FailRequestV2Args) (thrift.Void, error) { return fail(a.ID, a.E) })
	thrift.Handle(s, storm.Result, func(_ context.Context, a storm.ResultArgs) (thrift.Void, error) {
		b.settle(a.ID, outcome{result: a.Result})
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
