package thrift

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	apache "github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/server/connlimit"
)

var acceptBackoff = backoff.Exponential{Min: 5 * time.Millisecond, Max: time.Second}

const (
	maxConnections  = 16384
	idleTimeout     = 10 * time.Minute
	transferTimeout = 2 * time.Minute
	openTimeout     = 30 * time.Second
	// closeTimeout bounds the wait for a peer whose connection is about to be closed.
	closeTimeout = 2 * time.Second
	// maxHeaderSize is enough for the start of any real call.
	maxHeaderSize = 256
)

// Server answers Thrift calls, one at a time on each of at most 16,384 connections. It closes a connection that is idle
// for ten minutes, that takes two minutes for one frame, or that package connlimit evicts. The zero value is ready for
// [Handle].
type Server struct {
	// MaxFrame is the size in bytes of the largest request. 0 means [DefaultMaxFrame].
	MaxFrame int
	// MaxFrameKey names the setting that MaxFrame comes from, for the error that a client gets.
	MaxFrameKey string
	// Exempt names methods whose requests may be as large as [DefaultMaxFrame] in any case.
	Exempt []string
	// After switches a connection to other handlers: once it calls one of these methods, that method's server answers
	// this call and all later ones.
	After map[string]*Server
	// Logger gets the cause of every bad request. Nil means slog's default.
	Logger *slog.Logger
	// Open, if set, has 30 seconds to prepare each new connection, for example by authenticating it. It returns the
	// context for the connection's calls, and the connection to use from then on.
	Open func(context.Context, net.Conn) (context.Context, net.Conn, error)
	// Unframed says that messages have no size before them, as on Storm's TLS ports.
	Unframed bool
	// Guard, if set, sees each call's arguments before its handler does. If it returns an error, the call fails with
	// that.
	Guard func(ctx context.Context, method string, args any) error

	handlers map[string]handler
}

type handler struct {
	Signature
	call func(context.Context, *decoder) (any, error)
}

// Handle makes s answer m with f, whose context ends when the server stops.
// An error that m does not declare is sent as an [ApplicationError]. All calls
// of Handle must come before Serve.
func Handle[A, R any](s *Server, m Method[A, R], f func(context.Context, A) (R, error)) {
	if s.handlers == nil {
		s.handlers = map[string]handler{}
	}
	s.handlers[m.Name] = handler{m.Signature, func(ctx context.Context, d *decoder) (any, error) {
		var args A
		if err := d.decode(&args); err != nil {
			return nil, &ApplicationError{fmt.Sprintf("bad arguments of %s: %v", m.Name, err), ProtocolError}
		}
		if s.Guard != nil {
			if err := s.Guard(ctx, m.Name, args); err != nil {
				return nil, err
			}
		}
		return f(ctx, args)
	}}
}

// Methods lists the methods that s answers, sorted by name.
func (s *Server) Methods() (methods []Signature) {
	for _, name := range slices.Sorted(maps.Keys(s.handlers)) {
		methods = append(methods, s.handlers[name].Signature)
	}
	return methods
}

func (s *Server) log() *slog.Logger { return cmp.Or(s.Logger, slog.Default()) }

// Serve accepts connections until ctx ends. It then closes the listener, lets
// the calls under way answer, and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	listener = connlimit.Limit(listener, maxConnections, s.log())
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connections.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})

	failures := 0
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			failures = 0
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			delay := acceptBackoff.Delay(failures)
			failures++
			s.log().Warn("cannot accept a connection", "error", err, "retry", delay)
			backoff.Sleep(ctx, delay)
			continue
		}
		connections.Go(func() { s.serveConnection(ctx, conn) })
	}
}

// A connection is one client's connection to a [Server].
//
// The server stops a connection by setting its read deadline to now, and leaves closeTimeout for the reply to a call
// under way. The serving goroutine moves the deadlines too, before each step. mu and stopping order the two: otherwise
// a new deadline could overwrite the stop's, and the server would wait for an idle client for ten minutes. Closing the
// socket instead would lose the reply.
type connection struct {
	net.Conn
	// reader and writer use the connection that Open returned, which may add TLS.
	reader *bufio.Reader
	writer io.Writer
	// server answers the calls. It is the accepting server, or one from its After.
	server *Server

	mu       sync.Mutex
	stopping bool
}

func (c *connection) extendDeadline(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopping {
		_ = c.SetWriteDeadline(time.Now().Add(closeTimeout))
	} else {
		_ = c.SetDeadline(time.Now().Add(d))
	}
}

func (c *connection) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopping = true
	_ = c.SetReadDeadline(time.Now())
	_ = c.SetWriteDeadline(time.Now().Add(closeTimeout))
}

func (s *Server) serveConnection(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	c := &connection{Conn: conn, server: s}
	defer context.AfterFunc(ctx, c.stop)()
	if s.Open != nil {
		c.extendDeadline(openTimeout)
		calls, opened, err := s.Open(ctx, conn)
		if err != nil {
			// A port scan or a TCP probe closes without sending anything, and connlimit logs its own evictions.
			if ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
				s.log().Warn("refused a connection", "peer", conn.RemoteAddr(), "error", err)
			}
			return
		}
		ctx, conn = calls, opened
	}
	c.reader, c.writer = bufio.NewReaderSize(conn, 2*maxHeaderSize), conn
	for ctx.Err() == nil {
		c.extendDeadline(idleTimeout)
		if _, err := c.reader.Peek(1); err != nil {
			return
		}
		if err := s.exchange(ctx, c); err != nil {
			if ctx.Err() == nil && !errors.Is(err, errCloseQuietly) && !errors.Is(err, net.ErrClosed) {
				s.log().Warn("closing a Thrift connection", "peer", c.RemoteAddr(), "error", err)
			}
			return
		}
	}
}

