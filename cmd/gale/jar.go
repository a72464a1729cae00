package main

import (
	"cmp"
	"errors"
	"os"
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
			return runFlux(c, args[0], args[2:], 0)
		},
	}
}

// runFlux does what Flux's main class would, and needs a JVM only for a file with Java code. If ttl is not 0, the run is
// local whatever Flux's arguments say.
func runFlux(c *cli.Context, jar string, args []string, ttl time.Duration) error {
	call, err := pack.ParseFluxArgs(args)
	if err != nil {
		return err
	}
	packed, err := call.Read(jar, c.App.ErrWriter)
	switch {
	case errors.Is(err, flux.ErrJava):
		// Without an install, the first error says which code needs Java.
		if javaErr := runJavaFlux(c, jar, call, ttl); !errors.Is(javaErr, mainclass.ErrNoInstall) {
			return javaErr
		}
		return err
	case err != nil || call.DryRun:
		return printTopologyOutcome(c, err, "Checked", jar)
	case call.Local || ttl > 0:
		return runLocally(c, packed, cmp.Or(ttl, call.Sleep, time.Millisecond))
	}
	packed.Inactive = call.Inactive
	return submitAs(c, packed.Name, func([]string) (*submit.PackedTopology, error) { return packed, nil })
}

// runJavaFlux has the real Flux, from the jar, build the topology.
func runJavaFlux(c *cli.Context, jar string, call *pack.FluxArgs, ttl time.Duration) error {
	scratch, err := os.MkdirTemp("", "gale-flux-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	launcher := javaLauncher(c)
	args, classPath, err := call.ForJava(jar, scratch)
	if err != nil {
		return err
	}
	launcher.ClassPath = classPath
	if !call.DryRun && (call.Local || ttl > 0) {
		return runJavaLocally(c, launcher, args, cmp.Or(ttl, call.Sleep, time.Millisecond))
	}
	return launcher.Run(c.Context, args)
}

func javaLauncher(c *cli.Context) mainclass.Launcher {
	return mainclass.Launcher{Sources: confSources(c), Stdout: c.App.Writer, Stderr: c.App.ErrWriter}
}
