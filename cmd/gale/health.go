package main

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/verdict"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/internal/nimbusclient"
	"github.com/gale/gale/internal/pause"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

func init() { register(verdictVerb) }

// healthTimeout keeps runs from piling up under cron while Nimbus hangs.
const healthTimeout = 30 * time.Second

func verdictVerb() *cli.Command {
	return &cli.Command{
		Name:      "health",
		Usage:     "check the cluster, and exit with 0 (ok), 1 (warning), 2 (critical) or 3 (unknown)",
		ArgsUsage: "[NAME]...",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "q", Aliases: []string{"quiet"}, Usage: "print nothing when all is well"},
			&cli.IntFlag{Name: "seconds", Value: 3, Usage: "count failures for `SECONDS`"},
			jsonFlag(),
		},
		Action: func(c *cli.Context) error {
			v := judgeCluster(c)
			if v.Level == verdict.OK && c.Bool("q") {
				return nil
			}
			if err := output(c, v, v.String()); err != nil || v.Level == verdict.OK {
				return err
			}
			return cli.Exit("the health is "+v.Level.String(), int(v.Level))
		},
	}
}

func judgeCluster(c *cli.Context) verdict.Verdict {
	cfg, err := clientConf(c)
	if _, wrong := count(c, "seconds", 1); err != nil || wrong != nil {
		return verdict.Failure(verdict.Unknown, errors.Join(err, wrong))
	}
	window := time.Duration(c.Int("seconds")) * time.Second
	ctx, cancel := context.WithTimeout(c.Context, window+healthTimeout)
	defer cancel()
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	e := verdict.Evidence{Seeds: len(nimbusclient.Seeds(cfg)), Wanted: c.Args().Slice()}
	if err := gatherEvidence(ctx, nimbus, window, &e); err != nil {
		return verdict.Failure(verdict.Critical, err)
	}
	return e.Judge()
}

func gatherEvidence(ctx context.Context, nimbus thrift.Caller, window time.Duration, e *verdict.Evidence) (err error) {
	watch := meter.Watch{Reader: meter.Reader{Nimbus: nimbus}}
	if e.Cluster, e.Readings, err = watch.Next(ctx, e.Wanted...); err == nil && len(e.Readings) > 0 {
		pause.For(ctx, window)
		e.Cluster, e.Readings, err = watch.Next(ctx, e.Wanted...)
	}
	e.Now, e.Errors = time.Now(), map[string]map[string][]storm.ErrorInfo{}
	for _, r := range e.Readings {
		info, err := storm.GetTopologyInfoWithOpts.Call(ctx, nimbus, storm.InfoArgs{ID: r.ID, Options: storm.GetInfoOptions{NumErrChoice: storm.OneError}})
		if err != nil && !errors.As(err, new(*storm.NotAliveException)) {
			return err
		}
		e.Errors[r.ID] = info.Errors
	}
	return err
}
