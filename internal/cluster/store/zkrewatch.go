package store

import (
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	opSetWatches = 101
	// rewatchWait is how long replies are held if the session has no watches to set.
	rewatchWait = 200 * time.Millisecond
)

// rewatchConn is a session's new connection. It holds the replies back until the library has set its watches again.
//
// The library asks for the events since the last transaction that it has seen. A reply to a queued request may move
// that mark first, in a data race, and the events of the time without a connection would then be lost.
type rewatchConn struct {
	net.Conn
	writes  atomic.Int64
	open    chan struct{}
	release func()
	wait    time.Duration
}

func newRewatchConn(conn net.Conn, wait time.Duration) *rewatchConn {
	c := &rewatchConn{Conn: conn, open: make(chan struct{}), wait: wait}
	c.release = sync.OnceFunc(func() { close(c.open) })
	return c
}

// Write gets one whole request: its length, its id and its operation, and then the rest.
func (c *rewatchConn) Write(request []byte) (int, error) {
	if c.writes.Add(1) > 1 && len(request) >= 12 && binary.BigEndian.Uint32(request[8:]) == opSetWatches {
		c.release()
	}
	return c.Conn.Write(request)
}

// Read does not hold the answer to the handshake, which is the first request.
func (c *rewatchConn) Read(buf []byte) (int, error) {
	n, err := c.Conn.Read(buf)
	if n > 0 && c.writes.Load() > 1 {
		select {
		case <-c.open:
		case <-time.After(c.wait):
			c.release()
		}
	}
	return n, err
}
