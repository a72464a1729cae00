//go:build !linux

package child

// AwaitsInput is always false, since only Linux tells what a process waits for.
func (*Process) AwaitsInput() bool { return false }
