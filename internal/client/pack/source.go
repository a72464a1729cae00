// Package pack packs a topology from whatever a user names as its source: a Go package, a Python program, a Flux
// file, a streamparse definition, or a jar that gale has packed. [Source.Pack] tells them apart. [FluxArgs] stands in for Flux's main
// class.
package pack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/submit"
)

// Source says where a topology comes from.
type Source struct {
	Path string
	// Args are for a Go or Python program. They replace those that a jar was packed with.
	Args []string
	// Properties names a file whose values fill the ${name} placeholders of a Flux file. EnvFilter fills its ${ENV-NAME}
	// placeholders from the environment.
	Properties string
	EnvFilter  bool
	// Resources is the directory of a Flux file's scripts. The default is "resources" beside the file, or in its project.
	Resources string
	// StreamparseEnv names one of a streamparse project's environments.
	StreamparseEnv string
	// Name, if not empty, is what the topology will be called. Local says that it will run on this machine, which has
	// the user's own Python environment and not the hosts'. Both decide which one a streamparse topology runs in.
	Name  string
	Local bool
	// Output gets warnings, and what compilers print.
	Output io.Writer
}

// The kinds of source.
const (
	goPackage     = "a Go package"
	pythonProgram = "a Python program"
	fluxFile      = "a Flux file"
	streamparse   = "a streamparse topology"
	packedJar     = "a packed jar"
)

func (s Source) kind() string {
	if info, err := os.Stat(s.Path); err == nil && info.IsDir() {
		return goPackage
	}
	kinds := map[string]string{".yaml": fluxFile, ".yml": fluxFile, ".flux": fluxFile, ".py": streamparse, ".jar": packedJar}
	kind := cmp.Or(kinds[strings.ToLower(filepath.Ext(s.Path))], goPackage)
	if kind == streamparse && isPythonProgram(s.Path) {
		return pythonProgram
	} else if kind == goPackage && looksLikeFlux(s.Path) {
		return fluxFile
	}
	return kind
}

// Pack returns the packed topology, which the caller must close. Go code is compiled for each of the platforms.
func (s Source) Pack(ctx context.Context, platforms []string) (*submit.PackedTopology, error) {
	kind, program := s.kind(), submit.Program{Package: s.Path, Args: s.Args, Output: s.Output}
	if err := s.CheckKind(); err != nil {
		return nil, err
	}
	switch {
	case len(s.Args) > 0 && !s.TakesArgs():
		return nil, fmt.Errorf("%s is %s, which takes no arguments such as %q", s.Path, kind, s.Args[0])
	case kind != fluxFile && (s.Properties != "" || s.EnvFilter || s.Resources != ""):
		return nil, fmt.Errorf("%s is %s; --filter, --env-filter and --resources are for Flux files", s.Path, kind)
	case kind != streamparse && s.StreamparseEnv != "":
		return nil, fmt.Errorf("%s is %s; --environment is for streamparse", s.Path, kind)
	case kind == fluxFile:
		return s.packFlux()
	case kind == pythonProgram:
		return s.packPython(ctx)
	case kind == streamparse:
		return s.packStreamparse(ctx)
	case kind == packedJar && len(s.Args) > 0:
		return program.Repack(ctx)
	case kind == packedJar:
		return submit.OpenJar(s.Path)
	}
	return program.Build(ctx, platforms)
}

// CheckKind fails for a source that gale cannot run, and says how to run it.
func (s Source) CheckKind() error {
	if !s.IsGo() {
		return nil
	}
	return refuseForeign(s.Path)
}

// TakesArgs reports whether the source is a Python program, or a Go program as a package or in a packed jar.
func (s Source) TakesArgs() bool {
	return s.IsGo() || s.kind() == pythonProgram || s.kind() == packedJar && submit.IsPackedProgram(s.Path)
}

// IsGo reports whether the source is a Go package, which must be built.
func (s Source) IsGo() bool { return s.kind() == goPackage }

func (s Source) warn(text string) { console.Warn(s.Output, text) }

func baseName(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
