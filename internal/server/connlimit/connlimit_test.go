package connlimit

import (
	"log/slog"
	"net"
	"slices"
	"testing"
)

// fakeListener hands out connections from the hosts that a test names.
type fakeListener struct {
	net.Listener
	next *fakeConn
}

func (d *fakeListener) Accept() (net.Conn, error) { return d.next, nil }

type fakeConn struct {
	net.Conn
	host   byte
	closed bool
}

func (v *fakeConn) RemoteAddr() net.Addr     { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, v.host)} }
func (*fakeConn) Read(p []byte) (int, error) { return len(p), nil }

func (v *fakeConn) Close() error {
	v.closed = true
	return nil
}

func TestTheHostWithMostConnectionsLosesItsLeastActive(t *testing.T) {
	d := &fakeListener{}
	l := Limit(d, 4, slog.New(slog.DiscardHandler))
	var visitors []*fakeConn
	var conns []net.Conn
	come := func(hosts ...byte) {
		for _, host := range hosts {
			d.next = &fakeConn{host: host}
			conn, _ := l.Accept()
			visitors, conns = append(visitors, d.next), append(conns, conn)
		}
	}
	wantClosed := func(want ...int) {
		t.Helper()
		var got []int
		for i, v := range visitors {
			if v.closed {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%v are closed, want %v", got, want)
		}
	}
	come(1, 2, 2, 2)
	wantClosed()
	_, _ = conns[1].Read([]byte{0})
	come(2, 3)
	wantClosed(2, 3)

	// A connection is counted as closed once, however often it is closed.
	for _, i := range []int{2, 3, 0, 0} {
		_ = conns[i].Close()
	}
	come(4)
	wantClosed(0, 2, 3)
	come(5)
	wantClosed(0, 1, 2, 3)
}
