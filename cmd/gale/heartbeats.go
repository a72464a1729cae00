package main

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/thriftjson"
	"github.com/gale/gale/internal/cluster"
)

func heartbeatsVerb() *cli.Command {
	return &cli.Command{
		Name:  "heartbeats",
		Usage: "read workers' stored statistics, which lie under /workerbeats",
		Subcommands: []*cli.Command{
			jsonVerb("list", "PATH", "list the nodes under a path", 1, 1, withInspector(func(c *cli.Context, nodes *cluster.Inspector) error {
				names, err := nodes.Children(c.Context, c.Args().First())
				if err != nil {
					return err
				}
				return output(c, append([]string{}, names...), strings.Join(append(names, ""), "\n"))
			})),
			jsonVerb("get", "PATH", "print one worker's heartbeat", 1, 1, withInspector(func(c *cli.Context, nodes *cluster.Inspector) error {
				heartbeat, err := nodes.Heartbeat(c.Context, c.Args().First())
				if err != nil {
					return err
				}
				text, err := json.MarshalIndent(thriftjson.Convert(heartbeat), "", "  ")
				return errors.Join(err, output(c, thriftjson.Convert(heartbeat), string(text)+"\n"))
			})),
		},
	}
}
