package venv

import "syscall"

// processAttributes end pip with its parent, or it would go on writing into the next build.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
