package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// maxHandshakes bounds the connections that have not yet said who they are.
const maxHandshakes = 1024

// Listen opens a worker's port.
func Listen(address string) (net.Listener, error) {
	// Accepted connections inherit the limit. It is an option of plain TCP, and Go would listen with multipath.
	config := net.ListenConfig{KeepAliveConfig: keepAlive, Control: limitUnacked}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// Serve takes other workers' connections in the background, until Close.
func (t *Transport) Serve(listener net.Listener) {
	context.AfterFunc(t.ctx, func() { _ = listener.Close() })
	handshakes := make(chan struct{}, maxHandshakes)
	t.goroutines.Go(func() {
		for t.ctx.Err() == nil {
			handshakes <- struct{}{}
			conn, err := listener.Accept()
			if err != nil {
				<-handshakes
				t.pauseAfter(err)
				continue
			}
			t.goroutines.Go(func() {
				err := t.serve(conn, func() { <-handshakes })
				if err != nil && !errors.Is(err, net.ErrClosed) && err != io.EOF { //nolint:errorlint // a wrapped EOF is a frame cut short
					t.Logger.Warn("closed a connection", "from", conn.RemoteAddr(), "cause", err)
				}
			})
		}
	})
}

func (t *Transport) pauseAfter(acceptErr error) {
	select {
	case <-t.ctx.Done():
	case <-time.After(redialBackoff.Max):
		t.Logger.Warn("cannot accept a connection", "cause", acceptErr)
	}
}

func (t *Transport) serve(conn net.Conn, handshakeDone func()) error {
	ctx, end := context.WithCancel(t.ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	f, h, err := t.readHandshake(conn)
	handshakeDone()
	if err != nil {
		return err
	}
	s, refusal := t.admit(h)
	if s == nil {
		t.Logger.Info("refused a worker", "from", conn.RemoteAddr(), "cause", refusal.Refusal)
		return f.writeJSON(refusal)
	}
	return s.serve(ctx, end, newFramer(f.conn, 2*frameTarget), h.Sync)
}

func (t *Transport) readHandshake(conn net.Conn) (f *framer, h handshakeRequest, err error) {
	conn, err = t.Auth.authenticate(conn, false)
	if err != nil {
		return nil, h, err
	}
	// The sender waits for the welcome, so the small buffer holds no more than the hello.
	f = newFramer(conn, 512)
	err = f.readJSON(&h, maxRequestBytes)
	return f, h, err
}

// admit is the fence: it returns the sender's session, or why there is none.
func (t *Transport) admit(h handshakeRequest) (*session, handshakeResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, p := t.sessions[h.From], t.peers[h.From]
	_, compatible := versions.Negotiate(h.Versions)
	switch {
	case !compatible:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("this worker speaks version %s of the transport, not %s", versions.Range(), h.Range())}
	case h.Topology != t.TopologyID:
		return nil, handshakeResponse{Refusal: "this port serves topology " + t.TopologyID}
	case p == nil && h.Epoch > t.epoch:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("assignment %d has not arrived here yet", h.Epoch)}
	case p == nil:
		return nil, handshakeResponse{Refusal: fmt.Sprintf("assignment %d gives its tasks to another worker", t.epoch), Replaced: true}
	case h.To != t.Self:
		return nil, handshakeResponse{Refusal: "the worker on this port has other tasks"}
	case s != nil && h.Incarnation < s.incarnation && s.connected():
		// Only a live successor fences: a host's clock or disk may have been reset.
		return nil, handshakeResponse{Refusal: "a newer worker runs in its slot", Replaced: true}
	}
	if s == nil || s.incarnation != h.Incarnation {
		next := newSession(t, h.Incarnation)
		if s != nil {
			s.disconnect()
			next.serving = s.serving
		}
		s, t.sessions[h.From] = next, next
	}
	notify(p.redial)
	return s, handshakeResponse{}
}
