package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/dev"
	"github.com/gale/gale/internal/client/console"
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
		Flags:       dependencyFlags(&cli.BoolFlag{Name: serverClassPathFlag, Usage: "give the class the jars of Storm's daemons, and not only a worker's"}),
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			args := c.Args().Slice()
			if args[1] != pack.FluxClass {
				return javaLauncher(c).Run(c.Context, args)
			}
			return runFlux(c, args[0], args[2:], nil)
		},
	}
}

// runFlux does what Flux's main class would, and needs a JVM only for a file with Java code. If local is not nil, the run
// is local whatever Flux's arguments say.
func runFlux(c *cli.Context, jar string, args []string, local *dev.LocalRun) error {
	call, err := pack.ParseFluxArgs(args)
	if err != nil {
		return err
	}
	if local == nil && call.RunsLocally(jar) {
		local = &dev.LocalRun{TTL: call.Sleep, AfterReturn: true}
	}
	scratch, err := os.MkdirTemp("", "gale-flux-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	launcher := javaLauncher(c)
	if err := launcher.Dependencies.Fetch(c.Context, scratch, c.App.ErrWriter); err != nil {
		return err
	}
	resources, err := launcher.ResourcePath(jar)
	if err != nil {
		return err
	}
	packed, err := call.Read(jar, resources, c.App.ErrWriter)
	if errors.Is(err, flux.ErrJava) {
		needsJava := err
		args, launcher.ClassPath, err = call.ForJava(jar, resources, scratch)
		if err == nil && local != nil && !call.DryRun {
			err = runJavaLocally(c, launcher, args, *local)
		} else if err == nil {
			err = launcher.Run(c.Context, args)
		}
		if errors.Is(err, mainclass.ErrNoInstall) {
			return fmt.Errorf("%w. Java code %w", needsJava, mainclass.ErrNoInstall)
		}
		return err
	}
	if err != nil || call.DryRun {
		return printTopologyOutcome(c, err, "Checked", jar)
	}
	if c.IsSet("jars") || c.IsSet("artifacts") {
		console.Warn(c.App.ErrWriter, "the topology has no Java code, so --jars and --artifacts serve only to find Flux's resources, and are not uploaded")
	}
	if local != nil {
		return runLocally(c, packed, max(local.TTL, time.Millisecond))
	}
	packed.Inactive = call.Inactive
	return submitAs(c, packed.Name, func([]string) (*submit.PackedTopology, error) { return packed, nil })
}
