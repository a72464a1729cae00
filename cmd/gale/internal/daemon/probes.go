package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// runWithProbes runs a daemon. If gale.metrics.ports gives it a port, its metrics and its health probes are served
// there over HTTP meanwhile. That is for the daemons that otherwise speak only Thrift.
func runWithProbes(ctx context.Context, daemon string, cfg conf.Config, run func(context.Context, conf.Config) error) error {
	port, wanted := conf.MetricsPorts.Get(cfg)[daemon]
	if !wanted {
		return run(ctx, cfg)
	}
	listener, err := web.Listen(conf.BindHost.Get(cfg), port, conf.MetricsPorts.Name)
	if err != nil {
		return err
	}
	ready := map[string]func(context.Context, conf.Config) error{"nimbus": nimbusReady, "supervisor": supervisorReady, "drpc": drpcReady}[daemon]
	mux := http.NewServeMux()
	web.AddProbes(mux, daemon, func(ctx context.Context) error { return ready(ctx, cfg) }, nil)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return web.Serve(ctx, listener, nil, mux, slog.With("daemon", daemon)) })
	group.Go(func() error {
		defer stop()
		return run(ctx, cfg)
	})
	return group.Wait()
}

func ownHost(cfg conf.Config) string {
	host := conf.BindHost.Get(cfg)
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		return "localhost"
	}
	return host
}

// nimbusReady succeeds once this host's Nimbus knows the leader, so a standby is ready too.
func nimbusReady(ctx context.Context, cfg conf.Config) error {
	dialer, host := thriftauth.NewNimbusDialer(cfg), ownHost(cfg)
	if dialer.UsesTLS() || conf.TransportOf(cfg, conf.NimbusTransport) == conf.KerberosTransport {
		// A certificate or a Kerberos principal is valid for the host's name, and not for localhost.
		host, _ = conf.HostName(cfg)
	}
	self := dialer.Dial(dialer.Address(host, int32(conf.NimbusThriftPort.Get(cfg)), 0))
	defer self.Close()
	_, err := storm.GetLeader.Call(ctx, self, thrift.Void{})
	return err
}

func supervisorReady(ctx context.Context, cfg conf.Config) error {
	host, err := conf.HostName(cfg)
	if err != nil {
		return err
	}
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	cluster, err := storm.GetClusterInfo.Call(ctx, nimbus, thrift.Void{})
	if err == nil && !slices.ContainsFunc(cluster.Supervisors, func(s storm.SupervisorSummary) bool { return s.Host == host }) {
		err = errors.New("the leading Nimbus lists no supervisor on " + host)
	}
	return err
}

func drpcReady(ctx context.Context, cfg conf.Config) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ownHost(cfg), strconv.Itoa(conf.DRPCPort.Get(cfg))))
	if err != nil {
		return err
	}
	return connection.Close()
}
