// Package nimbus is the master daemon: it takes topologies from clients, stores them, and tells the supervisors
// what to run.
//
// Start at [Run]. This package opens the ports, stands for election (election.go), authorizes each call
// (authorize.go), and binds the Thrift methods (service.go) to the services of the package leader, which does the
// work.
package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader"
	"github.com/gale/gale/nimbus/internal/leader/notifier"
	"github.com/gale/gale/nimbus/internal/replica"
)

// Run serves until ctx ends, and then returns nil. It logs to slog's default logger.
//
// It fails if cfg asks for security that gale lacks, or if the stored state holds topologies that it cannot take
// over.
func Run(ctx context.Context, cfg conf.Config) error {
	cfg, err := checkConf(cfg)
	if err != nil {
		return err
	}
	for log := slog.With("daemon", "nimbus"); ; {
		var listener net.Listener
		if !conf.NimbusTLSOnly.Get(cfg) {
			listener, err = listen(cfg, conf.NimbusPort(cfg), conf.NimbusThriftPort.Name)
			if err != nil {
				return err
			}
		}
		err = serve(ctx, cfg, listener, log)
		if ctx.Err() != nil {
			return nil
		} else if !errors.Is(err, errStateReplaced) {
			return err
		}
		log.Warn("starting again; the earlier state's blobs stay on disk", "cause", err)
	}
}

// Check fails as [Run] would for an error in cfg, or in the files that it names. It binds no port, and changes
// no file.
func Check(cfg conf.Config) error {
	cfg, err := checkConf(cfg)
	if err != nil {
		return err
	}
	_, err = configure(cfg, slog.New(slog.DiscardHandler))
	if err := cmp.Or(err, store.Check(cfg)); err != nil {
		return err
	}
	return plugins.Check(context.Background(), cfg, conf.JavaPlugins(cfg))
}

func checkConf(cfg conf.Config) (conf.Config, error) {
	cfg, err := conf.Check(conf.Merge(conf.Defaults(), cfg))
	if err != nil {
		return nil, err
	}
	return cfg, cmp.Or(conf.CheckSecurity(cfg), pacemaker.Check(cfg))
}

// A daemon holds what lives from Nimbus's start to its stop, whether or not it leads.
type daemon struct {
	leader.Dependencies
	started   time.Time
	inbox     *blobs.Inbox
	downloads *blobs.Downloads
	mirror    *replica.Mirror
	current   currentLeader
	reads     singleflight.Group
	// jstorm is the address of the service for JStorm's clients, or zero.
	jstorm cluster.Address
	// leaderJobs run in each term, beside the leader's own work.
	leaderJobs []func(*leader.Leader)
	security   portSecurity
}

func (d *daemon) tlsPort() int32 { return int32(conf.NimbusTLSPort.Get(d.Policy.Conf)) }

