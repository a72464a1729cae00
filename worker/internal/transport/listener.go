package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/gale/gale/internal/server/deadpeer"
)

// maxHandshakes bounds the connections that have not yet said who they are.
const maxHandshakes = 1024

// Listen opens a worker's port.
func Listen(address string) (net.Listener, error) {
	return deadpeer.ListenConfig().Listen(context.Background(), "tcp", address)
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
