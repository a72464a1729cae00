package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/container"
	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/drpc"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/nimbus"
	"github.com/gale/gale/supervisor"
	"github.com/gale/gale/ui"
)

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

func drpcVerb() *cli.Command {
	return daemonVerb("drpc", "run the daemon that passes clients' calls to topologies", drpc.Run)
}

func daemonVerb(name, usage string, run func(context.Context, conf.Config) error) *cli.Command {
	return &cli.Command{
		Name:   name,
		Usage:  usage,
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			cfg, err := startConf(c, name)
			if err != nil {
				return err
			}
			return daemon.Run(c.Context, name, ownVersion(), cfg, func(ctx context.Context, cfg conf.Config) error {
				daemon.WarnOfUnusedSettings(cfg, name)
				return run(ctx, conf.ForDaemon(cfg, name))
			})
		},
	}
}

// startConf loads the configuration with which a daemon starts. A supervisor's is fitted to its container.
func startConf(c *cli.Context, name string) (conf.Config, error) {
	if name != "supervisor" {
		return daemonConf(c)
	}
	s := confSources(c)
	s.Limits = container.Limits()
	if container.IsMainProcess() {
		// The workers cannot outlive the container, and would otherwise be killed without warning.
		s.Options = slices.Concat(s.Options, []string{conf.SupervisorStopsWorkers.Name + "=true"})
	}
	return conf.Load(s)
}
