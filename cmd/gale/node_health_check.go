package main

import (
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/observe/hostcheck"
)

func nodeHealthCheckVerb() *cli.Command {
	return &cli.Command{
		Name:   "node-health-check",
		Usage:  "run this host's health checks",
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			cfg, err := daemonConf(c)
			if err != nil {
				return err
			}
			return printOutcome(c, hostcheck.Check(c.Context, cfg), "The supervisor healthchecks succeeded.")
		},
	}
}
