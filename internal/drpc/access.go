package drpc

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// access holds the authentication of the server's three ports, and their authorizer.
type access struct {
	authorizer                       auth.Authorizer
	clientSecurity, topologySecurity thriftauth.ServerSecurity
	httpAuth                         *httpauth.Server
}

// Check returns the error that [Run] would for an invalid cfg, or for the files that it names. It binds no port, and
// writes nothing.
func Check(cfg conf.Config) error {
	a, err := newAccess(cfg)
	if err == nil && a.topologySecurity.Identifies() {
		err = store.Check(cfg)
	}
	if err == nil && a.httpAuth.Port > 0 {
		err = a.httpAuth.CheckBindHost(conf.BindHost.Get(cfg))
	}
	return err
}

func newAccess(cfg conf.Config) (a access, _ error) {
	var errs [4]error
	a.authorizer, errs[0] = auth.New(cfg, conf.DRPCAuthorizer)
	a.clientSecurity, errs[1] = thriftauth.NewServerSecurity(cfg, conf.DRPCTransport)
	a.topologySecurity, errs[2] = thriftauth.NewServerSecurity(cfg, conf.DRPCInvocationsTransport)
	a.httpAuth, errs[3] = httpauth.New(cfg, "drpc")
	return a, cmp.Or(conf.CheckSecurity(cfg), cmp.Or(errs[:]...))
}

// enableWorkerTokens lets workers log in with their tokens, if the invocations port requires a login. For that it opens
// the cluster's store, which holds the signing keys.
func (a *access) enableWorkerTokens(ctx context.Context, cfg conf.Config, log *slog.Logger) (closeStore func(), _ error) {
	if !a.topologySecurity.Identifies() {
		return func() {}, nil
	}
	nodes, err := store.Open(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	closeStore = func() { _ = nodes.Close() }
	state, err := layouts.Open(ctx, nodes, cfg)
	if err != nil {
		closeStore()
		return nil, err
	}
	a.topologySecurity.Tokens = thriftauth.NewTokenVerifier(cfg, state.Credentials, token.DRPC)
	return closeStore, nil
}

func (a access) warnIfExposed(log *slog.Logger, listener net.Listener, security thriftauth.ServerSecurity, risk string) {
	if !security.Authenticates() {
		auth.WarnIfExposed(log, listener, risk, conf.ThriftTransport.Name)
	}
}

// guard returns the authorization check of both Thrift ports. It treats any method that it does not know as an answer
// to a request, and checks the function of that request.
func (a access) guard(b *broker) func(context.Context, string, any) error {
	return func(ctx context.Context, method string, args any) error {
		function := auth.FirstStringArg(args)
		switch method {
		case storm.Execute.Name, storm.FetchRequest.Name, gale.AwaitRequest.Name:
		default:
			waiting, late := b.find(function)
			if late || !a.authorizer.Restricts() {
				return nil
			}
			// Ids are predictable, so a request with this id could arrive between this check and the handler.
			if waiting == nil {
				return &storm.AuthorizationException{Msg: "this server has had no request with that id"}
			}
			function = waiting.function
		}
		return a.authorizer.PermitFunction(ctx, function, method != storm.Execute.Name)
	}
}
