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
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/connector/registry"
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
	for _, verb := range verbs() {
		app.Commands = append(app.Commands, withCommonFlags(verb))
	}
	return app
}
