package supervisor

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/auth/transport"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/code"
)

// access says who may call the supervisor's service.
type access struct {
	door       transport.Door
	authorizer auth.Authorizer
}

// secure fails if the supervisor could not check its callers, or not log in to Nimbus.
func (n *node) secure() (err error) {
	n.authorizer, err = auth.New(n.cfg, conf.SupervisorAuthorizer)
	if err != nil {
		return err
	}
	if conf.SupervisorUseTLS.Get(n.cfg) {
		n.door, err = transport.NewTLSDoor(n.cfg, "supervisor.thrift.tls.server", conf.SupervisorTLSClientAuth.Get(n.cfg))
	} else {
		n.door, err = transport.NewDoor(n.cfg, conf.SupervisorTransport)
	}
	if err != nil {
		return err
	}
	return transport.ToNimbus(n.cfg).Check()
}

// nimbusRoute is read for each worker, since the trust store may change.
func (n *node) nimbusRoute() token.Route {
	route, err := transport.ToNimbus(n.cfg).WorkerRoute()
	if err != nil {
		n.log.Warn("a worker will not reach Nimbus while the supervisor is away", "error", err)
	}
	return route
}

func (n *node) guard(ctx context.Context, method string, args any) error {
	request, _ := auth.RequestOf(method, args)
	return n.authorizer.Permit(ctx, request, n.findTopology)
}

// findTopology knows only those that have a worker here.
func (n *node) findTopology(ctx context.Context, ref auth.Ref) (auth.Topology, error) {
	var work *gale.TopologyWork
	n.mu.Lock()
	for _, w := range n.workers {
		if w.Work.ID == ref.ID {
			work = new(w.Work)
		}
	}
	n.mu.Unlock()
	if work == nil {
		return auth.Topology{}, &storm.NotAliveException{Msg: fmt.Sprintf("%.200q has no worker on %s", ref.ID, n.host)}
	}
	topology, err := n.code.Fetch(ctx, *work, func(*code.Topology) error { return nil })
	if err != nil {
		return auth.Topology{}, err
	}
	return auth.Topology{Owner: work.Owner, Conf: topology.Conf}, nil
}
