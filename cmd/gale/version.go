package main

import (
	"fmt"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster/stormwire"
)

func versionVerb() *cli.Command {
	return &cli.Command{
		Name:   "version",
		Usage:  "print the version of Storm that gale stands for, and its own",
		Flags:  []cli.Flag{jsonFlag()},
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			// Tools such as streamparse parse the first line, so it holds nothing else.
			text := fmt.Sprintf("Storm %s\ngale %s\n", stormwire.Version, ownVersion())
			return output(c, map[string]string{"storm": stormwire.Version, "gale": ownVersion()}, text)
		},
	}
}

// ownVersion returns the version that the go command has stamped on this program.
func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
