package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func listVerb() *cli.Command {
	return &cli.Command{
		Name:   "list",
		Usage:  "list the topologies",
		Flags:  []cli.Flag{jsonFlag()},
		Before: wantArgs(0, 0),
		Action: withNimbus(func(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
			topologies, err := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
			if err != nil {
				return err
			}
			// The columns are Storm's, because scripts parse them.
			const row = "%-20v %-10v %-10v %-12v %-12v %-20v %-20v\n"
			table := fmt.Sprintf(row, "Topology_name", "Status", "Num_tasks", "Num_workers", "Uptime_secs", "Topology_Id", "Owner") +
				strings.Repeat("-", 104) + "\n"
			listed, notes := []listedTopology{}, ""
			for _, t := range topologies {
				listed = append(listed, listedTopology{t.Name, t.Status, t.NumTasks, t.NumWorkers, t.UptimeSecs, t.ID, t.Owner, t.SchedStatus})
				if t.SchedStatus != "" {
					notes += fmt.Sprintf("%s: %s\n", t.Name, t.SchedStatus)
				}
				table += fmt.Sprintf(row, t.Name, t.Status, t.NumTasks, t.NumWorkers, t.UptimeSecs, t.ID, t.Owner)
			}
			if len(topologies) == 0 {
				table = "No topologies running.\n"
			}
			defer fmt.Fprint(c.App.ErrWriter, notes)
			return output(c, listed, table)
		}),
	}
}

type listedTopology struct {
	Name        string `json:"name"`
	Status      string `json:"status"`
	Tasks       int32  `json:"tasks"`
	Workers     int32  `json:"workers"`
	UptimeSecs  int32  `json:"uptimeSecs"`
	ID          string `json:"id"`
	Owner       string `json:"owner"`
	SchedStatus string `json:"schedStatus"`
}
