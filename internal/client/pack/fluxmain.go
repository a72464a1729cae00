package pack

import (
	"archive/zip"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/flux"
)

// FluxClass is Flux's main class. gale does its work itself if all components are shell components or connectors.
const FluxClass = "org.apache.storm.flux.Flux"

// FluxArgs is the parsed command line of Flux's main class.
type FluxArgs struct {
	Local, Inactive, DryRun bool
	// Sleep is how long a local run lasts.
	Sleep time.Duration

	options flux.Options
}

// ParseFluxArgs accepts the arguments of both Flux 1 and Flux 2.
func ParseFluxArgs(args []string) (*FluxArgs, error) {
	c := &FluxArgs{}
	flags := flag.NewFlagSet("Flux", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for target, names := range map[*bool][]string{
		&c.Local: {"l", "local"}, &c.Inactive: {"i", "inactive"}, &c.DryRun: {"d", "dry-run"},
		&c.options.OnClassPath: {"R", "resource"}, &c.options.Environment: {"e", "env-filter"},
		new(bool): {"r", "remote", "n", "no-splash", "q", "no-detail"},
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
	c.Sleep = time.Duration(min(millis, uint64(math.MaxInt64/time.Millisecond))) * time.Millisecond
	return c, nil
}

// Read reads the Flux file, and returns its topology with the given jar, which holds the scripts.
func (c *FluxArgs) Read(jar string, output io.Writer) (*submit.PackedTopology, error) {
	classPath, err := zip.OpenReader(jar)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("read the jar %s: %w", jar, err)
	}
	defer classPath.Close()
	options := c.options
	options.ClassPath = classPath
	options.Warn = Source{Output: output}.warn
	options.Complete = registry.Complete
	d, name, err := flux.Read(options)
	return &submit.PackedTopology{Description: d, Name: cmp.Or(name, baseName(options.File)), Jar: jar}, err
}
