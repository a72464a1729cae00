package main

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/confcheck"
	"github.com/gale/gale/internal/drpc"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/nimbus"
	"github.com/gale/gale/supervisor"
	"github.com/gale/gale/ui"
)

func confVerb() *cli.Command {
	return &cli.Command{
		Name:  "conf",
		Usage: "examine the configuration",
		Subcommands: []*cli.Command{{
			Name:      "check",
			Usage:     "say who honours each key; fail if one is misspelt or refused, or a daemon would not start",
			ArgsUsage: "[FILE]",
			Flags: []cli.Flag{
				&cli.StringSliceFlag{Name: "daemon", Usage: "run the start-up checks of `NAME`", DefaultText: "all"},
				jsonFlag(),
			},
			Before: wantArgs(0, 1),
			Action: checkConf,
		}},
	}
}

// startChecks are the checks that the daemons make when they start, in the order in which they are shown.
var startChecks = []confcheck.Daemon{
	{Name: "nimbus", Check: nimbus.Check},
	{Name: "supervisor", Check: supervisor.Check},
	{Name: "ui", Check: ui.Check},
	{Name: "logviewer", Check: logview.Check},
	{Name: "drpc", Check: drpc.Check},
}

func checkConf(c *cli.Context) error {
	s := confSources(c)
	if c.Args().Present() {
		if c.IsSet(configFlag) {
			return fmt.Errorf("name one file, with or without --%s", configFlag)
		}
		s.File = c.Args().First()
	}
	report, err := confcheck.Run(s, startChecks, c.StringSlice("daemon"))
	if err != nil {
		return err
	}
	return cmp.Or(output(c, report.Findings, report.String()), report.Err())
}
