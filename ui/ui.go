// Package ui is the daemon that serves Storm's REST API, the web UI and Prometheus metrics, and that raises alerts.
// It is a Thrift client of Nimbus, and keeps a week of history under storm.local.dir.
//
// [Serve] wires up its parts, which are under internal/:
//
//   - rest answers Storm's /api/v1 by calling Nimbus for each request.
//   - poller polls Nimbus for the metrics that the pages, the alerts and Prometheus share.
//   - alert decides which alerts fire, and posts them to a webhook.
//   - historystore keeps the charts, alerts and events on disk.
//   - pages serves the web UI and its JSON, and flame builds its flame graphs.
package ui

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/ui/internal/pages"
	"github.com/gale/gale/ui/internal/poller"
	"github.com/gale/gale/ui/internal/rest"
)

// Run serves on ui.port until ctx ends, and then returns nil. It logs to slog's default logger.
func Run(ctx context.Context, cfg conf.Config) error {
	own := conf.HTTPSettingsOf(cfg, "ui")
	listener, err := web.Listen(cmp.Or(conf.UIHost.Get(cfg), conf.BindHost.Get(cfg)), own.Port, own.PortKey)
	if err != nil {
		return err
	}
	return Serve(ctx, cfg, listener)
}

// Serve is like [Run], but on a given listener, which it closes. If the listener's port is logviewer.port, the UI is
// this host's log viewer too.
func Serve(ctx context.Context, cfg conf.Config, listener net.Listener) error {
	defer listener.Close()
	cfg, err := conf.Check(cfg)
	if err == nil {
		err = cmp.Or(conf.CheckSecurity(cfg), thriftauth.NewNimbusDialer(cfg).Check())
	}
	if err != nil {
		return err
	}
	log := slog.With("daemon", "ui")
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	httpAuth, authorized, err := newSecurity(cfg, nimbus)
	if err != nil {
		return err
	}
	host, err := plugins.Start(ctx, cfg, authorizerPlugins(cfg), conf.UIChildopts.Get(cfg), log)
	if err != nil {
		return err
	} else if host != nil {
		defer host.Close()
		authorized.Authorizer = authorized.WithPlugin(host)
	}
	logs := logview.NewClient(nimbus, cfg, conf.HTTPSettingsOf(cfg, "logviewer"))
	defer logs.Close()
	var permitLogs logview.Permit
	if httpAuth.RequiresLogin() {
		logs.Permit, permitLogs = authorized.PermitLogs, authorized.PermitLogs
	}
	poll := poller.New(nimbus, cfg, authorized.Restricts(), log)
	defer poll.Close()

	mux := http.NewServeMux()
	rest.Route(mux, poll.RefreshAfterActions(authorized), cfg)
	rest.RouteLastKnown(mux, poll.LastKnown(), cfg)
	pages.Pages{Conf: cfg, Nimbus: authorized, Poller: poll, Logs: logs, MayRead: authorized.permitReading}.Route(mux)
	web.AddProbes(mux, "ui", func(context.Context) error { return poll.State().Err }, poll.Export)
	address, _ := netip.ParseAddrPort(listener.Addr().String()) // A listener that is not TCP gives port 0.
	if int(address.Port()) == conf.HTTPSettingsOf(cfg, "logviewer").Port {
		logview.AddRoutes(mux, cfg, permitLogs)
	}
	handler, err := httpAuth.Wrap(listener, authorized.authorizeRequests(mux), log, "kill topologies, and read their logs")
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	defer polling.Wait()
	defer cancel()
	polling.Go(func() { poll.Run(ctx) })
	log.Info("listening", "address", listener.Addr())
	return web.Serve(ctx, listener, httpAuth.TLS, handler, log)
}

// newSecurity returns what authenticates the UI's HTTP requests, and what authorizes them.
func newSecurity(cfg conf.Config, nimbus thrift.Caller) (*httpauth.Server, authorizingCaller, error) {
	httpAuth, siteErr := httpauth.New(cfg, "ui")
	authorizer, err := auth.New(cfg, conf.NimbusAuthorizer)
	if err = cmp.Or(siteErr, err); err == nil && authorizer.NeedsLogins() && !httpAuth.RequiresLogin() {
		err = fmt.Errorf("%s would refuse every request, since nobody logs in to the UI: set ui.filter or ui.https.need.client.auth", conf.NimbusAuthorizer.Name)
	}
	return httpAuth, authorizingCaller{authorizer, nimbus}, err
}
