package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/submit"
)

func packVerb() *cli.Command {
	return &cli.Command{
		Name:        "pack",
		Usage:       "write a topology's jar, for gale or for Apache Storm",
		ArgsUsage:   "SOURCE JAR [program arguments]",
		Description: sourceHelp,
		Flags:       sourceFlags(platformFlag(submit.LocalPlatform)),
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			target, platforms := c.Args().Get(1), c.StringSlice("platform")
			if !strings.HasSuffix(target, ".jar") {
				return fmt.Errorf("the file to write must end in .jar, unlike %q", target)
			}
			if c.IsSet(optionFlag) {
				return fmt.Errorf("a jar holds only the topology's own configuration: give -%s to gale submit", optionFlag)
			}
			if err := requireGoForPlatforms(c); err != nil {
				return err
			}
			if len(platforms) == 0 {
				platforms = []string{submit.LocalPlatform}
			}
			packed, err := sourceOf(c, c.Args().Slice()[2:]).Pack(c.Context, platforms)
			if err != nil {
				return err
			}
			defer packed.Close()
			for _, obstacle := range packed.Topology.StormObstacles(packed.Conf) {
				console.Warn(c.App.ErrWriter, "Apache Storm cannot run this jar: "+obstacle)
			}
			return printTopologyOutcome(c, packed.SaveJar(target), "Packed", target)
		},
	}
}
