//go:build !linux

package runtimes

import "syscall"

// apart keeps Ctrl-C from a server that must outlast the workers.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
