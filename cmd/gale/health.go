package main

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/healthcheck"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func init() { register(verdictVerb) }

// healthTimeout keeps runs from piling up under cron while Nimbus hangs.
const healthTimeout = 15 * time.Second

func verdictVerb() *cli.Command {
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
			v := judgeCluster(c)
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

func judgeCluster(c *cli.Context) healthcheck.Report {
	cfg, err := clientConf(c)
	if _, wrong := count(c, "seconds", 1); err != nil || wrong != nil {
		return healthcheck.ErrorReport(gale.Unknown, errors.Join(err, wrong))
	}
	window := time.Duration(c.Int("seconds")) * time.Second
	ctx, cancel := context.WithTimeout(c.Context, window+metrics.MaxConfirmWait+healthTimeout)
	defer cancel()
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	e := healthcheck.Observation{Seeds: len(nimbusclient.Seeds(cfg)), Required: c.Args().Slice()}
	watch := metrics.Poller{Reader: metrics.Reader{Nimbus: nimbus}}
	e.Cluster, e.Readings, err = watch.PollUntilConfirmed(ctx, window, e.Required...)
	if errors.As(err, new(*storm.AuthorizationException)) {
		return healthcheck.ErrorReport(gale.Unknown, err)
	} else if err != nil {
		return healthcheck.ErrorReport(gale.Critical, err)
	}
	return e.Evaluate()
}
