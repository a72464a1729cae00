package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/compat/migrate"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor"
)

func migrateVerb() *cli.Command {
	return &cli.Command{
		Name:  "migrate",
		Usage: "move a cluster from Storm or JStorm to gale, or back",
		Subcommands: []*cli.Command{
			jsonVerb("check", "", "say how each topology would run, what blocks that, and the steps; it changes nothing", 0, 0, checkMigration),
			jsonVerb("status", "", "show which daemons are gale's, and the next step", 0, 0, withStore(showMigration)),
			{Name: "move", Usage: "restart a topology on other workers", ArgsUsage: "NAME native|storm[@VERSION]", Before: wantArgs(2, 2), Action: withNimbus(moveTopology)},
			{Name: "release", Usage: "stop this host's native workers, so that a Java supervisor can have their ports", Before: wantArgs(0, 0), Action: releaseHost},
			{
				Name: "import", Usage: "copy topologies from the Nimbus of an older cluster", ArgsUsage: "HOST[:PORT] [NAME...]",
				Flags:  []cli.Flag{&cli.BoolFlag{Name: "inactive", Usage: "leave the copies inactive"}},
				Before: wantArgs(1, -1), Action: withClient(importTopologies),
			},
			{Name: "backup", Usage: "save the cluster's state and blobs", ArgsUsage: "FILE", Before: wantArgs(1, 1), Action: withStore(backUp)},
			{Name: "restore", Usage: "restore them, on the host of a Nimbus that is stopped", ArgsUsage: "FILE", Before: wantArgs(1, 1), Action: restoreBackup},
		},
	}
}

func checkMigration(c *cli.Context) error {
	cfg, err := clientConf(c)
	if err != nil {
		return err
	}
	var nodes store.Store
	report, err := migrate.Check(c.Context, cfg, func() (_ *cluster.State, err error) {
		nodes, err = store.Open(c.Context, cfg, slog.New(slog.DiscardHandler))
		if err != nil {
			return nil, err
		}
		return layouts.Open(c.Context, nodes, cfg)
	})
	if nodes != nil {
		defer nodes.Close()
	}
	if err == nil {
		err = output(c, report, report.String())
	}
	if err == nil && report.Blocked() {
		err = errors.New("the migration is blocked")
	}
	return err
}

func showMigration(c *cli.Context, nodes store.Store) error {
	state, err := openState(c, nodes)
	if err != nil {
		return err
	}
	cfg, err := clientConf(c)
	if err != nil {
		return err
	}
	status, err := migrate.ReadStatus(c.Context, cfg, state)
	if err != nil {
		return err
	}
	return output(c, status, status.String())
}

func moveTopology(ctx context.Context, c *cli.Context, nimbus thrift.Caller) error {
	runtime, err := gale.SetRuntime.Call(ctx, nimbus, gale.RuntimeArgs{Name: c.Args().First(), Runtime: c.Args().Get(1)})
	if nimbusclient.IsUnknown(err) {
		return errors.New("the Nimbus that leads cannot move topologies; see gale migrate status")
	}
	return printOutcome(c, err, "%s runs on %s", c.Args().First(), runtime)
}

func releaseHost(c *cli.Context) error {
	cfg, err := daemonConf(c)
	if err != nil {
		return err
	}
	stopped, err := supervisor.StopNativeWorkers(c.Context, cfg)
	return printOutcome(c, err, "Stopped native workers: %d", stopped)
}

func importTopologies(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
	from, err := migrate.SourceClient(c.Args().First())
	if err != nil {
		return err
	}
	defer from.Close()
	return migrate.Import{From: from, To: nimbus, Names: c.Args().Tail(), Inactive: c.Bool("inactive"), JarDir: ".", Output: c.App.Writer}.Run(ctx)
}

func backUp(c *cli.Context, nodes store.Store) error {
	return withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
		saved, err := migrate.Backup(ctx, nodes, nimbus, c.Args().First())
		return printOutcome(c, err, "Saved %d nodes and %d blobs in %s", saved.Nodes, saved.Blobs, c.Args().First())
	})(c)
}

func restoreBackup(c *cli.Context) error {
	cfg, err := daemonConf(c)
	if err != nil {
		return err
	}
	nodes, err := store.Open(c.Context, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer nodes.Close()
	saved, err := migrate.Restore(c.Context, cfg, nodes, c.Args().First())
	return printOutcome(c, err, "Restored %d nodes and %d blobs; now start Nimbus on this host", saved.Nodes, saved.Blobs)
}
