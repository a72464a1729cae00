package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/worker/internal/local"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/internal/shellchild"
	"github.com/gale/gale/worker/internal/task"
)

// localGrace is how long a local run may take to drain and close.
const localGrace = 10 * time.Second

func runLocally(ctx context.Context, code *blueprint.Blueprint, run workerlink.LocalRun) error {
	if code == nil {
		return errNoTopology
	}
	code = code.Clone()
	for key, value := range run.Conf {
		code.Set(key, value)
	}
	cluster, err := local.Start(code, local.Options{Name: run.Name, Workers: 1, ResourceDir: run.ResourceDir, Logger: slog.Default()})
	if err != nil {
		return err
	}
	only := cluster.Workers[0]
	running.Poll(ctx, func() bool {
		return cluster.Finished() || cluster.Failure() != nil || errors.As(only.LifecycleErrors(), new(task.InvalidComponentError))
	})
	err = cluster.Stop(localGrace)
	if _, statErr := os.Stat(cluster.DeadLetters); statErr == nil {
		slog.Warn("some records could not be processed; to see them, run: gale dead-letters " + cluster.DeadLetters)
	}
	return errors.Join(cluster.Failure(), only.LifecycleErrors(), err)
}

// runForClient runs the topology for gale local. It cannot outlive that process, whose end closes the pipe.
func runForClient(ctx context.Context, code *blueprint.Blueprint) (err error) {
	client := json.NewDecoder(inheritedFile(3))
	var run workerlink.LocalRun
	if err := client.Decode(&run); err != nil {
		return fmt.Errorf("%s is set, but not by gale local: %w", workerlink.LocalEnv, err)
	}
	ctx, stop := context.WithCancel(ctx)
	var orphaned atomic.Bool
	go func() {
		orphaned.Store(client.Decode(new(any)) != nil)
		stop()
	}()
	code, err = codeFor(code, &run.Topology, false)
	if err != nil {
		return err
	}
	err = runLocally(ctx, code, run)
	// A client that was killed cannot clean up the process group that it has made, so this process ends what is left
	// in it.
	if orphaned.Load() && syscall.Getpgrp() == os.Getpid() {
		_ = syscall.Kill(0, syscall.SIGKILL)
	}
	return err
}

// runAsShellChild runs one component as a shell component. The jar's launcher has started this process.
func runAsShellChild(ctx context.Context, code *blueprint.Blueprint, component string) error {
	if code == nil {
		return errNoTopology
	}
	return shellchild.Run(ctx, code, component, inheritedFile(4), inheritedFile(3))
}

// inheritedFile returns an inherited descriptor, and keeps it from this process's children.
func inheritedFile(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), fmt.Sprint("descriptor ", fd))
}

// takeEnv reads a variable and unsets it, so that a child which is itself a gale program does not take this process's
// role.
func takeEnv(name string) (value string, set bool) {
	value, set = os.LookupEnv(name)
	_ = os.Unsetenv(name)
	return value, set
}
