package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

func init() { register(jarVerb) }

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
				return runMainClass(c, errNoJavaClient(args[1]))
			}
			err := runFlux(c, args[0], args[2:], 0)
			if errors.Is(err, flux.ErrJava) {
				return runMainClass(c, err)
			}
			return err
		},
	}
}

// runFlux does what Flux's main class would. With a ttl, the run is local whatever the arguments say.
func runFlux(c *cli.Context, jar string, args []string, ttl time.Duration) error {
	call, err := pack.ParseFluxArgs(args)
	if err != nil {
		return err
	}
	packed, err := call.Read(jar, c.App.ErrWriter)
	switch {
	case err != nil || call.DryRun:
		return done(c, err, "Checked", jar)
	case call.Local || ttl > 0:
		return runLocally(c, packed, cmp.Or(ttl, call.Sleep, time.Millisecond))
	}
	packed.Inactive = call.Inactive
	return submitTo(c, packed.Name, func([]string) (*submit.PackedTopology, error) { return packed, nil })
}

// runMainClass returns otherwise if the host has no client of Storm or JStorm.
func runMainClass(c *cli.Context, otherwise error) error {
	cfg, err := clientConf(c)
	if err != nil {
		return err
	}
	install, found := runtimes.ClientInstall(cfg)
	if !found {
		return otherwise
	}
	submission, err := submissionOf(c, install, cfg, c.Args().Slice())
	if err != nil {
		return err
	}
	options, _ := conf.ParseOptions(c.StringSlice(optionFlag)) // clientConf has checked them.
	runtime, begun := cmp.Or(conf.TopologyRuntime.Get(options), install.Runtime, jvm.Storm), time.Now()
	told := conf.MisplacedInTopology(options, nil, conf.WorkersOf(runtime))
	console.Warn(c.App.ErrWriter, told...)
	if err := submission.Run(c.Context); err != nil {
		return err
	}
	warnOfSubmitted(c, begun, runtime, told)
	return nil
}

func submissionOf(c *cli.Context, install jvm.Install, cfg conf.Config, args []string) (runtimes.Submission, error) {
	converted, options, err := conf.ForStockClient(sources(c))
	return runtimes.Submission{
		Install: install, Conf: cfg, Options: options, ConfFile: c.String(configFlag), Converted: converted,
		Args: args, Stdout: c.App.Writer, Stderr: c.App.ErrWriter,
	}, err
}

func errNoJavaClient(class string) error {
	return fmt.Errorf("%s is Java, and needs the client classes of Storm or JStorm: "+
		"set STORM_HOME or JSTORM_HOME to an installation, or run gale runtime install storm@VERSION", class)
}
