package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/profiling"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

var profileKinds = map[string]storm.ProfileAction{"cpu": storm.StopProfile, "heap": storm.DumpHeap, "stacks": storm.DumpStacks}

func profileVerb() *cli.Command {
	return &cli.Command{
		Name:      "profile",
		Usage:     "have a topology's workers write a profile beside their logs",
		ArgsUsage: "NAME cpu|heap|stacks",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "worker", Usage: "ask only the one at `HOST:PORT`"},
			&cli.IntFlag{Name: "seconds", Value: 30, Usage: "record the CPU for `SECONDS`"},
		},
		Before: wantArgs(2, 2),
		Action: withNimbus(profile),
	}
}

func profile(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	if _, err := intFlag(c, "seconds", 1); err != nil {
		return err
	}
	action, known := profileKinds[c.Args().Get(1)]
	switch {
	case !known:
		return fmt.Errorf("there is no profile %q; choose cpu, heap or stacks", c.Args().Get(1))
	case action != storm.StopProfile && c.IsSet("seconds"):
		return errors.New("--seconds has no effect on a dump; it is for cpu")
	}
	request := profiling.Request{Topology: c.Args().First(), Action: action, Duration: secondsFlag(c, "seconds")}
	if c.IsSet("worker") {
		request.Worker = new(c.String("worker"))
	}
	return profiling.Run(ctx, nimbus, request, func(r profiling.Result) error {
		if r.File == "" {
			return printOutcome(c, nil, "%s will write it to %s", r.Host, r.Dir)
		}
		return printOutcome(c, nil, "%s has written %s%s", r.Host, r.Dir, r.File)
	})
}
