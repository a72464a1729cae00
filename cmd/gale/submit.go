package main

import (
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/submit"
)

func submitVerb() *cli.Command {
	return &cli.Command{
		Name:        "submit",
		Usage:       "pack a topology and run it on the cluster",
		ArgsUsage:   "SOURCE NAME [program arguments]",
		Description: sourceHelp,
		Flags:       sourceFlags(platformFlag("those of the supervisors"), fromFlag(), freshFlag()),
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			if err := requireGoForPlatforms(c); err != nil {
				return err
			}
			if err := sourceOf(c, nil).CheckKind(); err != nil {
				return err
			}
			return submitAs(c, c.Args().Get(1), func(platforms []string) (*submit.PackedTopology, error) {
				if c.IsSet("platform") {
					platforms = c.StringSlice("platform")
				}
				source := sourceOf(c, c.Args().Slice()[2:])
				source.Name = c.Args().Get(1)
				return source.Pack(c.Context, platforms)
			})
		},
	}
}

// submitAs submits a topology under a name, with the configuration that the command line sets.
func submitAs(c *cli.Context, name string, packFor submit.PackFunc) error {
	nimbus, err := connect(c)
	if err != nil {
		return err
	}
	defer nimbus.Close()
	overrides, err := overridesOf(c)
	if err != nil {
		return err
	}
	return printTopologyOutcome(c, submit.PackAndSubmit(c.Context, nimbus, name, overrides, packFor, c.App.ErrWriter), "Submitted", name)
}
