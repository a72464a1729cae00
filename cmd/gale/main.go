// Command gale is every daemon of a cluster, the worker of topologies without Go code, and their client.
//
// This package has only verbs, flags and printing. The work is done by the packages under internal/client, and by the
// daemons. Start at verbs.go, which lists all verbs. A verb is in the file of its name, except that:
//
//   - daemons.go has nimbus, supervisor, ui, logviewer and drpc;
//   - activate.go also has deactivate, classpath.go also has server_classpath, and confvalue.go has localconfvalue and
//     remoteconfvalue;
//   - jstorm.go has the verbs that differ when the program is run under the name jstorm.
//
// The verbs share args.go and repeats.go (the order of a command line), flags.go, sourceflags.go and mainclassflags.go
// (common flags), connect.go (the configuration, Nimbus and ZooKeeper) and output.go.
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

	"github.com/gale/gale/cmd/gale/internal/container"
	"github.com/gale/gale/cmd/gale/internal/daemon"
	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/worker"
)

func main() {
	if container.IsInit() {
		code, err := container.RunInit()
		if err != nil {
			fmt.Fprintln(os.Stderr, "gale:", err)
		}
		os.Exit(code)
	}
	// A shell component inherits its worker's environment, and may run gale itself. So the variables alone do not make
	// this process a worker; it also takes the argument "worker".
	if os.Getenv(workerlink.SpecEnv)+os.Getenv(workerlink.LocalEnv) != "" && len(os.Args) == 2 && os.Args[1] == "worker" {
		worker.Main(registry.Topology())
		return
	}
	if filepath.Base(os.Args[0]) != jstormName {
		args, err := stormclient.SetUpEnvironment(os.Args)
		if err != nil {
			fmt.Fprintln(os.Stderr, "gale:", err)
			os.Exit(1)
		}
		os.Args = args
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

// exitCode returns 1, unless the error carries a code of its own: that of gale health, or of a program that a verb
// has run.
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
