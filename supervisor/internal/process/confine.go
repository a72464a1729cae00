package process

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Confinement is the isolation that applies to a worker from its first instruction on.
type Confinement struct {
	// User is the account that runs the worker. If it is nil, the worker runs as this process does.
	User *syscall.Credential
	// Enter, if set, is called once the process exists and before it runs its program.
	Enter func(pid int) error
}

// start starts cmd. If Enter is set, the process first waits in a shell, which execs the program once Enter has
// succeeded. Otherwise the program could fork before it is in its cgroup.
func (c Confinement) start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: c.User}
	if c.Enter == nil {
		return fork(cmd)
	}
	gate, release, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	defer release.Close()
	cmd.Args = append([]string{"sh", "-c", `read -r _ <&3 && exec "$@" 3<&-`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.ExtraFiles = "/bin/sh", []*os.File{gate}
	if err := fork(cmd); err != nil {
		return err
	}
	if err = c.Enter(cmd.Process.Pid); err == nil {
		_, err = release.WriteString("\n")
	}
	if err != nil {
		err = errors.Join(err, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	return err
}

func fork(cmd *exec.Cmd) error {
	forkLock.RLock()
	defer forkLock.RUnlock()
	return cmd.Start()
}
