package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/dev"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/conf"
)

const (
	ttlFlag = "local-ttl"
	// stormsTTL is how long storm local goes on after the main class has returned.
	stormsTTL = 20 * time.Second
)

func localVerb() *cli.Command {
	return &cli.Command{
		Name:        "local",
		Usage:       "run a topology on this machine, with no cluster",
		ArgsUsage:   "SOURCE [program arguments]",
		Description: sourceHelp + " As on Storm, it may also be JAR CLASS and the arguments of that main class, which may be " + pack.FluxClass + ".",
		Flags: sourceFlags(dependencyFlags(fromFlag(), freshFlag(),
			&cli.BoolFlag{Name: "trace", Usage: "show each message to and from a shell component"},
			&cli.UintFlag{Name: ttlFlag, Usage: "stop after `SECONDS`", DefaultText: "at Ctrl-C"},
			&cli.StringFlag{Name: javaDebugFlag, Usage: "start the JVM of the Java tasks with -agentlib:jdwp=`OPTIONS`"},
			&cli.StringFlag{Name: localZooKeeperFlag, Usage: "has no effect, as on Storm", Hidden: true})...),
		Before: wantArgs(1, -1),
		Action: func(c *cli.Context) error {
			ttl := time.Duration(min(c.Uint(ttlFlag), 1<<31)) * time.Second
			if runsMainClass("local", c.Args().Slice()) {
				return runMainClassLocally(c, ttl)
			}
			if err := refuseFlags(c, "without a main class", append([]string{javaDebugFlag, localZooKeeperFlag}, dependencyFlagNames...)...); err != nil {
				return err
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

func runMainClassLocally(c *cli.Context, ttl time.Duration) error {
	args := c.Args().Slice()
	isFlux := args[1] == pack.FluxClass
	run := dev.LocalRun{TTL: ttl, AfterReturn: isFlux || isRunAsStorm(), JavaDebug: c.String(javaDebugFlag)}
	if run.AfterReturn && !c.IsSet(ttlFlag) {
		run.TTL = stormsTTL
	}
	if c.IsSet(localZooKeeperFlag) {
		console.Warn(c.App.ErrWriter, "--"+localZooKeeperFlag+" has no effect, as with Storm's script: the temporary cluster has its own ZooKeeper")
	}
	if isFlux {
		if err := refuseFlags(c, "before Flux's class, which has arguments of its own", sourceFlagNames...); err != nil {
			return err
		}
		return runFlux(c, args[0], args[2:], &run)
	}
	if err := refuseFlags(c, "with a main class", append([]string{"from", "fresh", "trace"}, sourceFlagNames...)...); err != nil {
		return err
	}
	return runJavaLocally(c, javaLauncher(c), args, run)
}

// runLocally runs a topology in one worker until it ends or is interrupted, and at most for ttl if that is not 0.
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

// runJavaLocally lets a main class submit to a temporary cluster.
func runJavaLocally(c *cli.Context, launcher mainclass.Launcher, args []string, run dev.LocalRun) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // The workers must be stopped, also behind a closed pipe.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
	defer stop()
	return dev.RunMainClass(ctx, launcher, args, run)
}
