package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/starter"
)

func newVerb() *cli.Command {
	return &cli.Command{
		Name:      "new",
		Usage:     "start a topology's project, with a test",
		ArgsUsage: "DIRECTORY",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "language", Value: "go", Usage: "write it in `LANGUAGE`: go or python"},
			&cli.BoolFlag{Name: "upgrade", Usage: "only write this version of gale's library into a project"},
		},
		Before: wantArgs(1, 1),
		Action: func(c *cli.Context) error {
			dir := c.Args().First()
			if c.Bool("upgrade") {
				if err := refuseFlags(c, "with --upgrade", "language"); err != nil {
					return err
				}
				commands, err := starter.UpgradeLibrary(dir)
				return printOutcome(c, err, "%s has this version of gale's library. In that directory, run:\n  %s", dir, strings.Join(commands, "\n  "))
			}
			commands, err := starter.Write(c.String("language"), dir)
			return printOutcome(c, err, "%s has a word count. In that directory, run:\n  %s", dir, strings.Join(commands, "\n  "))
		},
	}
}
