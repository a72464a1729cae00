// Package submit builds a topology's jar, and runs it on a cluster or in one local worker.
//
// A [PackedTopology] is a jar together with the topology's description. [Program.Build] makes one from Go code,
// [PackScripts] from shell components, and [OpenJar] from an earlier gale pack. [PackAndSubmit] shows the whole way
// to the cluster. [Replay] submits a running topology's code again for a period of its input.
package submit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/model/workerlink"
)

// LocalPlatform is this program's GOOS/GOARCH.
const LocalPlatform = runtime.GOOS + "/" + runtime.GOARCH

const (
	describeTimeout = time.Minute
	resourcesDir    = "resources"
)

// Program is a Go program that declares a topology.
type Program struct {
	// Package is a main package, as the go command names it, or else the path of a jar or a binary.
	Package string
	Args    []string
	// Output gets what the compiler and the program print.
	Output io.Writer
}

// Build compiles the program for each GOOS/GOARCH, runs it once to learn its topology, and packs the binaries with
// the resources directory beside its source.
func (p Program) Build(ctx context.Context, platforms []string) (*PackedTopology, error) {
	source, err := p.findPackageDir(ctx)
	if err != nil {
		return nil, err
	}
	return newPackedTopology(filepath.Base(source), func(pt *PackedTopology) error { return p.compileAndPack(ctx, pt, source, platforms) })
}

// findPackageDir returns the directory of the main package. If Package is a directory, the go command runs there, so
// it may belong to any module.
func (p Program) findPackageDir(ctx context.Context) (string, error) {
	list := exec.CommandContext(ctx, "go", "list", "-find", "-f", "{{.Name}} {{.Dir}}", "--", p.Package)
	if info, err := os.Stat(p.Package); err == nil && info.IsDir() {
		list.Dir, list.Args[len(list.Args)-1] = p.Package, "."
	} else if err == nil {
		return "", fmt.Errorf("%s is a file; name the folder of the topology's main package", p.Package)
	}
	list.Stderr = p.Output
	out, err := list.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("building a topology needs the go command; install Go, and put it on the PATH")
	} else if err != nil {
		return "", fmt.Errorf("cannot find the Go package %s: %w", p.Package, err)
	}
	dir, ok := strings.CutPrefix(string(bytes.TrimSuffix(out, []byte("\n"))), "main ")
	if !ok || strings.Contains(dir, "\n") {
		return "", fmt.Errorf("%s is not one main package; name the one that calls worker.Main", p.Package)
	}
	return dir, nil
}

// compileAndPack always compiles for this host too, because that binary must describe the topology. It is packed only
// if a platform asks for it.
func (p Program) compileAndPack(ctx context.Context, pt *PackedTopology, source string, platforms []string) error {
	binaries := map[string]string{}
	for _, platform := range append([]string{LocalPlatform}, platforms...) {
		if binaries[platform] == "" {
			binaries[platform] = filepath.Join(pt.tempDir, fmt.Sprint(len(binaries)))
			if err := p.compile(ctx, source, platform, binaries[platform]); err != nil {
				return err
			}
		}
	}
	local := binaries[LocalPlatform]
	if !slices.Contains(platforms, LocalPlatform) {
		delete(binaries, LocalPlatform)
	}
	return p.pack(ctx, pt, local, binaries, filepath.Join(source, resourcesDir))
}

// pack runs the local binary to learn its topology, and writes the jar with the binaries and the resources. The
// resources directory need not exist.
func (p Program) pack(ctx context.Context, pt *PackedTopology, local string, binaries map[string]string, resources string) (err error) {
	if _, err := os.Stat(resources); errors.Is(err, fs.ErrNotExist) {
		resources = filepath.Join(pt.tempDir, resourcesDir)
		if err := os.Mkdir(resources, 0o700); err != nil {
			return err
		}
	}
	pt.Resources = resources
	pt.Description, err = p.describe(ctx, local, resources, pt.tempDir)
	if err != nil {
		return err
	}
	return pt.writeJar(jar.Contents{Binaries: binaries, Args: p.Args})
}

func (p Program) compile(ctx context.Context, source, platform, binary string) error {
	goos, goarch, ok := strings.Cut(platform, "/")
	if !ok {
		return fmt.Errorf("%q is no platform; write it like linux/amd64", platform)
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
	build.Dir, build.Stdout, build.Stderr = source, p.Output, p.Output
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOTMPDIR="+filepath.Dir(binary))
	if err := runInProcessGroup(build); err != nil {
		return fmt.Errorf("cannot build %s for %s: %w", p.Package, platform, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// runInProcessGroup runs cmd in a process group of its own, so that its children are killed too when its context
// ends.
func runInProcessGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd.Run()
}

// describe runs the program so that worker.Main writes its topology to a file. It runs in the resources directory,
// where it finds the same files as its workers will.
func (p Program) describe(ctx context.Context, binary, resources, tempDir string) (d model.Description, err error) {
	runCtx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	file := filepath.Join(tempDir, "description.json")
	run := exec.CommandContext(runCtx, binary, p.Args...)
	run.Args[0] = p.Package
	run.Dir = resources
	run.Stdout, run.Stderr = p.Output, p.Output
	run.Env = append(run.Environ(), workerlink.DescribeEnv+"="+file)
	runErr := runInProcessGroup(run)
	// Once the description is written, the exit status does not matter: the program then only calls its constructors to
	// check them, and those may exit.
	data, err := os.ReadFile(file)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return d, fmt.Errorf("%s was stopped while it built its topology: %w", p.Package, ctx.Err())
	case runCtx.Err() != nil:
		return d, fmt.Errorf("%s did not reach worker.Main within %v", p.Package, describeTimeout)
	case run.ProcessState.ExitCode() == workerlink.ExitInvalidTopology:
		return d, fmt.Errorf("%s declares an invalid topology; fix the errors that it has printed", p.Package)
	case runErr != nil:
		return d, fmt.Errorf("%s failed while it built its topology (%w); if it misses a file, note that it runs in its resources folder, as its workers do", p.Package, runErr)
	case errors.Is(err, fs.ErrNotExist):
		return d, fmt.Errorf("%s ended without calling worker.Main, so it has no topology", p.Package)
	default:
		return d, err
	}
	if err := json.Unmarshal(data, &d); err != nil {
		return d, fmt.Errorf("the description that %s gave: %w", p.Package, err)
	}
	return d, nil
}
