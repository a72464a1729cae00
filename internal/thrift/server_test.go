package thrift_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/thrift"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type refusal struct {
	Why string `thrift:"1,required"`
}

func (r *refusal) Error() string { return r.Why }

var (
	echo = thrift.NewMethod[point, string]("echo", (*refusal)(nil))
	bulk = thrift.NewMethod[point, thrift.Void]("bulk")
)

func listen(t *testing.T, network string) net.Listener {
	address := "127.0.0.1:0"
	if network == "unix" {
		// A test's own directory can be too long for a socket's path.
		dir, err := os.MkdirTemp("", "thrift")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		address = filepath.Join(dir, "socket")
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t *testing.T, network string, waiting chan<- struct{}) (client *thrift.Client, stop func()) {
	t.Helper()
	listener := listen(t, network)
	server := &thrift.Server{MaxFrame: 1000, MaxFrameKey: "some.key", Exempt: []string{bulk.Name}, Logger: slog.New(slog.DiscardHandler)}
	thrift.Handle(server, bulk, func(context.Context, point) (thrift.Void, error) { return thrift.Void{}, nil })
	thrift.Handle(server, echo, func(ctx context.Context, p point) (string, error) {
		switch p.Y {
		case "refuse":
			return "", fmt.Errorf("wrapped: %w", &refusal{"no"})
		case "fail":
			return "", errors.New("disk on fire")
		case "panic":
			panic("oops")
		case "wait":
			waiting <- struct{}{}
			<-ctx.Done()
		}
		return p.Y, nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	client = thrift.NewClient(network, listener.Addr().String())
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
		client.Close()
	})
	return client, cancel
}

func TestFailuresReachTheClientAndTheServerGoesOn(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		client, _ := start(t, network, nil)
		for _, c := range []struct {
			method     thrift.Method[point, string]
			text, want string
			kind       thrift.ErrorKind
		}{
			{echo, "fail", "disk on fire", thrift.InternalError},
			{echo, "panic", "echo panicked: oops", thrift.InternalError},
			{echo, strings.Repeat("x", 8<<20), "a frame of 8388639 bytes is above the limit of 1000; raise some.key", thrift.ProtocolError},
			{thrift.NewMethod[point, string]("other"), "", `no method "other"`, thrift.UnknownMethod},
		} {
			_, err := c.method.Call(t.Context(), client, point{Y: c.text})
			if failure, ok := errors.AsType[*thrift.ApplicationError](err); !ok || failure.Kind != c.kind || !strings.Contains(failure.Message, c.want) {
				t.Errorf("%s: got %v, want %q", network, err, c.want)
			}
			if got, err := echo.Call(t.Context(), client, point{Y: "still here"}); got != "still here" {
				t.Errorf("%s: after %q: %v", network, c.want, err)
			}
		}
		_, err := echo.Call(t.Context(), client, point{Y: "refuse"})
		if declared, ok := errors.AsType[*refusal](err); !ok || declared.Why != "no" {
			t.Errorf("%s: got %#v for a declared exception", network, err)
		}
		if _, err := bulk.Call(t.Context(), client, point{Y: strings.Repeat("x", 1<<20)}); err != nil {
			t.Errorf("%s: an exempt method: %v", network, err)
		}
	}
}

func TestCallsOverlapAndEndWithTheirContext(t *testing.T) {
	waiting := make(chan struct{})
	client, _ := start(t, "tcp", waiting)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := echo.Call(ctx, client, point{Y: "wait"})
		ended <- err
	}()
	<-waiting
	if _, err := echo.Call(t.Context(), client, point{}); err != nil {
		t.Error(err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestStopLetsCallsAnswer(t *testing.T) {
	waiting := make(chan struct{})
	client, stop := start(t, "tcp", waiting)
	go func() {
		<-waiting
		stop()
	}()
	if got, err := echo.Call(t.Context(), client, point{Y: "wait"}); got != "wait" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := echo.Call(t.Context(), client, point{}); !errors.As(err, new(*thrift.ConnectionError)) {
		t.Errorf("after the stop: %v", err)
	}
}

func TestAConnectionThatTheServerHasEndedIsNotUsedAgain(t *testing.T) {
	listener, opened, served := listen(t, "unix"), make(chan net.Conn, 3), make(chan error)
	server := &thrift.Server{Open: func(ctx context.Context, conn net.Conn) (context.Context, net.Conn, error) {
		opened <- conn
		return ctx, conn, nil
	}}
	thrift.Handle(server, echo, func(context.Context, point) (string, error) { return "", nil })
	go func() { served <- server.Serve(t.Context(), listener) }()
	client := thrift.NewClient("unix", listener.Addr().String())
	t.Cleanup(func() { <-served; client.Close() })
	for call := range 4 {
		if call == 2 {
			_ = (<-opened).Close() // A Unix socket's peer knows of that on return.
		}
		if _, err := echo.Call(t.Context(), client, point{}); err != nil || len(opened) != 1 {
			t.Fatalf("call %d: %v, with %d connections", call, err, len(opened))
		}
	}
}
