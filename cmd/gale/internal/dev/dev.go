// Package dev runs a whole cluster in one process, on loopback, for gale dev. [Run] starts the daemons, and submits a
// topology if one is given.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/cmd/gale/internal/liveview"
	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/drpc"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus"
	"github.com/gale/gale/supervisor"
	"github.com/gale/gale/ui"
)

const loopback = "127.0.0.1"

// Options say what to run.
type Options struct {
	// Conf is the cluster's configuration. Its directories, hosts and store are overridden.
	Conf conf.Config
	// Dir holds the cluster's state and logs.
	Dir string
	// Package, if not empty, is the source of a topology. It is submitted with Args and Overrides, and shown live.
	Package   string
	Args      []string
	Overrides conf.Config

	// use, if set, is called in place of the submit once the cluster is ready. The cluster stops when it returns.
	use func(context.Context, conf.Config, *nimbusclient.Client) error

	Stdout, Stderr io.Writer
}

// Run runs Nimbus, a supervisor, the UI and a DRPC server until ctx ends, and then stops all workers.
func Run(ctx context.Context, o Options) error {
	cfg, err := confineToDir(o.Conf, o.Dir)
	if err != nil {
		return err
	}
	// If another cluster had Nimbus's port, the topology would be submitted to that cluster.
	address := nimbusclient.Seeds(cfg)[0]
	probe, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop the cluster that runs there, or choose a port with -c %s=PORT", err, conf.NimbusThriftPort.Name)
	} else if err != nil {
		return fmt.Errorf("%w; choose a port with -c %s=PORT", err, conf.NimbusThriftPort.Name)
	}
	if err := probe.Close(); err != nil {
		return err
	}

	screen := liveview.NewScreen(o.Stdout, o.Stderr)
	terminalLevel := slog.LevelInfo
	if o.Package != "" || o.use != nil {
		terminalLevel = slog.LevelWarn
	}
	stopLogs, err := logToFiles(cfg, slog.NewTextHandler(screen, &slog.HandlerOptions{Level: terminalLevel, ReplaceAttr: logfile.MaskAttr}))
	if err != nil {
		return err
	}
	defer stopLogs()
	cfg, stopZooKeeper, err := withZooKeeper(ctx, cfg)
	if err != nil {
		return err
	}
	defer stopZooKeeper()
	uiListener, err := listenForUI(cfg)
	if err != nil {
		return err
	}
	// The UI also serves the logs. Goroutines already read cfg, so each change makes a copy.
	uiPort := uiListener.Addr().(*net.TCPAddr).Port
	cfg = conf.Merge(cfg, conf.Config{conf.UIPort.Name: uiPort, conf.LogviewerPort.Name: uiPort})

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, groupCtx := errgroup.WithContext(ctx)
	if server, err := drpc.Listen(cfg); err == nil {
		group.Go(func() error { return server.Serve(groupCtx) })
	} else {
		// The port may belong to another cluster's DRPC server, whose requests these topologies must not take.
		cfg = conf.Merge(cfg, conf.Config{conf.DRPCServers.Name: nil})
		fmt.Fprintln(screen, "DRPC is off:", err)
	}
	group.Go(func() error { return ui.Serve(groupCtx, cfg, uiListener) })
	// Nimbus stops after the supervisor, whose workers may still call it while they stop.
	nimbusCtx, stopNimbus := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return nimbus.Run(nimbusCtx, cfg) })
	group.Go(func() error {
		defer stopNimbus()
		return supervisor.Run(groupCtx, cfg)
	})
	group.Go(func() error {
		client := nimbusclient.New(cfg)
		defer client.Close()
		if o.use != nil {
			defer stop()
		}
		if err := o.submitWhenReady(groupCtx, cfg, client, screen); groupCtx.Err() == nil {
			return err
		}
		return nil
	})
	return group.Wait()
}

// listenForUI opens the UI's port, or any free port if the default one is in use.
func listenForUI(cfg conf.Config) (net.Listener, error) {
	port := conf.UIPort.Get(cfg)
	listener, err := web.Listen(loopback, port, conf.UIPort.Name)
	if errors.Is(err, syscall.EADDRINUSE) && port == conf.UIPort.Get(nil) {
		listener, err = web.Listen(loopback, 0, conf.UIPort.Name)
	}
	return listener, err
}