// serve runs one daemon until ctx ends. listener is nil if Nimbus speaks only TLS.
func serve(ctx context.Context, cfg conf.Config, listener net.Listener, log *slog.Logger) error {
	if listener != nil {
		defer listener.Close()
	}
	d, err := newDaemon(cfg, log)
	if err != nil {
		return err
	}
	if err := d.startPlugins(ctx); err != nil {
		return err
	}
	defer d.Plugins.Close()
	tlsListener, err := listen(cfg, int(d.tlsPort()), conf.NimbusTLSPort.Name)
	if err != nil {
		return err
	} else if tlsListener != nil {
		defer tlsListener.Close()
	}
	jstormListener, err := d.listenForJStorm(cfg)
	if err != nil {
		return err
	} else if jstormListener != nil {
		defer jstormListener.Close()
	}
	nodes, err := store.Open(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer nodes.Close()
	d.State, err = layouts.Open(ctx, nodes, cfg)
	if err != nil {
		return err
	}
	d.chooseDialect()
	if err := d.openBlobs(ctx); err != nil {
		return err
	}
	defer d.Blobs.Close()
	defer d.downloads.Close()
	if err := d.State.Nimbuses.Announce(ctx, cluster.Nimbus{Address: d.Self, TLSPort: d.tlsPort(), Version: stormwire.Version, Started: d.started}); err != nil {
		return err
	}
	d.acceptWorkerTokens(cfg)

	group, ctx := errgroup.WithContext(ctx)
	open := func(listener net.Listener, security thriftauth.ServerSecurity, message string) {
		if listener != nil {
			d.warnIfExposed(listener, security)
			log.Info(message, "address", listener.Addr(), "name", d.Self)
			group.Go(func() error { return security.Apply(d.server()).Serve(ctx, listener) })
		}
	}
	open(listener, d.security.plain, "listening")
	open(tlsListener, d.security.secure, "listening for TLS")
	group.Go(func() error { return d.serveJStorm(ctx, cfg, jstormListener) })
	group.Go(func() error { return d.campaign(ctx) })
	group.Go(func() error { return d.watchIdentity(ctx) })
	group.Go(func() error { d.mirror.FollowJava(ctx); return nil })
	group.Go(func() error { return d.expireTransfers(ctx) })
	group.Go(func() error { d.Notifier.Run(ctx); return nil })
	return group.Wait()
}

// startPlugins starts a JVM for the user's own classes, if any is configured.
func (d *daemon) startPlugins(ctx context.Context) (err error) {
	cfg := d.Policy.Conf
	d.Plugins, err = plugins.Start(ctx, cfg, conf.JavaPlugins(cfg), conf.NimbusChildopts.Get(cfg), d.Log)
	if d.Plugins != nil {
		d.Auth, d.Policy.Validator, d.Notifier = d.Auth.WithPlugin(d.Plugins), d.Plugins, notifier.New(d.Plugins, d.Log)
	}
	return err
}

// configure builds a daemon from cfg. It writes nothing, so that [Check] can use it.
func configure(cfg conf.Config, log *slog.Logger) (_ *daemon, err error) {
	d := &daemon{started: time.Now()}
	d.Log, d.Policy = log, admission.Policy{Conf: cfg, User: userName(), Client: dialect.StormClient{}}
	d.Auth, err = auth.New(cfg, conf.NimbusAuthorizer)
	if err := cmp.Or(err, d.Auth.CheckDaemonUsers()); err != nil {
		return nil, err
	}
	d.security, err = newPortSecurity(cfg, d.Auth)
	if err != nil {
		return nil, err
	}
	d.Policy.Logins = d.security.plain.Identifies() || d.security.secure.Identifies()
	d.Self.Port = int32(conf.NimbusPort(cfg))
	d.Self.Host, err = conf.DaemonHost(cfg, conf.NimbusUseIP)
	if err != nil {
		return nil, err
	}
	d.LocalDir, err = filepath.Abs(conf.StormLocalDir.Get(cfg))
	if err != nil {
		return nil, err
	}
	return d, nil
}

func newDaemon(cfg conf.Config, log *slog.Logger) (*daemon, error) {
	d, err := configure(cfg, log)
	if err != nil {
		return nil, err
	}
	// Beside the inbox, this directory holds the dialect's legacy files.
	own := filepath.Join(d.LocalDir, "nimbus")
	if err = fileperm.MkdirPrivate(own); err == nil {
		d.inbox, err = blobs.NewInbox(filepath.Join(own, "inbox"), cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.StormLocalDir.Name, err)
	}
	return d, nil
}

// openBlobs opens the blob store on disk. It needs the stored state, whose id tells this cluster's files from
// another's.
func (d *daemon) openBlobs(ctx context.Context) error {
	identity, err := d.State.Nimbuses.ClusterID(ctx)
	if err != nil {
		return err
	}
	files, err := blobs.OpenStore(cmp.Or(conf.BlobstoreDir.Get(d.Policy.Conf), d.LocalDir), identity)
	if err != nil {
		return fmt.Errorf("%s or %s: %w", conf.BlobstoreDir.Name, conf.StormLocalDir.Name, err)
	}
	d.Blobs = &replica.Local{Store: files, State: d.State, Cluster: identity, Self: d.Self, Dialer: thriftauth.NewNimbusDialer(d.Policy.Conf), Log: d.Log, BlobSource: d.Dialect.BlobSource}
	d.mirror = replica.NewMirror(d.Blobs)
	d.downloads = blobs.NewDownloads(files, conf.NimbusFileCopyExpirationSecs.Duration(d.Policy.Conf))
	return nil
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}

func (d *daemon) expireTransfers(ctx context.Context) error {
	ticker := time.NewTicker(conf.NimbusMonitorFreqSecs.Duration(d.Policy.Conf))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			d.downloads.Expire(now)
			if err := d.inbox.Expire(now); err != nil {
				d.Log.Warn("cannot clean the inbox", "error", err)
			}
		}
	}
}
