package runtimes

import "syscall"

// apart keeps Ctrl-C from a server that must outlast the workers, and ends it with this process.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
