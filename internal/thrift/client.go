package thrift

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	apache "github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/internal/server/deadpeer"
)

const (
	maxIdleConnections = 4
	// maxIdleAge is well below the time after which servers drop a connection.
	maxIdleAge = time.Minute
)

// Client calls one server. Calls may overlap: each takes a connection of its
// own, dialled when none is idle. A call lasts as long as its context allows,
// and is never repeated. Replies may be as large as [DefaultMaxFrame].
type Client struct {
	// Open, if set, prepares each new connection, for example by logging in. It returns the connection to make calls
	// on.
	Open func(context.Context, net.Conn) (net.Conn, error)
	// Unframed is as in [Server]. Set both before the first call.
	Unframed bool

	network, address string
	sequence         atomic.Int32

	mu     sync.Mutex
	idle   []idleConnection
	closed bool
}

type idleConnection struct {
	net.Conn
	since time.Time
}

// NewClient returns a client of the server at an address of [net.Dial].
func NewClient(network, address string) *Client {
	return &Client{network: network, address: address}
}

// ConnectionError says that a call got no answer. The server may have carried it out.
type ConnectionError struct {
	Method, Address string
	Err             error
}

func (e *ConnectionError) Error() string {
	return fmt.Sprintf("%s at %s: %v", e.Method, e.Address, e.Err)
}

func (e *ConnectionError) Unwrap() error { return e.Err }

// Invoke implements [Caller].
func (c *Client) Invoke(ctx context.Context, method Signature, args, result any) error {
	call := header{method.Name, apache.CALL, c.sequence.Add(1)}
	request, err := encodeFrame(call, func(e encoder) error { return e.encode(args) })
	if err != nil {
		return fmt.Errorf("arguments of %s: %w", method.Name, err)
	}
	conn, err := c.take(ctx)
	if err != nil {
		return &ConnectionError{method.Name, c.address, err}
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	kind, d, err := c.roundTrip(conn, call, request)
	intact := stopWatching()
	if err != nil {
		_ = conn.Close()
		if ctx.Err() != nil {
			err = ctx.Err()
		} else {
			// The server may have restarted, which would have broken the idle connections too.
			c.dropIdle()
		}
		return &ConnectionError{method.Name, c.address, err}
	}
	if kind != apache.EXCEPTION {
		if intact {
			c.release(conn)
		}
		return d.replyBody(method, result)
	}
	// A server may close the connection after an application error.
	_ = conn.Close()
	failure := new(ApplicationError)
	if err := d.decode(failure); err != nil {
		return fmt.Errorf("bad reply to %s: %w", method.Name, err)
	}
	return failure
}

// saslRefusal is the start of SASL's error message, read as a frame size. A server that requires SASL answers a plain
// call with it.
const saslRefusal = 4 << 24

func (c *Client) receive(conn net.Conn) ([]byte, error) {
	if c.Unframed {
		// Nothing follows a reply, so a temporary buffer cannot swallow the start of another message.
		return readUnframed(bufio.NewReader(conn), func(string) int { return DefaultMaxFrame })
	}
	switch size, err := readFrameSize(conn); {
	case err != nil:
		return nil, err
	case size == saslRefusal:
		return nil, errors.New("the server wants a login; set storm.thrift.transport as it has it")
	case size > DefaultMaxFrame:
		return nil, fmt.Errorf("a reply of %d bytes is above the limit of %d; is this a Thrift port?", size, DefaultMaxFrame)
	default:
		return readFrameBody(conn, int(size))
	}
}

func (c *Client) roundTrip(conn net.Conn, call header, request []byte) (apache.TMessageType, *decoder, error) {
	if c.Unframed {
		request = request[frameHeaderSize:]
	}
	if _, err := conn.Write(request); err != nil {
		return 0, nil, err
	}
	body, err := c.receive(conn)
	if err != nil {
		return 0, nil, err
	}
	d := newDecoder(body)
	reply, err := d.header()
	if err == nil && (reply.name != call.name || reply.sequence != call.sequence || reply.kind == apache.CALL) {
		err = fmt.Errorf("the reply belongs to another call, %.100q", reply.name)
	}
	return reply.kind, d, err
}

func (c *Client) take(ctx context.Context) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if conn := c.takeIdle(); conn != nil {
		return conn, nil
	}
	conn, err := deadpeer.Dialer().DialContext(ctx, c.network, c.address)
	if err != nil || c.Open == nil {
		return conn, err
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	opened, err := c.Open(ctx, conn)
	if !stopWatching() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return opened, nil
}

func (c *Client) takeIdle() net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 {
		last := c.idle[len(c.idle)-1]
		c.idle = c.idle[:len(c.idle)-1]
		if time.Since(last.since) < maxIdleAge && !closedByPeer(last.Conn) {
			return last.Conn
		}
		_ = last.Close()
	}
	return nil
}

// closedByPeer reports whether the server has closed an idle connection, as a full or restarted server does. Any
// readable data means the same, since a server sends nothing unasked.
func closedByPeer(conn net.Conn) (ended bool) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
			ended = !errors.Is(err, syscall.EAGAIN)
		})
	}
	return ended || err != nil
}

func (c *Client) release(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == maxIdleConnections {
		_ = conn.Close()
		return
	}
	c.idle = append(c.idle, idleConnection{conn, time.Now()})
}

func (c *Client) dropIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	c.idle = nil
}

// Close closes the idle connections, and each of the others when its call ends.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.dropIdle()
}
