package deadpeer

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func limitUnacked(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		// Where a sandbox lacks the option, only the recovery is slower.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(Timeout.Milliseconds()))
	})
}
