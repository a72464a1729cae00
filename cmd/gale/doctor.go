package main

import (
	"context"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/advice/collect"
	"github.com/gale/gale/internal/thrift"
)

func doctorVerb() *cli.Command {
	return &cli.Command{
		Name:      "doctor",
		Usage:     "say what limits a topology, or what is amiss in the cluster and on this host",
		ArgsUsage: "[NAME]",
		Flags:     []cli.Flag{watchFlag(), jsonFlag()},
		Before:    wantArgs(0, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			report, err := diagnose(ctx, c, nimbus)
			if err != nil {
				return err
			}
			// Findings quote a topology's errors and keys, which may hold control characters.
			lines := strings.Split(report.String(), "\n")
			for i, line := range lines {
				lines[i] = console.Printable(line)
			}
			return output(c, report, strings.Join(lines, "\n"))
		}),
	}
}

func diagnose(ctx context.Context, c *cli.Context, nimbus thrift.Caller) (advice.Report, error) {
	if c.NArg() == 1 {
		return collect.DiagnoseTopology(ctx, nimbus, c.Args().First(), c.Duration("watch"))
	}
	if err := refuseFlags(c, "without a topology's name", "watch"); err != nil {
		return advice.Report{}, err
	}
	cfg, err := daemonConf(c)
	if err != nil {
		return advice.Report{}, err
	}
	return collect.DiagnoseCluster(ctx, nimbus, cfg, stormclient.FindHome(os.Args[0])), nil
}
