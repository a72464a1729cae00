// Package container adapts the gale program to a container. [RunInit] does the duties of process 1, and [Limits] reads
// the limits of the container's cgroup.
package container

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// initEnv tells a copy of the program that [RunInit] has started it.
const initEnv = "GALE_UNDER_INIT"

// forwarded are the signals that the command gets in place of process 1.
var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH,
}

// IsInit reports whether this is process 1, which inherits every orphan of the container.
func IsInit() bool { return os.Getpid() == 1 }

// IsMainProcess reports whether [RunInit] has started this process, so that the container ends with it.
func IsMainProcess() bool { return os.Getppid() == 1 && os.Getenv(initEnv) != "" }

// RunInit runs this program's command line in a child, forwards signals to it, and reaps every process that ends. It
// returns the child's exit code, which is 128 plus the signal's number if a signal has ended it.
//
// The command cannot run in process 1 itself: a wait for any child would take the exit statuses that os/exec waits for.
func RunInit() (exitCode int, _ error) {
	program, err := os.Executable()
	if err != nil {
		return 1, fmt.Errorf("process 1 cannot find its program (is /proc mounted?): %w", err)
	}
	signals := make(chan os.Signal, 2*len(forwarded))
	signal.Notify(signals, forwarded...)
	child, err := os.StartProcess(program, os.Args, &os.ProcAttr{
		Env:   append(os.Environ(), initEnv+"=1"),
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		// The child takes over the terminal, or else Ctrl-C would reach it both directly and through this process.
		Sys: &syscall.SysProcAttr{Foreground: ownsTerminal()},
	})
	if err != nil {
		return 1, err
	}
	go func() {
		for s := range signals {
			_ = child.Signal(s) // It fails only if the child has ended.
		}
	}()
	return reapUntil(child.Pid)
}

// ownsTerminal reports whether this process leads the foreground group of the terminal on its standard input.
func ownsTerminal() bool {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && group == os.Getpid()
}

// reapUntil reaps children until the one with this id ends, and returns its exit code.
func reapUntil(child int) (exitCode int, _ error) {
	const signalBase = 128
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 1, os.NewSyscallError("wait4", err)
		case pid == child && status.Signaled():
			return signalBase + int(status.Signal()), nil
		case pid == child:
			return status.ExitStatus(), nil
		}
	}
}
