package submit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/model/workerlink"
)

// localStopTimeout is longer than a worker takes to drain and close.
const localStopTimeout = 15 * time.Second

// RunLocally runs the bundle in one worker, until its spouts or ctx end.
// This program, with the verb "worker", is the worker of shell components.
func (pt *PackedTopology) RunLocally(ctx context.Context, overrides conf.Config, stdout, stderr io.Writer) error {
	unpacked, err := os.MkdirTemp("", "gale-local-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unpacked)
	unpacked, err = filepath.Abs(unpacked)
	if err != nil {
		return err
	}
	run := workerlink.LocalRun{Name: pt.Name, ResourceDir: unpacked, Conf: conf.Merge(pt.Conf, overrides), Topology: pt.Topology}
	argv, err := pt.unpack(unpacked)
	// The scripts run where they are, so that tracebacks name the files to edit.
	if err == nil && pt.Resources != "" {
		run.ResourceDir, err = filepath.Abs(pt.Resources)
	}
	if err != nil {
		return err
	}
	workerEnd, controlPipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer controlPipe.Close()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = run.ResourceDir, stdout, stderr, []*os.File{workerEnd}
	cmd.Env = append(cmd.Environ(), workerlink.LocalEnv+"=1")
	for name, value := range conf.TopologyEnvironment.Get(run.Conf) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// In a group of its own, its children are spared the terminal's Ctrl-C while it drains.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, localStopTimeout
	sent := make(chan struct{})
	cmd.Cancel = func() error {
		<-sent
		return json.NewEncoder(controlPipe).Encode("stop")
	}
	if err := errors.Join(cmd.Start(), workerEnd.Close()); err != nil {
		return err
	}
	_ = json.NewEncoder(controlPipe).Encode(run) // Wait tells why a worker does not read.
	close(sent)
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Usually nothing is left.
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("the worker ended: %w", err)
	}
	return nil
}

// unpack returns the command of the bundle's worker.
func (pt *PackedTopology) unpack(dir string) ([]string, error) {
	manifest, err := jar.Inspect(pt.Jar)
	if err == nil && (manifest != nil || pt.Resources == "") {
		err = jar.Unpack(pt.Jar, dir)
	}
	if err != nil {
		return nil, err
	}
	if manifest == nil || !pt.Topology.IsGo() {
		self, err := os.Executable()
		return []string{self, "worker"}, err
	}
	program, err := manifest.Binary(dir, runtime.GOOS, runtime.GOARCH)
	return append([]string{program}, manifest.Args...), err
}
