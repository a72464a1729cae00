// Package service has the supervisor's two Thrift services. [Storm] is Storm's Supervisor service on a TCP port,
// which Nimbus and stock workers call. [Link] is the worker link on a Unix socket, which native workers call.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/code"
	"github.com/gale/gale/supervisor/internal/runner"
	"github.com/gale/gale/supervisor/internal/worker"
)

// Security authenticates and authorizes the callers of the [Storm] service.
type Security struct {
	server     thriftauth.ServerSecurity
	authorizer auth.Authorizer
}

// LoadSecurity reads the security settings, and the files that they name. It fails if
// the supervisor could not check its callers, or could not log in to Nimbus.
func LoadSecurity(cfg conf.Config) (s Security, err error) {
	s.authorizer, err = auth.New(cfg, conf.SupervisorAuthorizer)
	if err != nil {
		return s, err
	}
	if conf.SupervisorUseTLS.Get(cfg) {
		s.server, err = thriftauth.NewTLSServerSecurity(cfg, "supervisor.thrift.tls.server", conf.SupervisorTLSClientAuth.Get(cfg))
	} else {
		s.server, err = thriftauth.NewServerSecurity(cfg, conf.SupervisorTransport)
	}
	if err != nil {
		return s, err
	}
	return s, thriftauth.NewNimbusDialer(cfg).Check()
}

// ListenStorm opens the port of the [Storm] service. Callers learn the port from ZooKeeper,
// so a second supervisor on the host takes a free one if the default is in use.
func ListenStorm(cfg conf.Config, log *slog.Logger) (_ net.Listener, actualPort int32, _ error) {
	host, port := conf.BindHost.Get(cfg), conf.SupervisorThriftPort.Get(cfg)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) && port == conf.SupervisorThriftPort.Get(nil) {
		log.Warn("the default port is taken; using a free one", conf.SupervisorThriftPort.Name, port)
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%w; check %s and %s", err, conf.SupervisorThriftPort.Name, conf.BindHost.Name)
	}
	return listener, int32(listener.Addr().(*net.TCPAddr).Port), nil
}

// Storm implements Storm's Supervisor service.
type Storm struct {
	Conf         conf.Config
	NodeID, Host string
	Security     Security
	State        *cluster.State
	Workers      *worker.Registry
	Code         *code.Cache
	Slots        *runner.Pool
	// OnPush is called when a Nimbus pushes assignments. It must not block.
	OnPush func()
	Log    *slog.Logger
}

// Serve answers calls until ctx ends.
func (s *Storm) Serve(ctx context.Context, listener net.Listener) error {
	security := s.Security.server
	if !security.Authenticates() && (security.Identifies() || !s.Security.authorizer.Restricts()) {
		auth.WarnIfExposed(s.Log, listener, "read assignments, and send heartbeats for dead workers", conf.ThriftTransport.Name)
	}
	security.Tokens = thriftauth.NewTokenVerifier(s.Conf, s.State.Credentials, token.Supervisor)
	return security.Apply(s.Server()).Serve(ctx, listener)
}

// Server returns a server with the service's methods and their authorization, but without authentication.
func (s *Storm) Server() *thrift.Server {
	server := &thrift.Server{MaxFrame: conf.SupervisorMaxBufferSize.Get(s.Conf), MaxFrameKey: conf.SupervisorMaxBufferSize.Name, Logger: s.Log, Guard: s.authorize}
	// The sender of a push may no longer be the leader. So its content is ignored, and the leader is asked at once.
	thrift.Handle(server, storm.SendSupervisorAssignments, func(context.Context, storm.AssignmentsArgs) (thrift.Void, error) {
		s.OnPush()
		return thrift.Void{}, nil
	})
	thrift.Handle(server, storm.GetLocalAssignmentForStorm, func(ctx context.Context, args storm.IDArgs) (storm.Assignment, error) {
		assignment, err := s.State.Assignments.Legacy(ctx, args.ID)
		if errors.Is(err, store.ErrNotFound) {
			err = &storm.NotAliveException{Msg: fmt.Sprintf("%.200q has no assignment", args.ID)}
		}
		return assignment, err
	})
	thrift.Handle(server, storm.SendLocalWorkerHeartbeat, func(_ context.Context, args storm.HeartbeatArgs) (thrift.Void, error) {
		return thrift.Void{}, s.handleHeartbeat(args.Heartbeat)
	})
	return server
}

// handleHeartbeat counts a heartbeat for the worker that has its executors, since the heartbeat names no worker or port.
func (s *Storm) handleHeartbeat(heartbeat storm.SupervisorWorkerHeartbeat) error {
	inHeartbeat := func(e model.Executor) bool {
		return slices.Contains(heartbeat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
	}
	err := fmt.Errorf("%.200q has no worker on %s", heartbeat.StormID, s.Host)
	for _, w := range s.Workers.All() {
		a := w.Assignment()
		if a.Work.ID != heartbeat.StormID {
			continue
		}
		err = nil
		if slices.ContainsFunc(a.Slot(s.NodeID).Executors, inHeartbeat) {
			s.Slots.Heartbeat(w)
		}
	}
	return err
}

func (s *Storm) authorize(ctx context.Context, method string, args any) error {
	request, _ := auth.RequestOf(method, args)
	return s.Security.authorizer.Permit(ctx, request, s.findTopology)
}

// findTopology gives the authorizer a topology's owner and configuration. It knows only topologies that have a worker here.
func (s *Storm) findTopology(ctx context.Context, ref auth.TopologyRef) (auth.TopologyACL, error) {
	for _, w := range s.Workers.All() {
		work := w.Assignment().Work
		if work.ID != ref.ID {
			continue
		}
		topology, err := s.Code.Fetch(ctx, work, func(*code.Topology) error { return nil })
		if err != nil {
			return auth.TopologyACL{}, err
		}
		return auth.TopologyACL{Owner: work.Owner, Conf: topology.Conf}, nil
	}
	return auth.TopologyACL{}, &storm.NotAliveException{Msg: fmt.Sprintf("%.200q has no worker on %s", ref.ID, s.Host)}
}
