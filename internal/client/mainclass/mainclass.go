// Package mainclass runs the main class of a Java topology with the client of a Storm or JStorm install.
// [Launcher.Run] lets it submit, for gale jar. [Launcher.Prepare] only sets it up, for gale update to capture its submit.
package mainclass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gale/gale/internal/client/confcheck"
	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/runtimes"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// ErrNoInstall says that this host has no install whose client could run a main class.
var ErrNoInstall = errors.New("needs the client classes of Storm or JStorm: " +
	"set STORM_HOME or JSTORM_HOME to an installation, or run gale runtime install storm@VERSION")

// lookupTimeout bounds the calls of Nimbus after a main class has ended. It is short, because the class may have run
// without any cluster.
const lookupTimeout = 3 * time.Second

// Launcher holds the part of a command line that is gale's own.
type Launcher struct {
	// Sources have the values of --config and -c, which are passed on to the Java client.
	Sources conf.Sources
	// ClassPath is added to the client's.
	ClassPath    []string
	Dependencies runtimes.Dependencies
	// ServerClassPath and OnReturn are as in [runtimes.Submission].
	ServerClassPath bool
	OnReturn        func()
	Stdout, Stderr  io.Writer
}

// Prepare chooses the install for a main class. args are the jar, the class and its arguments.
func (l Launcher) Prepare(args []string) (runtimes.Submission, error) {
	clientSources := l.Sources
	clientSources.Client = true
	cfg, err := conf.Load(clientSources)
	if err != nil {
		return runtimes.Submission{}, err
	}
	install, found := runtimes.ClientInstall(cfg)
	if !found {
		return runtimes.Submission{}, fmt.Errorf("%s is Java, and %w", args[1], ErrNoInstall)
	}
	converted, options, err := conf.ForStockClient(l.Sources)
	return runtimes.Submission{
		Install: install, Conf: cfg, Options: options, ConfFile: l.Sources.File, Converted: converted,
		Home: l.Sources.Home, Args: args, Dependencies: l.Dependencies, MoreClassPath: l.ClassPath, ServerClassPath: l.ServerClassPath,
		OnReturn: l.OnReturn, Stdout: l.Stdout, Stderr: l.Stderr,
	}, err
}

// ResourcePath returns the class path on which a main class of this jar would find its resources. It needs no install.
func (l Launcher) ResourcePath(jar string) ([]string, error) {
	clientSources := l.Sources
	clientSources.Client = true
	cfg, err := conf.Load(clientSources)
	if err != nil {
		return nil, err
	}
	install, _ := runtimes.ClientInstall(cfg)
	return runtimes.Submission{Install: install, Home: l.Sources.Home, Args: []string{jar, ""}, Dependencies: l.Dependencies}.ClassPath(), nil
}

// Run runs a main class, as storm jar does. It warns of keys without effect: first of those on the command line, and
// afterwards of those that the class has set in its code.
func (l Launcher) Run(ctx context.Context, args []string) error {
	submission, err := l.Prepare(args)
	if err != nil {
		return err
	}
	options, _ := conf.ParseOptions(l.Sources.Options) // Prepare has checked them.
	release, asked := cmp.Or(submission.Install.Runtime, jvm.Storm), conf.TopologyRuntime.Get(options)
	runtime := jvm.Hosted(release)
	if jvm.Family(asked) != "" {
		runtime = asked
	}
	shown := conf.MisplacedInTopology(options, nil, conf.WorkersOf(runtime))
	console.Warn(l.Stderr, shown...)
	started := time.Now()
	if err := submission.Run(ctx); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	nimbus := nimbusclient.New(submission.Conf)
	defer nimbus.Close()
	console.Warn(l.Stderr, confcheck.IneffectiveInSubmitted(ctx, nimbus, started, jvm.Release(runtime), shown)...)
	return nil
}
