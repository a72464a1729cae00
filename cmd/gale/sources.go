package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/checkpoints"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/conf"
)

func init() { register(submitVerb, localVerb, packVerb) }

const sourceHelp = "SOURCE is a Go package, a Flux file, a streamparse project's topologies/NAME.py, or a jar from gale pack."

func sourceFlags(more ...cli.Flag) []cli.Flag {
	return append(more,
		&cli.StringFlag{Name: "filter", Usage: "fill a Flux file's ${name} from the properties in `FILE`"},
		&cli.BoolFlag{Name: "env-filter", Usage: "fill a Flux file's ${ENV-NAME} from the environment"},
		&cli.StringFlag{Name: "resources", Usage: "take a Flux file's scripts from `FOLDER`", DefaultText: "resources, beside it"},
		&cli.StringFlag{Name: "environment", Usage: "use the environment `NAME` of streamparse's config.json"})
}

// sourceFlagNames are those of the flags that sourceFlags adds.
var sourceFlagNames = []string{"filter", "env-filter", "resources", "environment"}

// requireGoForPlatforms refuses platforms for a source that is not built.
func requireGoForPlatforms(c *cli.Context) error {
	if sourceOf(c, nil).IsGo() {
		return nil
	}
	return refuseFlags(c, "on a source that is no Go package", "platform")
}

func platformFlag(defaultText string) cli.Flag {
	return &cli.StringSliceFlag{Name: "platform", Usage: "build Go code for `GOOS/GOARCH`", DefaultText: defaultText}
}

func sourceOf(c *cli.Context, args []string) pack.Source {
	return pack.Source{
		Path: c.Args().First(), Args: args, Output: c.App.ErrWriter,
		Properties: c.String("filter"), EnvFilter: c.Bool("env-filter"), Resources: c.String("resources"), StreamparseEnv: c.String("environment"),
	}
}

func submitVerb() *cli.Command {
	return &cli.Command{
		Name:        "submit",
		Usage:       "pack a topology and run it on the cluster",
		ArgsUsage:   "SOURCE NAME [program arguments]",
		Description: sourceHelp,
		Flags:       sourceFlags(platformFlag("those of the supervisors"), fromFlag(), freshFlag()),
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			if err := requireGoForPlatforms(c); err != nil {
				return err
			}
			return submitAs(c, c.Args().Get(1), func(platforms []string) (*submit.PackedTopology, error) {
				if c.IsSet("platform") {
					platforms = c.StringSlice("platform")
				}
				return sourceOf(c, c.Args().Slice()[2:]).Pack(c.Context, platforms)
			})
		},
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

// submitAs submits what pack returns for the cluster's platforms.
func submitAs(c *cli.Context, name string, packFor submit.PackFunc) error {
	nimbus, err := connect(c)
	if err != nil {
		return err
	}
	defer nimbus.Close()
	overrides, err := overridesOf(c)
	if err != nil {
		return err
	}
	return printTopologyOutcome(c, submit.PackAndSubmit(c.Context, nimbus, name, overrides, packFor, c.App.ErrWriter), "Submitted", name)
}

func localVerb() *cli.Command {
	return &cli.Command{
		Name:        "local",
		Usage:       "run a topology in one worker, with no cluster",
		ArgsUsage:   "SOURCE [program arguments]",
		Description: sourceHelp + " As on Storm, it may also be JAR " + pack.FluxClass + " and Flux's arguments.",
		Flags: sourceFlags(fromFlag(), freshFlag(),
			&cli.BoolFlag{Name: "trace", Usage: "show each message to and from a shell component"},
			&cli.UintFlag{Name: ttlFlag, Usage: "stop after `SECONDS`", DefaultText: "at Ctrl-C"}),
		Before: wantArgs(1, -1),
		Action: func(c *cli.Context) error {
			ttl := time.Duration(min(c.Uint(ttlFlag), 1<<31)) * time.Second
			if args := c.Args().Slice(); len(args) > 1 && args[1] == pack.FluxClass {
				if err := refuseFlags(c, "before Flux's class, which has arguments of its own", sourceFlagNames...); err != nil {
					return err
				}
				const stormsTTL = 20 * time.Second
				return runFlux(c, args[0], args[2:], cmp.Or(ttl, stormsTTL))
			}
			packed, err := sourceOf(c, c.Args().Tail()).Pack(c.Context, []string{submit.LocalPlatform})
			if err != nil {
				return err
			}
			defer packed.Close()
			return runLocally(c, packed, ttl)
		},
	}
}

const ttlFlag = "local-ttl"

// runLocally runs until it is interrupted, or for ttl if that is not 0.
func runLocally(c *cli.Context, packed *submit.PackedTopology, ttl time.Duration) error {
	overrides, err := overridesOf(c)
	if err != nil {
		return err
	}
	if c.Bool("trace") {
		overrides[conf.ShellTrace.Name] = true
	}
	packed.WarnOfIneffectiveKeys(overrides, "", c.App.ErrWriter)
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
	defer stop()
	if ttl > 0 {
		ctx, stop = context.WithTimeout(ctx, ttl)
		defer stop()
	}
	return packed.RunLocally(ctx, overrides, c.App.Writer, c.App.ErrWriter)
}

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
