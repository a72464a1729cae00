package main

import (
	"context"
	"errors"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/deadletters"
	"github.com/gale/gale/internal/thrift"
)

func deadLettersVerb() *cli.Command {
	return &cli.Command{
		Name:        "dead-letters",
		Usage:       "list or export the records that a topology could not work off",
		ArgsUsage:   "NAME",
		Description: "NAME is a topology's, running or killed, or else the folder that a local run has named.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "export all, as lines of JSON"},
			&cli.BoolFlag{Name: "delete", Usage: "remove those that were exported"},
			&cli.UintFlag{Name: "limit", Value: 20, Usage: "list the newest `N`"},
		},
		Before: wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			if c.Bool("delete") && !c.Bool("json") {
				return errors.New("--delete removes what --json has exported, so give both; to discard them, send the output to /dev/null")
			}
			if c.Bool("json") {
				if err := refuseFlags(c, "with --json, which exports all", "limit"); err != nil {
					return err
				}
			}
			letters, err := deadletters.Read(ctx, nimbus, c.Args().First())
			if err != nil {
				return err
			} else if !c.Bool("json") {
				return deadletters.List(letters, max(int(min(c.Uint("limit"), math.MaxInt32)), 1), c.App.Writer)
			}
			if err := deadletters.Export(letters, c.App.Writer); err != nil || !c.Bool("delete") {
				return err
			}
			return letters.Delete(ctx)
		}),
	}
}
