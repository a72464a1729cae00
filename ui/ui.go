// Package ui is the daemon that serves Storm's REST API, the web UI and Prometheus's metrics, and
// that watches the alert rules. It is a client of Nimbus, and keeps nothing on disk.
package ui

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/logview"
	"github.com/gale/gale/internal/nimbusclient"
	"github.com/gale/gale/internal/web"
	"github.com/gale/gale/ui/internal/monitor"
	"github.com/gale/gale/ui/internal/pages"
	"github.com/gale/gale/ui/internal/rest"
)

// Run serves on ui.port until ctx ends, and then returns nil. It logs to slog's default logger.
func Run(ctx context.Context, cfg conf.Config) error {
	listener, err := web.Listen(cmp.Or(conf.UIHost.Get(cfg), conf.BindHost.Get(cfg)), conf.UIPort.Get(cfg), conf.UIPort.Name)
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
		err = web.CheckProtection(cfg, "ui.filter", "ui.https.port", "ui.users", "ui.groups")
	}
	if err != nil {
		return err
	}
	log, nimbus := slog.With("daemon", "ui"), nimbusclient.New(cfg)
	defer nimbus.Close()
	logs := logview.NewClient(nimbus, conf.LogviewerPort.Get(cfg))
	defer logs.Close()
	watch := monitor.New(nimbus, cfg, log)

	mux := http.NewServeMux()
	rest.Route(mux, nimbus, cfg)
	pages.Pages{Conf: cfg, Nimbus: nimbus, Monitor: watch, Logs: logs}.Route(mux)
	web.Probes(mux, "ui", func(context.Context) error { return watch.State().Err }, watch.Export)
	address, _ := netip.ParseAddrPort(listener.Addr().String()) // another kind of listener has no port
	if int(address.Port()) == conf.LogviewerPort.Get(cfg) {
		logview.Route(mux, cfg)
	}
	var handler http.Handler = mux
	if address.Addr().IsLoopback() {
		handler = onlyAsLocalhost(mux)
	}

	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { watch.Run(ctx) })
	log.Info("listening", "address", listener.Addr())
	return web.Serve(ctx, listener, handler, log)
}

// onlyAsLocalhost keeps out a site that points its own name at loopback, and so passes for the same origin.
func onlyAsLocalhost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, notAddress := netip.ParseAddr(host); notAddress != nil && host != "localhost" {
			web.Fail(w, web.Errorf(http.StatusForbidden, "on loopback the UI answers only as localhost or by address, not as %.100q; have a proxy send that Host", host))
			return
		}
		next.ServeHTTP(w, r)
	})
}
