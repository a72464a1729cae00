// Package venv builds the Python virtual environment that a topology's resources ask for. Topologies with the same
// requirements and interpreter share one. Start reading at [Ensure].
package venv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Request says what to build.
type Request struct {
	// Root holds a host's environments, and nothing else.
	Root string
	// Resources is the topology's directory. The environment is kept for as long as that exists.
	Resources string
	Python    string
	// SystemPackages lets the environment also use the packages of the interpreter.
	SystemPackages bool
	// User is the account that runs Python and pip. If it is nil, they run as this process does.
	User *syscall.Credential
	// Env is for Python and pip, as NAME=value.
	Env []string
	// Log gets their output.
	Log io.Writer
}

// Within an environment's directory:
const (
	// usersDir has a link to each Resources directory that uses the environment. It is created last, and so marks
	// the build as complete.
	usersDir   = "gale-users"
	lockSuffix = ".lock"
)

// Ensure returns the directory of the environment, or "" if the resources ask for none.
func Ensure(ctx context.Context, r Request) (string, error) {
	n, err := requirementsOf(r.Resources)
	if n == nil || err != nil {
		return "", err
	}
	// The interpreter's version is part of the key, since an upgraded Python may not run an older environment.
	var identity bytes.Buffer
	if err := r.run(ctx, &identity, r.Python, "-c", "import sys; print(sys.executable, sys.version)"); err != nil {
		return "", err
	}
	dir := filepath.Join(r.Root, digest(identity.String()+n.content+strings.Join(r.venvOptions(), "")))
	if err := os.MkdirAll(r.Root, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + lockSuffix)
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	users := filepath.Join(dir, usersDir)
	if _, err := os.Stat(users); err != nil {
		if err := r.build(ctx, dir, n); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	return dir, renameio.Symlink(r.Resources, filepath.Join(users, digest(r.Resources)))
}

func (r Request) venvOptions() []string {
	if r.SystemPackages {
		return []string{"--system-site-packages"}
	}
	return nil
}

// build works in place, since an environment breaks when it is moved.
func (r Request) build(ctx context.Context, dir string, n *requirements) error {
	fmt.Fprintln(r.Log, "Building the Python environment", dir)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := r.run(ctx, r.Log, r.Python, slices.Concat([]string{"-m", "venv"}, r.venvOptions(), []string{dir})...); err != nil {
		return err
	}
	pip := []string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--progress-bar=off"}
	if err := r.run(ctx, r.Log, filepath.Join(dir, "bin", "python"), slices.Concat(pip, n.pipArgs)...); err != nil {
		return err
	}
	return os.Mkdir(filepath.Join(dir, usersDir), 0o750)
}

func (r Request) run(ctx context.Context, out io.Writer, program string, args ...string) error {
	var last tail
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = r.Resources, r.Env, io.MultiWriter(out, &last)
	// The directory's own modules, such as a queue.py, must not stand in for Python's.
	if args[0] == "-m" {
		cmd.Args = slices.Insert(cmd.Args, 1, "-I")
	}
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = processAttributes()
	cmd.SysProcAttr.Credential = r.User
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// The kernel sends Pdeathsig when the starting thread ends, so that thread must last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args[:2], " "), err, strings.ToValidUTF8(string(bytes.TrimSpace(last)), ""))
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 2 << 10
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}

// Prune deletes the environments that no topology uses, and that none has asked for since a time.
func Prune(root string, since time.Time) (err error) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		lock := flock.New(dir + lockSuffix)
		if !entry.IsDir() {
			continue
		}
		if free, _ := lock.TryLock(); free && !inUse(filepath.Join(dir, usersDir), since) {
			// usersDir is deleted first, so that an environment that a crash leaves half deleted does not count as
			// complete.
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, usersDir)), os.RemoveAll(dir))
		}
		_ = lock.Close()
	}
	return err
}

// inUse reports whether a topology still uses an environment, or has asked for it since a time. It deletes the
// links of the others.
func inUse(users string, since time.Time) (used bool) {
	links, _ := os.ReadDir(users)
	for _, link := range links {
		path := filepath.Join(users, link.Name())
		_, gone := os.Stat(path)
		if info, err := link.Info(); gone == nil || err != nil || info.ModTime().After(since) {
			used = true
		} else {
			_ = os.Remove(path)
		}
	}
	return used
}
