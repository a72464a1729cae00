package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// An authorizingCaller checks each call of Nimbus before it is made. The UI itself logs in to Nimbus as an
// administrator, so Nimbus would allow everything. The UI must therefore apply Nimbus's rules to the user of the HTTP
// request, whom the context names.
type authorizingCaller struct {
	auth.Authorizer
	nimbus thrift.Caller
}

// authorizerPlugins returns the user's own authorizer classes, which the UI must run to apply Nimbus's rules.
func authorizerPlugins(cfg conf.Config) []conf.JavaPlugin {
	return conf.JavaPlugins(cfg, conf.AuthorizerPlugin, conf.ImpersonationPlugin)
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

// findTopology returns a topology's owner and ACL. It searches the cluster's summary, because every version of
// Storm's Nimbus has that call.
func (authorized authorizingCaller) findTopology(ctx context.Context, ref auth.TopologyRef) (found auth.TopologyACL, _ error) {
	cluster, err := storm.GetClusterInfo.Call(ctx, authorized.nimbus, thrift.Void{})
	for _, t := range cluster.Topologies {
		if t.ID == ref.ID || t.Name == ref.Name {
			// If the configuration cannot be read, only the owner may use the topology.
			text, _ := storm.GetTopologyConf.Call(ctx, authorized.nimbus, storm.IDArgs{ID: t.ID})
			_ = found.Conf.UnmarshalJSON([]byte(text))
			found.Owner = t.Owner
			return found, nil
		}
	}
	return found, cmp.Or[error](err, &storm.NotAliveException{Msg: fmt.Sprintf("%.300s is not alive", ref.ID+ref.Name)})
}

// permitReading checks read access against an ACL that the poller has stored, so it works while Nimbus is down.
func (authorized authorizingCaller) permitReading(ctx context.Context, topologyID string, readers auth.TopologyACL) error {
	request := auth.Request{Method: storm.GetTopologyInfo.Name, Permission: auth.ViewTopology, Ref: auth.TopologyRef{ID: topologyID}}
	return authorized.Permit(ctx, request, func(context.Context, auth.TopologyRef) (auth.TopologyACL, error) { return readers, nil })
}

// authorizeRequests requires the permission to view the cluster for every request but a health probe, and an
// administrator for /metrics. It covers what is served from memory, which no call of Nimbus would check.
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
