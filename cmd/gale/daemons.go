package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/cmd/gale/internal/dev"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/nimbus"
	"github.com/gale/gale/supervisor"
	"github.com/gale/gale/ui"
)

func init() { register(nimbusVerb, supervisorVerb, uiVerb, logviewerVerb, devVerb) }

func nimbusVerb() *cli.Command {
	return daemonVerb("nimbus", "run the daemon that takes topologies and assigns their tasks", nimbus.Run)
}

func supervisorVerb() *cli.Command {
	return daemonVerb("supervisor", "run the daemon that starts this host's workers", supervisor.Run)
}

func uiVerb() *cli.Command {
	return daemonVerb("ui", "run the daemon of the web UI, the REST API, metrics and alerts", ui.Run)
}

func logviewerVerb() *cli.Command {
	return daemonVerb("logviewer", "run the daemon that serves this host's logs", logview.Run)
}

func daemonVerb(name, usage string, run func(context.Context, conf.Config) error) *cli.Command {
	return &cli.Command{
		Name:   name,
		Usage:  usage,
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			cfg, err := daemonConf(c)
			if err != nil {
				return err
			}
			return daemon.Run(c.Context, name, ownVersion(), cfg, func(ctx context.Context, cfg conf.Config) error {
				daemon.WarnOfUnusedSettings(cfg, name)
				return run(ctx, cfg)
			})
		},
	}
}

func devVerb() *cli.Command {
	return &cli.Command{
		Name:      "dev",
		Usage:     "run a whole cluster on loopback, and show a topology live",
		ArgsUsage: "[SOURCE [program arguments]]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "dir", Value: ".gale", Usage: "keep the cluster's state and logs in `FOLDER`"},
			freshFlag(),
		},
		Action: func(c *cli.Context) error {
			cfg, err := daemonConf(c)
			if err != nil {
				return err
			}
			overrides, err := overridesOf(c)
			if err != nil {
				return err
			}
			// The cluster takes a free port for 0, so Nimbus would see this as the topology's own wish.
			delete(overrides, conf.UIPort.Name)
			if !c.Args().Present() {
				if err := refuseFlags(c, "without a source", "fresh"); err != nil {
					return err
				}
			}
			daemon.WarnOfUnusedSettings(cfg, "nimbus")
			daemon.WarnOfUnusedSettings(cfg, "supervisor")
			// A closed terminal or pipe must not end this process before its workers.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
			defer stop()
			return dev.Run(ctx, dev.Options{
				Conf:      cfg,
				Dir:       c.String("dir"),
				Package:   c.Args().First(),
				Args:      c.Args().Tail(),
				Overrides: overrides,
				Stdout:    c.App.Writer,
				Stderr:    c.App.ErrWriter,
			})
		},
	}
}
