//go:build !linux

package deadpeer

import "syscall"

// limitUnacked does nothing here, so the system's own time-out applies.
func limitUnacked(_, _ string, _ syscall.RawConn) error { return nil }
