package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func getErrorsVerb() *cli.Command {
	return &cli.Command{
		Name:      "get-errors",
		Usage:     "print the latest error of each component, as JSON",
		ArgsUsage: "NAME",
		Flags:     []cli.Flag{jsonFlag()},
		Before:    wantArgs(1, 1),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			name := c.Args().First()
			info, err := storm.GetTopologyInfoByNameWithOpts.Call(ctx, nimbus, storm.InfoByNameArgs{Name: name, Options: storm.GetInfoOptions{NumErrChoice: storm.OneError}})
			if _, gone := errors.AsType[*storm.NotAliveException](err); gone {
				return printJSON(c, map[string]string{"Failure": "No topologies running with name " + name})
			} else if err != nil {
				return err
			}
			latest := map[string]string{}
			for component, reports := range info.Errors {
				if len(reports) > 0 {
					latest[component] = reports[0].Error
				}
			}
			return printJSON(c, map[string]any{"Topology Name": info.Name, "Comp-Errors": latest})
		}),
	}
}
