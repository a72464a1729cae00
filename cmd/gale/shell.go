package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/stormclient"
)

func shellVerb() *cli.Command {
	return &cli.Command{
		Name:      "shell",
		Usage:     "upload a folder of resources, and run a command with Nimbus's host, its port and the jar's location",
		ArgsUsage: "DIRECTORY COMMAND [arguments]",
		Before:    wantArgs(2, -1),
		Action: withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
			return stormclient.Shell{
				Resources: c.Args().First(), Command: c.Args().Tail(),
				Stdin: c.App.Reader, Stdout: c.App.Writer, Stderr: c.App.ErrWriter,
			}.Run(ctx, nimbus)
		}),
	}
}
