package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/compat/maven"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/java/jvm"
)

func runtimeVerb() *cli.Command {
	return &cli.Command{
		Name:  "runtime",
		Usage: "manage the installs of Storm and JStorm that run this host's Java topologies",
		Subcommands: []*cli.Command{
			{
				Name:      "install",
				Usage:     "fetch the jars of a release from Maven",
				ArgsUsage: "storm@VERSION|jstorm@VERSION",
				Flags:     []cli.Flag{&cli.StringFlag{Name: "repository", Usage: "use the repository at `URL`, in place of that of Maven's settings"}},
				Before:    wantArgs(1, 1),
				Action:    installRuntime,
			},
			jsonVerb("list", "", "list the installs that a supervisor here would offer", 0, 0, listRuntimes),
		},
	}
}

func installRuntime(c *cli.Context) error {
	cfg, err := daemonConf(c)
	if err != nil {
		return err
	}
	repository, err := maven.Open(c.String("repository"), maven.SettingsFiles())
	if err != nil {
		return err
	}
	home, err := runtimes.Install(c.Context, cfg, repository, c.Args().First(), c.App.ErrWriter)
	return printOutcome(c, err, "Installed %s in %s", c.Args().First(), home)
}

func listRuntimes(c *cli.Context) error {
	cfg, err := daemonConf(c)
	if err != nil {
		return err
	}
	console.Warn(c.App.ErrWriter, runtimes.CheckHomes(cfg)...)
	installs := jvm.Installs(cfg)
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Runtime\tJava\tHome")
	for _, install := range installs {
		fmt.Fprintf(table, "%s\t%s\t%s\n", install.Runtime, install.Java, install.Home)
	}
	_ = table.Flush() // a builder does not fail
	return output(c, append([]jvm.Install{}, installs...), text.String())
}
