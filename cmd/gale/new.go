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
		ArgsUsage: "FOLDER",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "language", Value: "go", Usage: "write it in `LANGUAGE`: go or python"}},
		Before:    wantArgs(1, 1),
		Action: func(c *cli.Context) error {
			commands, err := starter.Write(c.String("language"), c.Args().First())
			return printOutcome(c, err, "%s has a word count. In that folder, run:\n  %s", c.Args().First(), strings.Join(commands, "\n  "))
		},
	}
}