// errCloseQuietly ends a connection without a further log line.
var errCloseQuietly = errors.New("connection ended")

func (s *Server) limit() int { return min(cmp.Or(s.MaxFrame, DefaultMaxFrame), maxFrameLimit) }

func (s *Server) receive(c *connection) ([]byte, error) {
	if s.Unframed {
		return s.receiveUnframed(c)
	}
	size, err := readFrameSize(c.reader)
	if err != nil {
		return nil, fmt.Errorf("truncated frame header: %w", err)
	}
	if size > int64(s.limit()) {
		if err := s.checkOversized(c, size); err != nil {
			return nil, err
		}
	}
	return readFrameBody(c.reader, int(size))
}

func (s *Server) receiveUnframed(c *connection) ([]byte, error) {
	body, err := readUnframed(c.reader, func(name string) int {
		if slices.Contains(s.Exempt, name) {
			return max(s.limit(), DefaultMaxFrame)
		}
		return s.limit()
	})
	if errors.Is(err, errTooLong) {
		h, _ := newDecoder(body).header() // readUnframed has already parsed the header.
		return nil, s.refuse(c, h, s.tooLong("a message"), DefaultMaxFrame)
	}
	return body, err
}

func (s *Server) send(c *connection, frame []byte) error {
	if s.Unframed {
		frame = frame[frameHeaderSize:]
	}
	_, err := c.writer.Write(frame)
	return err
}

func (s *Server) exchange(ctx context.Context, c *connection) error {
	c.extendDeadline(transferTimeout)
	body, err := s.receive(c)
	if err != nil {
		return err
	}
	d := newDecoder(body)
	h, err := d.header()
	if err != nil {
		return fmt.Errorf("not a Thrift call: %w", err)
	}
	if h.kind != apache.CALL {
		return fmt.Errorf("not a Thrift call: message type %d", h.kind)
	}
	c.server = cmp.Or(s.After[h.name], c.server)
	reply, err := c.server.answer(ctx, c, h, d)
	if err != nil {
		return err
	}
	c.extendDeadline(transferTimeout)
	if err = s.send(c, reply); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		// This is the usual end of a long poll whose client has stopped.
		return errCloseQuietly
	}
	return err
}

func (s *Server) tooLong(what string) *ApplicationError {
	refusal := &ApplicationError{fmt.Sprintf("%s is above the limit of %d", what, s.limit()), ProtocolError}
	if s.MaxFrameKey != "" {
		refusal.Message += "; raise " + s.MaxFrameKey + " on the server"
	}
	return refusal
}

// checkOversized handles a frame above the limit. It returns nil if the method is exempt, and otherwise refuses the
// call.
func (s *Server) checkOversized(c *connection, size int64) error {
	refusal := s.tooLong(fmt.Sprintf("a frame of %d bytes", size))
	c.extendDeadline(closeTimeout)
	// A call starts with its version or with the length of its name. Text does neither.
	if first, err := c.reader.Peek(1); err != nil || first[0]&0x7f != 0 {
		return fmt.Errorf("not a framed Thrift call: %w", refusal)
	}
	start, _ := c.reader.Peek(int(min(size, maxHeaderSize)))
	h, err := newDecoder(start).header()
	if err != nil {
		return fmt.Errorf("not a framed Thrift call: %w", refusal)
	}
	c.extendDeadline(transferTimeout)
	if size <= DefaultMaxFrame && slices.Contains(s.Exempt, h.name) {
		return nil
	}
	return s.refuse(c, h, refusal, size)
}

// refuse tells a Thrift client why its call is not read, and discards at most size bytes of the call.
func (s *Server) refuse(c *connection, h header, refusal *ApplicationError, size int64) (err error) {
	s.log().Warn("closing a Thrift connection", "peer", c.RemoteAddr(), "method", h.name, "error", refusal)
	if reply, err := failureFrame(h, refusal); err == nil {
		_ = s.send(c, reply)
	}
	// A client reads only after it has written everything, and closing with unread input would reset the connection.
	for left := size; left > 0 && err == nil; left -= firstReadSize {
		c.extendDeadline(closeTimeout)
		_, err = c.reader.Discard(int(min(left, firstReadSize)))
	}
	return errCloseQuietly
}

func (s *Server) answer(ctx context.Context, c *connection, h header, d *decoder) ([]byte, error) {
	result, err := s.call(ctx, h.name, d)
	var id int16
	if err != nil {
		result, id = s.handlers[h.name].declared(err)
	}
	if err == nil || id != 0 {
		var reply []byte
		reply, err = encodeFrame(header{h.name, apache.REPLY, h.sequence}, func(e encoder) error { return e.replyBody(id, result) })
		if err == nil {
			return reply, nil
		}
	}
	failure, ok := errors.AsType[*ApplicationError](err)
	if !ok {
		failure = &ApplicationError{err.Error(), InternalError}
	}
	if ctx.Err() == nil {
		s.log().Warn("call failed", "method", fmt.Sprintf("%.100s", h.name), "peer", c.RemoteAddr(), "error", err)
	}
	return failureFrame(h, failure)
}

func (s *Server) call(ctx context.Context, name string, d *decoder) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log().Error("panic in a Thrift call", "method", name, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked: %v", name, cause)
		}
	}()
	h, ok := s.handlers[name]
	if !ok {
		return nil, &ApplicationError{fmt.Sprintf("this server has no method %.100q", name), UnknownMethod}
	}
	return h.call(ctx, d)
}

func failureFrame(call header, failure *ApplicationError) ([]byte, error) {
	return encodeFrame(header{call.name, apache.EXCEPTION, call.sequence}, func(e encoder) error { return e.encode(failure) })
}
