package thrift

import (
	"context"
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/internal/server/deadpeer"
)

func TestAClientGivesUpOnAHostThatHasVanished(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var millis int
	client := NewClient("tcp", listener.Addr().String())
	client.Open = func(_ context.Context, conn net.Conn) (_ net.Conn, optionErr error) {
		socket, err := conn.(*net.TCPConn).SyscallConn()
		if err == nil {
			err = socket.Control(func(fd uintptr) {
				millis, optionErr = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
			})
		}
		return conn, errors.Join(err, optionErr)
	}
	conn, err := client.take(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if int64(millis) != deadpeer.Timeout.Milliseconds() {
		t.Errorf("the limit on unanswered packets is %d ms", millis)
	}
}
