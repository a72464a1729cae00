package transport

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/internal/server/deadpeer"
)

func TestAcceptedConnectionsGiveUpOnAPeerThatAcksNothing(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := Listen("127.0.0.1:0")
	must(err)
	defer listener.Close()
	far, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer far.Close()
	conn, err := listener.Accept()
	must(err)
	defer conn.Close()
	socket, err := conn.(*net.TCPConn).SyscallConn()
	must(err)
	must(socket.Control(func(fd uintptr) {
		if millis, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT); int64(millis) != deadpeer.Timeout.Milliseconds() {
			t.Errorf("the limit is %d ms, %v", millis, err)
		}
	}))
}
