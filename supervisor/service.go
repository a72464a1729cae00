package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/auth/transport"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// listen opens the port of Storm's Supervisor service. Callers learn it from the store,
// so a second supervisor on the host can do with another than the default.
func (n *node) listen() (net.Listener, error) {
	host, port := conf.BindHost.Get(n.cfg), conf.SupervisorThriftPort.Get(n.cfg)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) && port == conf.SupervisorThriftPort.Get(nil) {
		n.log.Warn("the default port is taken; using a free one", conf.SupervisorThriftPort.Name, port)
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check %s and %s", err, conf.SupervisorThriftPort.Name, conf.BindHost.Name)
	}
	n.serverPort = int32(listener.Addr().(*net.TCPAddr).Port)
	return listener, nil
}

func (n *node) serve(ctx context.Context, listener net.Listener) error {
	if !n.door.Proves() && (n.door.Names() || !n.authorizer.Restricts()) {
		auth.WarnIfExposed(n.log, listener, "read assignments, and vouch for dead workers", conf.ThriftTransport.Name)
	}
	door := n.door
	door.Tokens = transport.NewTokens(n.cfg, n.state.Credentials, token.Supervisor)
	return door.Fit(n.server()).Serve(ctx, listener)
}

func (n *node) server() *thrift.Server {
	s := &thrift.Server{MaxFrame: conf.SupervisorMaxBufferSize.Get(n.cfg), MaxFrameKey: conf.SupervisorMaxBufferSize.Name, Logger: n.log, Guard: n.guard}
	// A push says nothing of its sender, who may no longer lead. So the leader is asked at once.
	thrift.Handle(s, storm.SendSupervisorAssignments, func(context.Context, storm.AssignmentsArgs) (thrift.Void, error) {
		wake(n.pushed)
		return thrift.Void{}, nil
	})
	thrift.Handle(s, storm.GetLocalAssignmentForStorm, func(ctx context.Context, args storm.IDArgs) (storm.Assignment, error) {
		assignment, err := n.state.Assignments.Legacy(ctx, args.ID)
		if errors.Is(err, store.ErrNotFound) {
			err = &storm.NotAliveException{Msg: fmt.Sprintf("%.200q has no assignment", args.ID)}
		}
		return assignment, err
	})
	thrift.Handle(s, storm.SendLocalWorkerHeartbeat, func(_ context.Context, args storm.HeartbeatArgs) (thrift.Void, error) {
		return thrift.Void{}, n.hear(args.Heartbeat)
	})
	return s
}

// hear counts a heartbeat for the worker that has its executors.
func (n *node) hear(beat storm.SupervisorWorkerHeartbeat) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := fmt.Errorf("%.200q has no worker on %s", beat.StormID, n.host)
	for _, w := range n.workers {
		if w.Work.ID != beat.StormID {
			continue
		}
		err = nil
		// One that is being adopted has no runner yet.
		if n.runners[w.Port] != nil && slices.ContainsFunc(w.executors(n.id), func(e model.Executor) bool {
			return slices.Contains(beat.Executors, storm.ExecutorInfo{TaskStart: e.First, TaskEnd: e.Last})
		}) {
			n.runners[w.Port].machine.Heartbeat(time.Now())
			wake(n.runners[w.Port].changed)
		}
	}
	return err
}
