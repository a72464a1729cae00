// Command gale is Nimbus, the supervisor, the worker of shell topologies, and their client.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/internal/workerlink"
	"github.com/gale/gale/worker"
)

func main() {
	// The verb tells a worker from a gale that one of its components has started.
	if os.Getenv(workerlink.SpecEnv) != "" && len(os.Args) == 2 && os.Args[1] == "worker" {
		worker.Main(nil)
		return
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gale:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	app := &cli.App{
		Name:                      "gale",
		Usage:                     "a stream processor in place of Apache Storm and JStorm",
		Writer:                    stdout,
		ErrWriter:                 stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
		Commands: []*cli.Command{
			devVerb(), submitVerb(), listVerb(), killVerb(), activateVerb(), deactivateVerb(), rebalanceVerb(),
			nimbusVerb(), supervisorVerb(), versionVerb(),
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("there is no verb %q; see gale help", c.Args().First())
			}
			return cli.ShowAppHelp(c)
		},
	}
	for _, verb := range app.Commands {
		verb.HideHelpCommand = true // a topology may be called "help"
		verb.OnUsageError = usageError
		verb.Flags = append(verb.Flags,
			&cli.StringSliceFlag{Name: optionFlag, Usage: "set `key=value`, where the value is JSON or text", KeepSpace: true},
			&cli.StringFlag{Name: configFlag, Usage: "read `FILE` in place of storm.yaml"})
	}
	args, err := flagsFirst(app, args)
	if err != nil {
		return err
	}
	return app.RunContext(ctx, append([]string{app.Name}, args...))
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see %s --help", err, c.Command.HelpName)
}

// wantArgs checks the number of a verb's arguments. most is -1 for any.
func wantArgs(least, most int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		if n := c.NArg(); n < least || most >= 0 && n > most {
			return fmt.Errorf("usage: %s [options] %s", c.Command.HelpName, c.Command.ArgsUsage)
		}
		return nil
	}
}

func sources(c *cli.Context) conf.Sources {
	return conf.Sources{File: c.String(configFlag), Options: c.StringSlice(optionFlag)}
}

func versionVerb() *cli.Command {
	return &cli.Command{
		Name:   "version",
		Usage:  "print the version of Storm that gale stands for, and its own",
		Before: wantArgs(0, 0),
		Action: func(c *cli.Context) error {
			// Tools such as streamparse parse the first line, so it holds nothing else.
			_, err := fmt.Fprintf(c.App.Writer, "Storm %s\ngale %s\n", stormwire.Version, ownVersion())
			return err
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
