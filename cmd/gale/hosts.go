package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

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
