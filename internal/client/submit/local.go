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
	"slices"
	"syscall"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/model/workerlink"
)

// localStopTimeout is longer than a worker takes to drain and close.
const localStopTimeout = 15 * time.Second

// RunLocally runs the topology in one worker process, until its spouts end or ctx does. A Go topology is its own
// worker. For any other, the worker is this program, with the argument "worker".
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
	run.Topology.Components = slices.Clone(pt.Topology.Components)
	for i, c := range run.Topology.Components {
		if c.IsManaged() {
			run.Topology.Components[i].Command = slices.Concat(c.Command, pt.scriptArgs)
		}
	}
	argv, err := pt.unpack(unpacked)
	// The scripts run from their own directory and not from a copy, so that tracebacks name the files to edit.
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
	cmd.Dir = run.ResourceDir
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.ExtraFiles = []*os.File{workerEnd}
	cmd.Env = append(cmd.Environ(), workerlink.LocalEnv+"=1")
	for name, value := range conf.TopologyEnvironment.Get(run.Conf) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// In a process group of its own, the worker and its children do not get the terminal's Ctrl-C, and can drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = localStopTimeout
	sent := make(chan struct{})
	cmd.Cancel = func() error {
		<-sent
		return json.NewEncoder(controlPipe).Encode("stop")
	}
	if err := errors.Join(cmd.Start(), workerEnd.Close()); err != nil {
		return err
	}
	_ = json.NewEncoder(controlPipe).Encode(run) // If the worker does not read this, Wait says why.
	close(sent)
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // This ends any children that are left.
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("the worker ended: %w", err)
	}
	return nil
}

// unpack unpacks the jar into dir if the run needs that, and returns the command line of the worker.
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
