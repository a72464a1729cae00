package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// A guard stands between the routes and Nimbus. The UI logs in there as an administrator, so
// each call is first held against what Nimbus would let the person behind the request do.
type guard struct {
	auth.Authorizer
	nimbus thrift.Caller
}

// Invoke implements [thrift.Caller].
func (g guard) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	request, _ := auth.RequestOf(method.Name, args)
	if err := g.permit(ctx, request); err != nil {
		return err
	}
	if caller := auth.CallerOf(ctx); method.Name == storm.GetTopologyHistory.Name && g.Restricts() && !g.IsAdmin(ctx, caller) {
		args = &storm.UserArgs{User: cmp.Or(g.User(caller), caller.Principal)}
	}
	return g.nimbus.Invoke(ctx, method, args, result)
}

func (g guard) permit(ctx context.Context, r auth.Request) error { return g.Permit(ctx, r, g.find) }

// find goes by the cluster's summary, which every line of Storm has.
func (g guard) find(ctx context.Context, ref auth.TopologyRef) (found auth.TopologyACL, _ error) {
	cluster, err := storm.GetClusterInfo.Call(ctx, g.nimbus, thrift.Void{})
	for _, t := range cluster.Topologies {
		if t.ID == ref.ID || t.Name == ref.Name {
			// If that is lost, the owner alone may use it.
			text, _ := storm.GetTopologyConf.Call(ctx, g.nimbus, storm.IDArgs{ID: t.ID})
			_ = found.Conf.UnmarshalJSON([]byte(text))
			found.Owner = t.Owner
			return found, nil
		}
	}
	return found, cmp.Or[error](err, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)})
}

func (g guard) permitReading(ctx context.Context, topologyID string, readers auth.TopologyACL) error {
	request := auth.Request{Method: storm.GetTopologyInfo.Name, Permission: auth.ViewTopology, Ref: auth.TopologyRef{ID: topologyID}}
	return g.Permit(ctx, request, func(context.Context, auth.TopologyRef) (auth.TopologyACL, error) { return readers, nil })
}

// admit is for what is served from memory, with no call of Nimbus.
func (g guard) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := auth.Request{Method: "the UI", Permission: auth.ViewCluster}
		if r.URL.Path == "/metrics" {
			request = auth.Request{Method: "/metrics, which shows every topology", Permission: auth.Administer}
		}
		if err := g.permit(r.Context(), request); err != nil && !httpauth.IsProbe(r) {
			web.WriteError(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}
