package nimbus

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/jstormd"
)

// listenForJStorm opens nimbus.thrift.port for JStorm's clients, if this is a JStorm cluster. Storm's and gale's
// services then have another port.
func (d *daemon) listenForJStorm(cfg conf.Config) (listener net.Listener, err error) {
	if !conf.IsJStorm(cfg) {
		return nil, nil
	}
	port := conf.NimbusThriftPort.Get(cfg)
	listener, err = net.Listen("tcp", net.JoinHostPort(conf.BindHost.Get(cfg), strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; is JStorm's Nimbus running? If not, check %s, which must differ from gale.nimbus.storm.port", err, conf.NimbusThriftPort.Name)
	}
	d.jstorm = cluster.Address{Host: d.Self.Host, Port: int32(port)}
	d.leaderJobs = append(d.leaderJobs, jstormd.WatchMasters)
	return listener, nil
}

// chooseDialect goes by the layout of the stored state, which overrules the configuration.
func (d *daemon) chooseDialect() {
	d.Dialect = dialect.Of(d.State.Layout, d.LocalDir)
	d.Policy.Dialect = d.Dialect
	if conf.IsJStorm(d.Policy.Conf) && d.Dialect.Family() != jvm.JStorm {
		d.Log.Warn("the stored state has Storm's layout, so JStorm's clients can submit only shell components")
		d.Policy.Conf = conf.Merge(d.Policy.Conf, conf.Config{conf.Dialect.Name: nil})
	}
}

func (d *daemon) serveJStorm(ctx context.Context, cfg conf.Config, listener net.Listener) error {
	if listener == nil {
		return nil
	}
	d.Log.Info("listening for JStorm's clients", "address", listener.Addr(), "name", d.jstorm)
	d.warnIfExposed(listener, d.security.plain)
	return d.security.plain.Apply(d.jstormServer(cfg)).Serve(ctx, listener)
}

func (d *daemon) jstormServer(cfg conf.Config) *thrift.Server {
	s := service{daemon: d}
	return jstormd.NewServer(jstormd.Nimbus{
		Conf: cfg, Layout: d.State.Layout, Self: d.jstorm, Started: d.started, Log: d.Log, Inbox: d.inbox, Downloads: d.downloads,
		RequireLeader: d.requireLeader, GetLeader: s.getLeader, Standbys: s.standbys, Guard: d.authorize,
	})
}

// awaitLeadership blocks until this Nimbus has won the election among gale's Nimbuses. On a JStorm cluster it must
// then also win JStorm's own election.
func (d *daemon) awaitLeadership(ctx context.Context) (context.Context, error) {
	leading, err := d.State.Nimbuses.Lead(ctx, d.Self)
	if err != nil || d.jstorm.Port == 0 {
		return leading, err
	}
	return jstormlayout.BecomeMaster(leading, d.State.Layout.Store(), d.jstorm)
}
