package drpc

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/drpc/client"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func wantFailure(t *testing.T, err error, kind storm.DRPCExceptionType, text string) {
	t.Helper()
	if e, ok := errors.AsType[*storm.DRPCExecutionException](err); !ok || *e.Type != kind || !strings.Contains(e.Msg, text) {
		t.Errorf("got %v, want kind %d with %q", err, kind, text)
	}
}

func TestRequestsTimeOutAndQueuesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(conf.Config{"drpc.queue.size": 1, "drpc.worker.threads": 1})
		var calls sync.WaitGroup
		call := func(function, args string, kind storm.DRPCExceptionType, text string) {
			calls.Go(func() {
				_, err := b.execute(t.Context(), storm.ExecuteArgs{FunctionName: function, FuncArgs: args})
				wantFailure(t, err, kind, text)
			})
			synctest.Wait()
		}
		call("f", "first", storm.DRPCServerTimeout, "returned no result within 10m")
		call("f", "second", storm.DRPCServerTimeout, `no topology took the request for "f"`)
		call("f", "third", storm.DRPCInternalError, "raise drpc.queue.size")
		call("other", "", storm.DRPCServerTimeout, "no topology")
		taken := b.fetch("f")
		if taken.FuncArgs != "first" {
			t.Errorf("fetched %v", taken)
		}
		megabyte := strings.Repeat("x", 1<<20-len("large"))
		for range maxBytes>>20 - 1 {
			call("large", megabyte, storm.DRPCServerTimeout, "no result")
			b.fetch("large")
		}
		call("large", megabyte, storm.DRPCInternalError, "no room")
		calls.Wait()

		b.complete(taken.RequestID, outcome{result: "too late"})
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if b.await(gone, "f") || b.fetch("f").RequestID != "" || len(b.requests)+len(b.queues)+b.bytes != 0 {
			t.Errorf("left are %d requests of %d bytes, and %d queues", len(b.requests), b.bytes, len(b.queues))
		}
	})
}

func listen(t *testing.T) (net.Listener, int) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l, l.Addr().(*net.TCPAddr).Port
}

// serve returns a function that stops the server.
func serve(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if <-ended != nil {
			t.Error("the server failed")
		}
	})
	t.Cleanup(stop)
	return stop
}

// answer plays a topology that doubles its argument, fails on "fail", and calls onHold for "hold".
func answer(t *testing.T, cfg conf.Config, onHold func()) {
	serve(t, func(ctx context.Context) error {
		servers, err := client.NewInvocations(ctx, cfg, nil)
		if err != nil {
			return err
		}
		defer servers.Close()
		servers.Watch("double", func(error) {})
		if err := servers.Return(`{"id":"1","host":"127.0.0.1","port":0}`, ""); err == nil || !strings.Contains(err.Error(), "drpc.servers") {
			t.Errorf("a result for a stranger: %v", err)
		}
		for ctx.Err() == nil {
			switch args, info, _ := servers.Next(ctx, "double"); {
			case args == "hold":
				onHold()
			case args == "fail":
				_ = servers.Fail(info)
			case info != "":
				_ = servers.Return(info, args+args)
			}
		}
		return nil
	})
}

func TestCallsOverThriftAndHTTP(t *testing.T) {
	s := &Server{cfg: conf.Config{"drpc.servers": "127.0.0.1", "drpc.max_buffer_size": 1000}}
	s.clients, s.cfg["drpc.port"] = listen(t)
	s.topologies, s.cfg["drpc.invocations.port"] = listen(t)
	s.http, _ = listen(t)
	s.access, _ = newAccess(s.cfg)
	answer(t, s.cfg, serve(t, s.Serve))

	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "double/a%2F%20%E9%A3%8E", "", 200, "a/ 风a/ 风"},
		{"POST", "double", "<b>\n", 200, "<b>\n<b>\n"},
		{"GET", "double", "", 200, ""},
		{"GET", "double/fail", "", 400, `{"error":"FAILED_REQUEST","errorMessage":"Request failed"}` + "\n"},
		{"POST", "double", strings.Repeat("x", 1001), 413, "raise drpc.max_buffer_size"},
		{"DELETE", "double", "", 405, "Not Allowed"},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), c.method, "http://"+s.http.Addr().String()+"/drpc/"+c.path, strings.NewReader(c.body))
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != c.status || !strings.Contains(string(got), c.want) || c.status == 200 && string(got) != c.want {
			t.Errorf("%s %s: %d %q", c.method, c.path, response.StatusCode, got)
		}
	}

	var calls sync.WaitGroup
	for n := range 100 {
		calls.Go(func() {
			if got, err := client.Execute(t.Context(), s.cfg, thriftauth.Dialer{}.Dial, "double", strings.Repeat("x", n)); len(got) != 2*n || err != nil {
				t.Errorf("%d doubled is %d, %v", n, len(got), err)
			}
		})
	}
	calls.Wait()
	if _, err := client.Execute(t.Context(), s.cfg, thriftauth.Dialer{}.Dial, "double", strings.Repeat("x", 1001)); err == nil || !strings.Contains(err.Error(), "drpc.max_buffer_size") {
		t.Errorf("an oversized call: %v", err)
	}
	_, err := client.Execute(t.Context(), s.cfg, thriftauth.Dialer{}.Dial, "double", "hold")
	wantFailure(t, err, storm.DRPCServerShutdown, "Shutting Down")
}

func TestSpoutPollsAServerThatHasNoLongPoll(t *testing.T) {
	b, plain, cfg := newBroker(nil), &thrift.Server{}, conf.Config{"drpc.servers": "127.0.0.1"}
	thrift.Handle(plain, storm.FetchRequest, func(_ context.Context, a storm.FunctionArgs) (storm.DRPCRequest, error) {
		return b.fetch(a.FunctionName), nil
	})
	thrift.Handle(plain, storm.FailRequest, func(_ context.Context, a storm.FailRequestArgs) (thrift.Void, error) {
		b.complete(a.ID, outcome{result: "failed"})
		return thrift.Void{}, nil
	})
	var l net.Listener
	l, cfg["drpc.invocations.port"] = listen(t)
	serve(t, func(ctx context.Context) error { return plain.Serve(ctx, l) })
	answer(t, cfg, nil)
	if got, err := b.execute(t.Context(), storm.ExecuteArgs{FunctionName: "double", FuncArgs: "fail"}); got != "failed" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestServerFailsClosed(t *testing.T) {
	for key, value := range map[string]any{"drpc.authorizer": "a.DRPCSimpleACLAuthorizer", "drpc.http.filter": "a.Filter", "storm.thrift.transport": "a.Sasl"} {
		if _, err := Listen(conf.Config{key: value, "gale.bind.host": "127.0.0.1"}); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
	if _, err := newAccess(conf.Config{"drpc.https.port": -1, "drpc.authorizer": nil}); err != nil {
		t.Error(err)
	}
}

func TestOnlyAnAddressInUseIsBlamedOnAnotherListener(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for host, want := range map[string]string{
		"127.0.0.1": "stop what listens there, or change drpc.port",
		// A link-local address cannot be bound without its zone.
		"fe80::1": "gale.bind.host must name an address of this host",
	} {
		_, err := Listen(conf.Config{"gale.bind.host": host, "drpc.port": taken.Addr().(*net.TCPAddr).Port})
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("on %s: got %v, want %q", host, err, want)
		}
	}
}
