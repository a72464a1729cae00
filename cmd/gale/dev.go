package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/cmd/gale/internal/dev"
	"github.com/gale/gale/internal/conf"
)

func devVerb() *cli.Command {
	return &cli.Command{
		Name:      "dev",
		Usage:     "run a whole cluster on loopback, and show a topology live",
		ArgsUsage: "[SOURCE [program arguments]]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "dir", Value: ".gale", Usage: "keep the cluster's state and logs in `DIRECTORY`"},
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
			// With ui.port=0 the cluster picks a free port. The 0 would then differ from the cluster's value, and Nimbus would
			// take it for a setting of the topology.
			delete(overrides, conf.UIPort.Name)
			if !c.Args().Present() {
				if err := refuseFlags(c, "without a source", "fresh"); err != nil {
					return err
				}
			}
			daemon.WarnOfUnusedSettings(cfg, "nimbus")
			daemon.WarnOfUnusedSettings(cfg, "supervisor")
			// If the terminal or a pipe is closed, this process must live on until it has stopped its workers.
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
