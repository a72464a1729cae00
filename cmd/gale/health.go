package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/healthcheck"
	"github.com/gale/gale/internal/thrift/gale"
)

func healthVerb() *cli.Command {
	return &cli.Command{
		Name:      "health",
		Usage:     "check the cluster, and exit with 0 (ok), 1 (warning), 2 (critical) or 3 (unknown)",
		ArgsUsage: "[NAME]...",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "q", Aliases: []string{"quiet"}, Usage: "print nothing when all is well"},
			&cli.IntFlag{Name: "seconds", Value: 3, Usage: "watch for at least `SECONDS`"},
			jsonFlag(),
		},
		Action: func(c *cli.Context) error {
			v := checkHealth(c)
			if v.Level == gale.OK && c.Bool("q") {
				return nil
			}
			if err := output(c, v, v.String()); err != nil || v.Level == gale.OK {
				return err
			}
			return cli.Exit("the health is "+v.Level.String(), int(v.Level))
		},
	}
}

func checkHealth(c *cli.Context) healthcheck.Report {
	cfg, confErr := clientConf(c)
	_, flagErr := intFlag(c, "seconds", 1)
	if err := errors.Join(confErr, flagErr); err != nil {
		return healthcheck.ErrorReport(gale.Unknown, err)
	}
	return healthcheck.Run(c.Context, cfg, secondsFlag(c, "seconds"), c.Args().Slice())
}
