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

// FluxClass is the main class that gale stands in for.
const FluxClass = "org.apache.storm.flux.Flux"

// FluxArgs is a command line of that class.
type FluxArgs struct {
	Local, Inactive, DryRun bool
	// Sleep is how long a local run lasts.
	Sleep time.Duration

	options flux.Options
}

// ParseFluxArgs takes the arguments of Flux 1 and 2.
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

// Read returns the call's topology, whose scripts are in the jar.
func (c *FluxArgs) Read(jar string, output io.Writer) (*submit.PackedTopology, error) {
	classPath, err := zip.OpenReader(jar)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("read the jar %s: %w", jar, err)
	}
	defer classPath.Close()
	options := c.options
	options.ClassPath, options.Warn, options.Complete = classPath, Source{Output: output}.warn, registry.Complete
	d, name, err := flux.Read(options)
	return &submit.PackedTopology{Description: d, Name: cmp.Or(name, baseName(options.File)), Jar: jar}, err
}
