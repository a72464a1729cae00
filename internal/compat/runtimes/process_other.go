//go:build !linux

package runtimes

import "syscall"

// serverProcessAttributes keeps Ctrl-C away from a server that must outlast the workers.
func serverProcessAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
