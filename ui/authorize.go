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

// A authorizingCaller stands between the routes and Nimbus. The UI logs in there as an administrator, so
// each call is first held against what Nimbus would let the person behind the request do.
type authorizingCaller struct {
	auth.Authorizer
	nimbus thrift.Caller
}

// Invoke implements [thrift.Caller].
func (authorized authorizingCaller) Invoke(ctx context.Context, method thrift.Signature, args, result any) error {
	request, _ := auth.RequestOf(method.Name, args)
	if err := authorized.permit(ctx, request); err != nil {
		return err
	}
	if caller := auth.CallerOf(ctx); method.Name == storm.GetTopologyHistory.Name && authorized.Restricts() && !authorized.IsAdmin(ctx, caller) {
		args = &storm.UserArgs{User: cmp.Or(authorized.User(caller), caller.Principal)}
	}
	return authorized.nimbus.Invoke(ctx, method, args, result)
}

func (authorized authorizingCaller) permit(ctx context.Context, r auth.Request) error {
	return authorized.Permit(ctx, r, authorized.findTopology)
}

// findTopology goes by the cluster's summary, which every line of Storm has.
func (authorized authorizingCaller) findTopology(ctx context.Context, ref auth.TopologyRef) (found auth.TopologyACL, _ error) {
	cluster, err := storm.GetClusterInfo.Call(ctx, authorized.nimbus, thrift.Void{})
	for _, t := range cluster.Topologies {
		if t.ID == ref.ID || t.Name == ref.Name {
			// If that is lost, the owner alone may use it.
			text, _ := storm.GetTopologyConf.Call(ctx, authorized.nimbus, storm.IDArgs{ID: t.ID})
			_ = found.Conf.UnmarshalJSON([]byte(text))
			found.Owner = t.Owner
			return found, nil
		}
	}
	return found, cmp.Or[error](err, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)})
}

func (authorized authorizingCaller) permitReading(ctx context.Context, topologyID string, readers auth.TopologyACL) error {
	request := auth.Request{Method: storm.GetTopologyInfo.Name, Permission: auth.ViewTopology, Ref: auth.TopologyRef{ID: topologyID}}
	return authorized.Permit(ctx, request, func(context.Context, auth.TopologyRef) (auth.TopologyACL, error) { return readers, nil })
}

// authorizeRequests is for what is served from memory, with no call of Nimbus.
func (authorized authorizingCaller) authorizeRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := auth.Request{Method: "the UI", Permission: auth.ViewCluster}
		if r.URL.Path == "/metrics" {
			request = auth.Request{Method: "/metrics, which shows every topology", Permission: auth.Administer}
		}
		if err := authorized.permit(r.Context(), request); err != nil && !httpauth.IsProbe(r) {
			web.WriteError(w, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}
