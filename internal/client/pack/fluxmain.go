package pack

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/compat/javahost"
	"github.com/gale/gale/internal/java/jvm"
)

// FluxClass is Flux's main class. gale does its work itself if all components are shell components or connectors.
const FluxClass = "org.apache.storm.flux.Flux"

// FluxArgs is the parsed command line of Flux's main class.
type FluxArgs struct {
	Local, Inactive, DryRun bool
	// Sleep is how long a local run lasts.
	Sleep time.Duration

	remote  bool
	options flux.Options
	// passedOn are the flags that only the real Flux heeds.
	passedOn []string
}

// ParseFluxArgs accepts the arguments of both Flux 1 and Flux 2.
func ParseFluxArgs(args []string) (*FluxArgs, error) {
	c := &FluxArgs{}
	flags := flag.NewFlagSet("Flux", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for target, names := range map[*bool][]string{
		&c.Local: {"l", "local"}, &c.Inactive: {"i", "inactive"}, &c.DryRun: {"d", "dry-run"},
		&c.options.OnClassPath: {"R", "resource"}, &c.options.Environment: {"e", "env-filter"},
		&c.remote: {"r", "remote"}, new(bool): {"n", "no-splash", "q", "no-detail"},
	} {
		for _, name := range names {
			flags.BoolVar(target, name, false, "")
		}
	}
	var millis uint64
	for _, names := range [][3]string{{"f", "s", "z"}, {"filter", "sleep", "zookeeper"}} {
		flags.StringVar(&c.options.Properties, names[0], "", "")
		flags.Uint64Var(&millis, names[1], 60_000, "")
		flags.String(names[2], "", "")
	}
	var files []string
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, fmt.Errorf("the arguments of Flux: %w", err)
		}
		args = flags.Args()
		if len(args) > 0 {
			files, args = append(files, args[0]), args[1:]
		}
	}
	if len(files) != 1 {
		return nil, fmt.Errorf("the arguments of Flux must name one file, not %q", files)
	}
	c.options.File = files[0]
	flags.Visit(func(f *flag.Flag) {
		if long := map[string]string{"n": "no-splash", "q": "no-detail"}[f.Name]; long != "" || strings.HasPrefix(f.Name, "no-") {
			c.passedOn = append(c.passedOn, "--"+cmp.Or(long, f.Name))
		}
	})
	c.Sleep = time.Duration(min(millis, uint64(math.MaxInt64/time.Millisecond))) * time.Millisecond
	return c, nil
}

// RunsLocally reports whether the Flux in this jar would run the topology on this machine. Flux 1 does so unless it is
// given --remote. It is the one whose main class uses LocalCluster.
func (c *FluxArgs) RunsLocally(jar string) bool {
	archive, err := zip.OpenReader(jar)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return c.Local
	}
	defer archive.Close()
	if code, _ := fs.ReadFile(archive, strings.ReplaceAll(FluxClass, ".", "/")+".class"); bytes.Contains(code, []byte("org/apache/storm/LocalCluster")) {
		return !c.remote
	}
	return c.Local
}

// Read reads the Flux file, and returns its topology with the given jar, which holds the scripts. Resources are looked
// for on classPath.
func (c *FluxArgs) Read(jar string, classPath []string, output io.Writer) (*submit.PackedTopology, error) {
	archive, err := zip.OpenReader(jar)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("read the jar %s: %w", jar, err)
	}
	defer archive.Close()
	options := c.options
	options.ClassPath = classPath
	options.Warn = Source{Output: output}.warn
	options.Complete = registry.Complete
	d, name, err := flux.Read(options)
	return &submit.PackedTopology{Description: d, Name: cmp.Or(name, baseName(options.File)), Jar: jar}, err
}

// ForJava returns the jar, the class and the arguments with which the real Flux submits the topology. If the file names
// connectors, Flux gets a copy in the directory scratch, and a class path with their Java classes.
func (c *FluxArgs) ForJava(jar string, resources []string, scratch string) (args, classPath []string, _ error) {
	options := c.options
	options.ClassPath, options.Warn, options.Complete = resources, func(string) {}, registry.Complete
	rewritten, err := flux.WrapConnectors(options)
	if err != nil {
		return nil, nil, err
	}
	if rewritten != nil {
		options = flux.Options{File: filepath.Join(scratch, "topology.yaml")}
		wrappers, err := javahost.WriteJar(scratch, jvm.Storm)
		if err := errors.Join(err, os.WriteFile(options.File, rewritten, 0o600)); err != nil {
			return nil, nil, err
		}
		classPath = []string{wrappers}
	}
	args = append([]string{jar, FluxClass, "--remote"}, c.passedOn...)
	for flag, set := range map[string]bool{"--inactive": c.Inactive, "--dry-run": c.DryRun, "--resource": options.OnClassPath, "--env-filter": options.Environment} {
		if set {
			args = append(args, flag)
		}
	}
	if options.Properties != "" {
		args = append(args, "--filter", options.Properties)
	}
	return append(args, options.File), classPath, nil
}
