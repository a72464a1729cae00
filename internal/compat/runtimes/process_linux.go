package runtimes

import "syscall"

// serverProcessAttributes keeps Ctrl-C away from a server that must outlast the workers, and makes the kernel kill
// the server when this process ends.
func serverProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
