package main

import (
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/supervisor"
)

func killWorkersVerb() *cli.Command {
	return &cli.Command{
		Name:   "kill_workers",
		Usage:  "stop this host's workers; a running supervisor starts them again",
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			cfg, err := daemonConf(c)
			if err != nil {
				return err
			}
			stopped, err := supervisor.StopWorkers(c.Context, cfg)
			return printOutcome(c, err, "Stopped workers: %d", stopped)
		},
	}
}
