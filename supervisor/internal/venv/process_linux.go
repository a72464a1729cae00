package venv

import "syscall"

// processAttributes makes the kernel kill pip when the supervisor ends. Otherwise it would go on writing into the
// next supervisor's build.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
