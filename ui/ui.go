// Package ui is the daemon that serves Storm's REST API, the web UI and Prometheus's metrics, and
// that raises alerts. It is a client of Nimbus, and keeps a week of history in storm.local.dir.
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

// Serve is like [Run] on a listener, which it closes. If that has the port of logviewer.port,
// it is this host's log viewer too.
func Serve(ctx context.Context, cfg conf.Config, listener net.Listener) error {
	defer listener.Close()
	cfg, err := conf.Check(cfg)
	if err == nil {
		err = cmp.Or(conf.CheckSecurity(cfg), thriftauth.NewNimbusDialer(cfg).Check())
	}
	if err != nil {
		return err
	}
	log, nimbus := slog.With("daemon", "ui"), nimbusclient.New(cfg)
	defer nimbus.Close()
	front, g, err := secure(cfg, nimbus)
	if err != nil {
		return err
	}
	logs := logview.NewClient(nimbus, cfg, conf.HTTPSettingsOf(cfg, "logviewer"))
	defer logs.Close()
	var permitLogs logview.Permit
	if front.RequiresLogin() {
		logs.Permit, permitLogs = g.PermitLogs, g.PermitLogs
	}
	watch := poller.New(nimbus, cfg, g.Restricts(), log)
	defer watch.Close()

	mux := http.NewServeMux()
	rest.Route(mux, watch.Refreshing(g), cfg)
	rest.RouteLastKnown(mux, watch.LastKnown(), cfg)
	pages.Pages{Conf: cfg, Nimbus: g, Monitor: watch, Logs: logs, MayRead: g.permitReading}.Route(mux)
	web.AddProbes(mux, "ui", func(context.Context) error { return watch.State().Err }, watch.Export)
	address, _ := netip.ParseAddrPort(listener.Addr().String()) // another kind of listener has no port
	if int(address.Port()) == conf.HTTPSettingsOf(cfg, "logviewer").Port {
		logview.AddRoutes(mux, cfg, permitLogs)
	}
	handler, err := front.Wrap(listener, g.admit(mux), log, "kill topologies, and read their logs")
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { watch.Run(ctx) })
	log.Info("listening", "address", listener.Addr())
	return web.Serve(ctx, listener, front.TLS, handler, log)
}

func secure(cfg conf.Config, nimbus thrift.Caller) (*httpauth.Server, guard, error) {
	front, siteErr := httpauth.New(cfg, "ui")
	authorizer, err := auth.New(cfg, conf.NimbusAuthorizer)
	if err = cmp.Or(siteErr, err); err == nil && authorizer.Restricts() && !front.RequiresLogin() {
		err = fmt.Errorf("%s would refuse every request, since nobody logs in to the UI: set ui.filter or ui.https.need.client.auth", conf.NimbusAuthorizer.Name)
	}
	return front, guard{authorizer, nimbus}, err
}