// confineToDir returns a configuration that keeps the cluster's files in dir and its ports on loopback, whatever cfg
// says.
func confineToDir(cfg conf.Config, dir string) (conf.Config, error) {
	dir, err := filepath.Abs(dir)
	if conf.SupervisorSlotsPorts.Get(cfg) == "auto" && len(conf.SlotPorts(cfg)) < len(conf.SlotPorts(nil)) {
		cfg = conf.Merge(cfg, conf.Config{conf.SupervisorSlotsPorts.Name: nil})
	}
	return conf.Merge(cfg, conf.Config{
		conf.EmbeddedStore.Name:          filepath.Join(dir, "store.db"),
		conf.StormLocalDir.Name:          dir,
		conf.StormLogDir.Name:            filepath.Join(dir, "logs"),
		conf.HealthCheckDir.Name:         filepath.Join(dir, "healthchecks"),
		conf.WorkersArtifactsDir.Name:    nil,
		conf.BindHost.Name:               loopback,
		conf.StormLocalHostname.Name:     loopback,
		conf.NimbusSeeds.Name:            []any{loopback},
		conf.DRPCServers.Name:            []any{loopback},
		conf.SupervisorStopsWorkers.Name: true,
		conf.SupervisorThriftPort.Name:   0,
	}), err
}

// submitWhenReady waits for the supervisor to register, and prints the cluster's addresses. It then submits the
// topology, if there is one, and shows it until ctx ends.
func (o Options) submitWhenReady(ctx context.Context, cfg conf.Config, client *nimbusclient.Client, screen *liveview.Screen) error {
	err := pollUntil(ctx, func() (bool, error) {
		cluster, err := storm.GetClusterInfo.Call(ctx, client, thrift.Void{})
		return err == nil && len(cluster.Supervisors) > 0, nil
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(screen, "The UI is at http://%s:%d/\n", loopback, conf.UIPort.Get(cfg))
	if o.use != nil {
		return o.use(ctx, cfg, client)
	}
	fmt.Fprintf(screen, "Nimbus is ready on %s, with its data in %s. Ctrl-C stops the cluster.\n", nimbusclient.Seeds(cfg)[0], o.Dir)
	if o.Package == "" {
		return nil
	}
	name, err := o.resubmit(ctx, client, screen)
	if err != nil {
		return err
	}
	return liveview.Show(ctx, cfg, client, name, screen)
}

// resubmit builds the topology and submits it under its own name. It first kills a topology of that name, which an
// earlier run may have left.
func (o Options) resubmit(ctx context.Context, client *nimbusclient.Client, screen *liveview.Screen) (name string, err error) {
	fmt.Fprintf(screen, "Building %s\n", o.Package)
	packed, err := pack.Source{Path: o.Package, Args: o.Args, Local: true, Output: screen}.Pack(ctx, []string{submit.LocalPlatform})
	if err != nil {
		return "", err
	}
	defer packed.Close()
	name = nameSanitizer.Replace(packed.Name)
	_, err = storm.KillTopologyWithOpts.Call(ctx, client, storm.KillArgs{Name: name, Options: storm.KillOptions{WaitSecs: new(int32(0))}})
	if err == nil {
		err = pollUntil(ctx, func() (bool, error) {
			_, err := storm.GetTopologySummaryByName.Call(ctx, client, storm.NameArgs{Name: name})
			return false, err
		})
	}
	if _, gone := errors.AsType[*storm.NotAliveException](err); !gone {
		return "", err
	}
	if err = packed.Submit(ctx, client, name, o.Overrides, io.Discard); err == nil {
		checkpoints.ReportIfResumed(ctx, client, name, screen)
	}
	return name, err
}

// nameSanitizer replaces the characters that a topology's name may not have.
var nameSanitizer = strings.NewReplacer(".", "-", ":", "-", `\`, "-")

// pollUntil waits up to a minute for a condition. It polls often, because each step of the start takes only moments.
func pollUntil(ctx context.Context, condition func() (bool, error)) error {
	for timeout := time.After(time.Minute); ; {
		if ok, err := condition(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-timeout:
			return errors.New("the cluster is not ready after a minute")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
