package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/observe/hostcheck"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor"
)

func init() { register(hostsVerb, drainVerb, killWorkersVerb, nodeHealthCheckVerb) }

func hostsVerb() *cli.Command {
	return &cli.Command{
		Name:   "hosts",
		Usage:  "list the hosts, with their slots and workers",
		Flags:  []cli.Flag{jsonFlag()},
		Before: wantArgs(0, 0),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			hosts, err := gale.GetHosts.Call(ctx, nimbus, thrift.Void{})
			if err != nil {
				return err
			}
			var text strings.Builder
			table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "Host\tState\tSlots\tWorkers\tTopologies")
			for _, h := range hosts {
				fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", h.Name, hostState(h), h.Slots, h.Workers, strings.Join(h.Topologies, ","))
			}
			_ = table.Flush() // a builder does not fail
			return output(c, append([]gale.Host{}, hosts...), text.String())
		}),
	}
}

func hostState(h gale.Host) string {
	switch {
	case h.Drained:
		return "drained"
	case h.Blacklisted:
		return "blacklisted"
	case h.Slots == 0:
		return "away"
	}
	return "ready"
}

func drainVerb() *cli.Command {
	return &cli.Command{
		Name:      "drain",
		Usage:     "move the workers off a host, and keep new ones away",
		ArgsUsage: "HOST",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "let the host take workers again, also if it is blacklisted"}},
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			host, err := gale.Drain.Call(ctx, nimbus, gale.DrainArgs{Host: c.Args().First(), Undo: c.Bool("undo")})
			if c.Bool("undo") {
				return printOutcome(c, err, "%s takes workers again; gale rebalance moves running ones there", host.Name)
			}
			if err == nil && host.Workers > 0 {
				return fmt.Errorf("%s takes no new workers, but still has those of %s; they move once they can, and gale list says why not yet",
					host.Name, strings.Join(host.Topologies, ", "))
			}
			return printOutcome(c, err, "Drained host: %s", host.Name)
		}),
	}
}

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
