package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/conf"
)

const sourceHelp = "SOURCE is a Go package, a Python program, a Flux file, a streamparse project's topologies/NAME.py, or a jar from gale pack."

// sourceFlags returns the given flags, followed by those that say how to read a topology's source.
func sourceFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		&cli.StringFlag{Name: "filter", Usage: "fill a Flux file's ${name} from the properties in `FILE`"},
		&cli.BoolFlag{Name: "env-filter", Usage: "fill a Flux file's ${ENV-NAME} from the environment"},
		&cli.StringFlag{Name: "resources", Usage: "take a Flux file's scripts from `DIRECTORY`", DefaultText: "resources, beside it or in its project"},
		&cli.StringFlag{Name: "environment", Usage: "use the environment `NAME` of streamparse's config.json"})
}

// sourceFlagNames are the names of the flags that sourceFlags adds.
var sourceFlagNames = []string{"filter", "env-filter", "resources", "environment"}

func platformFlag(defaultText string) cli.Flag {
	return &cli.StringSliceFlag{Name: "platform", Usage: "build Go code for `GOOS/GOARCH`", DefaultText: defaultText}
}

// requireGoForPlatforms refuses --platform unless the source is a Go package, since nothing else is compiled.
func requireGoForPlatforms(c *cli.Context) error {
	if sourceOf(c, nil).IsGo() {
		return nil
	}
	return refuseFlags(c, "on a source that is no Go package", "platform")
}

// sourceOf returns the source that the first argument names. args are the arguments of its program.
func sourceOf(c *cli.Context, args []string) pack.Source {
	return pack.Source{
		Path: c.Args().First(), Args: args, Output: c.App.ErrWriter, Local: c.Command.Name == "local" || c.Command.Name == "plan",
		Properties: c.String("filter"), EnvFilter: c.Bool("env-filter"), Resources: c.String("resources"), StreamparseEnv: c.String("environment"),
	}
}

func fromFlag() cli.Flag {
	return &cli.StringFlag{Name: "from", Usage: "start with the state of `SAVEPOINT`"}
}

func freshFlag() cli.Flag {
	return &cli.BoolFlag{Name: "fresh", Usage: "start with no state, and not from the last checkpoint under this name"}
}

// overridesOf returns the configuration that a command line sets for a topology.
func overridesOf(c *cli.Context) (conf.Config, error) {
	overrides, err := conf.ParseOptions(c.StringSlice(optionFlag))
	switch {
	case err != nil:
	case c.IsSet("from") && c.Bool("fresh"):
		err = errors.New("--from starts with state and --fresh without; give one of them")
	case c.IsSet("from") && c.String("from") == "":
		err = errors.New("--from is empty; give it what gale savepoint has printed")
	case c.IsSet("from"):
		overrides[conf.CheckpointFrom.Name], err = checkpoints.AbsoluteLocation(c.String("from"))
	case c.Bool("fresh"):
		overrides[conf.CheckpointFresh.Name] = true
	}
	return overrides, err
}
