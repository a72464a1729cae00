package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func activateVerb() *cli.Command {
	return activationVerb("activate", "let a topology's spouts emit", "Activated", storm.Activate)
}

func deactivateVerb() *cli.Command {
	return activationVerb("deactivate", "pause a topology's spouts", "Deactivated", storm.Deactivate)
}

func activationVerb(verb, usage, outcome string, method thrift.Method[storm.NameArgs, thrift.Void]) *cli.Command {
	return &cli.Command{
		Name:      verb,
		Usage:     usage,
		ArgsUsage: "NAME",
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			_, err := method.Call(ctx, nimbus, storm.NameArgs{Name: c.Args().First()})
			return printTopologyOutcome(c, err, outcome, c.Args().First())
		}),
	}
}
