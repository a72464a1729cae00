package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/thriftjson"
	"github.com/gale/gale/internal/client/topologies"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/thrift/storm"
)

func adminVerb() *cli.Command {
	return &cli.Command{
		Name:  "admin",
		Usage: "inspect and repair the cluster's state",
		Subcommands: []*cli.Command{
			{Name: "remove_corrupt_topologies", Usage: "kill the topologies whose blobs are lost", Before: wantArgs(0, 0), Action: withClient(removeCorrupt)},
			jsonVerb("creds", "ID...", "print the keys of topologies' credentials", 1, -1, withInspector(printCredentialKeys)),
			jsonVerb("print_topo", "ID|FILE...", "print topologies, from Nimbus or from a stormcode.ser", 1, -1, withClient(printTopologies)),
			jsonVerb("print_super", "[ID...]", "print what supervisors have announced", 0, -1, withInspector(printSupervisors)),
			jsonVerb("print_assignment", "[ID...]", "print topologies' assignments", 0, -1, withInspector(printAssignments)),
			unsupportedVerb("zk_cli", "use ZooKeeper's own zkCli.sh; the state lies under storm.zookeeper.root"),
		},
	}
}

// printEach prints what read returns for each id.
func printEach[T any](c *cli.Context, ids []string, read func(id string) (T, error)) error {
	var text strings.Builder
	all := map[string]any{}
	for _, id := range ids {
		v, err := read(id)
		if err != nil {
			return err
		}
		all[id] = thriftjson.Convert(v)
		indented, err := json.MarshalIndent(all[id], "", "\t")
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "%s:\n%s\n", id, indented)
	}
	return output(c, all, text.String())
}

// printNamedOrAll prints the items that the arguments name, or else all that list returns.
func printNamedOrAll[T any](c *cli.Context, list func(context.Context) ([]string, error), read func(context.Context, string) (T, error)) (err error) {
	ids := c.Args().Slice()
	if len(ids) == 0 {
		ids, err = list(c.Context)
		if err != nil {
			return err
		}
	}
	return printEach(c, ids, func(id string) (T, error) { return read(c.Context, id) })
}

func printSupervisors(c *cli.Context, nodes *cluster.Inspector) error {
	return printNamedOrAll(c, nodes.SupervisorIDs, nodes.Supervisor)
}

func printAssignments(c *cli.Context, nodes *cluster.Inspector) error {
	return printNamedOrAll(c, nodes.AssignmentIDs, nodes.Assignment)
}

func printTopologies(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	return printEach(c, c.Args().Slice(), func(id string) (storm.StormTopology, error) {
		return topologies.ReadCode(ctx, nimbus, id)
	})
}

func printCredentialKeys(c *cli.Context, nodes *cluster.Inspector) error {
	var text strings.Builder
	all := map[string][]string{}
	for _, id := range c.Args().Slice() {
		keys, err := nodes.CredentialKeys(c.Context, id)
		if err != nil {
			return err
		}
		all[id] = append([]string{}, keys...)
		fmt.Fprintln(&text, strings.Join(append([]string{id + ":"}, all[id]...), "\n\t"))
	}
	return output(c, all, text.String())
}

func removeCorrupt(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	killed, err := topologies.KillCorrupt(ctx, nimbus)
	for _, name := range killed {
		err = errors.Join(err, printTopologyOutcome(c, nil, "Killed", name))
	}
	return err
}
