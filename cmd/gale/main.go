// Command gale is Nimbus, the supervisor, the worker of shell topologies, and their client.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sort"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/worker"
)

func main() {
	// The verb tells a worker from a gale that one of its components has started.
	if os.Getenv(workerlink.SpecEnv)+os.Getenv(workerlink.LocalEnv) != "" && len(os.Args) == 2 && os.Args[1] == "worker" {
		worker.Main(registry.Topology())
		return
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, daemon.LogOptions)))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	runCommand := run
	if filepath.Base(os.Args[0]) == jstormName {
		runCommand = runAsJStorm
	}
	err := runCommand(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gale:", err)
		os.Exit(exitCode(err))
	}
}

// exitCode passes on the code of a program that a verb has run.
func exitCode(err error) int {
	if exit, ok := errors.AsType[cli.ExitCoder](err); ok && exit.ExitCode() > 0 {
		return exit.ExitCode()
	}
	return 1
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	return runApp(ctx, newApp(stdout, stderr), args)
}

func runApp(ctx context.Context, app *cli.App, args []string) error {
	args, err := flagsFirst(app, args)
	if err == nil {
		err = checkRepeats(app, args)
	}
	if err != nil {
		return err
	}
	return app.RunContext(ctx, append([]string{app.Name}, args...))
}

// verbs holds a constructor for each verb, since a command keeps the flags of one run.
var verbs []func() *cli.Command

// register adds verbs. Each file registers its own, in init.
func register(constructors ...func() *cli.Command) { verbs = append(verbs, constructors...) }

func init() { register(versionVerb) }

func newApp(stdout, stderr io.Writer) *cli.App {
	app := &cli.App{
		Name:                      "gale",
		HelpName:                  "gale",
		Usage:                     "a stream processor in place of Apache Storm and JStorm",
		Writer:                    stdout,
		ErrWriter:                 stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
		Action:                    requireSubcommand,
	}
	for _, verb := range verbs {
		app.Commands = append(app.Commands, withCommonFlags(verb()))
	}
	sort.Sort(cli.CommandsByName(app.Commands))
	return app
}

func withCommonFlags(verb *cli.Command) *cli.Command {
	verb.HideHelpCommand = len(verb.Subcommands) == 0 // a topology may be called "help"
	verb.OnUsageError = usageError
	verb.Flags = append(verb.Flags,
		&cli.StringSliceFlag{Name: optionFlag, Usage: "set `key=value`, where the value is JSON or text", KeepSpace: true},
		&cli.StringFlag{Name: configFlag, Usage: "read `FILE` in place of storm.yaml"})
	for _, sub := range verb.Subcommands {
		withCommonFlags(sub)
		verb.Action = requireSubcommand
	}
	return verb
}

// requireSubcommand is the action of a command that only has verbs below it.
func requireSubcommand(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("there is no verb %.100q; see %s help", c.Args().First(), c.Command.HelpName)
	}
	if c.Command.Name == c.App.Name {
		return cli.ShowAppHelp(c)
	}
	return fmt.Errorf("%s needs a verb; see %[1]s help", c.Command.HelpName)
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}

// wantArgs checks the number of a verb's arguments. most is -1 for any.
func wantArgs(minArgs, maxArgs int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		if n := c.NArg(); n < minArgs || maxArgs >= 0 && n > maxArgs {
			return fmt.Errorf("usage: %s [options] %s", c.Command.HelpName, c.Command.ArgsUsage)
		}
		return nil
	}
}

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

// ownVersion returns what the go command stamped on this program.
func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
