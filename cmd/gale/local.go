package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/dev"
	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/client/pack"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/conf"
)

const ttlFlag = "local-ttl"

var classPathFlags = []string{"jars", "artifacts"}

func localVerb() *cli.Command {
	return &cli.Command{
		Name:        "local",
		Usage:       "run a topology on this machine, with no cluster",
		ArgsUsage:   "SOURCE [program arguments]",
		Description: sourceHelp + " As on Storm, it may also be JAR CLASS and the arguments of that main class, which may be " + pack.FluxClass + ".",
		Flags: sourceFlags(fromFlag(), freshFlag(),
			&cli.StringFlag{Name: "jars", Usage: "add these `FILES`, with commas between, to a main class's class path"},
			&cli.StringFlag{Name: "artifacts", Usage: "add these Maven `ARTIFACTS`, with commas between, to a main class's class path"},
			&cli.BoolFlag{Name: "trace", Usage: "show each message to and from a shell component"},
			&cli.UintFlag{Name: ttlFlag, Usage: "stop after `SECONDS`", DefaultText: "at Ctrl-C"}),
		Before: wantArgs(1, -1),
		Action: func(c *cli.Context) error {
			ttl := time.Duration(min(c.Uint(ttlFlag), 1<<31)) * time.Second
			if args := c.Args().Slice(); len(args) > 1 && args[1] == pack.FluxClass {
				if err := refuseFlags(c, "before Flux's class, which has arguments of its own", slices.Concat(sourceFlagNames, classPathFlags)...); err != nil {
					return err
				}
				const stormsTTL = 20 * time.Second
				return runFlux(c, args[0], args[2:], cmp.Or(ttl, stormsTTL))
			}
			if args := c.Args().Slice(); len(args) > 1 && strings.EqualFold(filepath.Ext(args[0]), ".jar") && !submit.IsPackedProgram(args[0]) {
				if err := refuseFlags(c, "with a main class", append([]string{"from", "fresh", "trace"}, sourceFlagNames...)...); err != nil {
					return err
				}
				for _, flag := range classPathFlags {
					if c.IsSet(flag) {
						args = append(args, "--"+flag, c.String(flag))
					}
				}
				return runJavaLocally(c, javaLauncher(c), args, ttl)
			}
			if err := refuseFlags(c, "without a main class", classPathFlags...); err != nil {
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
func runJavaLocally(c *cli.Context, launcher mainclass.Launcher, args []string, ttl time.Duration) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // The workers must be stopped, also behind a closed pipe.
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
	defer stop()
	return dev.RunMainClass(ctx, launcher, args, ttl)
}
