package store

import (
	"bytes"
	"encoding/binary"
	"net"
)

// expiredConn stands in for a server, and answers the handshake with "your session has expired".
//
// The library gives up its session, and the last transaction id that it has seen, only on that
// answer. A ZooKeeper that was rebuilt or restored is behind that id, and hangs up without any, so
// the client would never get in. Curator, too, lets a session expire on the client's side.
// A second zk.Conn would have to repeat what the library does on this answer: end the watches,
// fail the pending requests, and log in again before it sends any other.
type expiredConn struct {
	// Conn is a closed pipe, which supplies the other methods.
	net.Conn
	answer *bytes.Reader
}

func newExpiredConn() net.Conn {
	// The answer is a protocol version, a time-out, a session id and the length of a password, all zero.
	const size = 4 + 4 + 8 + 4
	frame := append(binary.BigEndian.AppendUint32(nil, size), make([]byte, size)...)
	pipe, _ := net.Pipe()
	_ = pipe.Close()
	return expiredConn{pipe, bytes.NewReader(frame)}
}

func (c expiredConn) Read(p []byte) (int, error) { return c.answer.Read(p) }
func (expiredConn) Write(p []byte) (int, error)  { return len(p), nil }
