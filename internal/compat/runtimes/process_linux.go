package runtimes

import "syscall"

// serverProcessAttributes keeps Ctrl-C from a server that must outlast the workers, and ends it with this process.
func serverProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
