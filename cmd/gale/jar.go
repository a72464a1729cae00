package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/flux"
)

func jarVerb() *cli.Command {
	return &cli.Command{
		Name:        "jar",
		Usage:       "run the main class that submits a jar's topology",
		ArgsUsage:   "JAR CLASS [its arguments]",
		Description: "Flux with shell components needs no Java. Any other class needs java, and an install that gale runtime list shows.",
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			args := c.Args().Slice()
			if args[1] != pack.FluxClass {
				return javaLauncher(c).Run(c.Context, args)
			}
			fluxErr := runFlux(c, args[0], args[2:], 0)
			if !errors.Is(fluxErr, flux.ErrJava) {
				return fluxErr
			}
			// The file names Java code, so the real Flux must read it. Without an install, fluxErr says which code.
			if err := javaLauncher(c).Run(c.Context, args); !errors.Is(err, mainclass.ErrNoInstall) {
				return err
			}
			return fluxErr
		},
	}
}

// runFlux does what Flux's main class would, with no JVM. If ttl is not 0, the run is local whatever Flux's arguments
// say.
func runFlux(c *cli.Context, jar string, args []string, ttl time.Duration) error {
	call, err := pack.ParseFluxArgs(args)
	if err != nil {
		return err
	}
	packed, err := call.Read(jar, c.App.ErrWriter)
	switch {
	case err != nil || call.DryRun:
		return printTopologyOutcome(c, err, "Checked", jar)
	case call.Local || ttl > 0:
		return runLocally(c, packed, cmp.Or(ttl, call.Sleep, time.Millisecond))
	}
	packed.Inactive = call.Inactive
	return submitAs(c, packed.Name, func([]string) (*submit.PackedTopology, error) { return packed, nil })
}

func javaLauncher(c *cli.Context) mainclass.Launcher {
	return mainclass.Launcher{Sources: confSources(c), Stdout: c.App.Writer, Stderr: c.App.ErrWriter}
}
