//go:build !linux

package transport

import "syscall"

// limitUnacked leaves it to the system.
func limitUnacked(_, _ string, _ syscall.RawConn) error { return nil }
