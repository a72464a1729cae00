package drpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// transferTimeout bounds the reading of a request, and the writing of its answer.
const transferTimeout = time.Minute

// gateway serves DRPC over HTTP, with Storm's routes and errors.
type gateway struct {
	broker  *broker
	maxBody int
	// arriving bounds the bytes of the bodies that are being read, which the broker does not count yet.
	arriving *semaphore.Weighted
}

func newGateway(b *broker, maxBody int) gateway {
	return gateway{b, maxBody, semaphore.NewWeighted(int64(max(maxBytes, maxBody)))}
}

func (w gateway) readBody(out http.ResponseWriter, r *http.Request) ([]byte, error) {
	room := int64(w.maxBody)
	if r.ContentLength >= 0 {
		room = min(room, r.ContentLength)
	}
	if !w.arriving.TryAcquire(room) {
		return nil, errBusy
	}
	defer w.arriving.Release(room)
	return io.ReadAll(http.MaxBytesReader(out, r.Body, int64(w.maxBody)))
}

func (w gateway) routes(authorizer auth.Authorizer) http.Handler {
	mux := http.NewServeMux()
	for _, route := range []string{"POST /drpc/{function}", "POST /drpc/{function}/{$}", "GET /drpc/{function}", "GET /drpc/{function}/{args...}"} {
		mux.HandleFunc(route, func(out http.ResponseWriter, r *http.Request) {
			if err := authorizer.PermitFunction(r.Context(), r.PathValue("function"), false); err != nil {
				refuse(out, http.StatusForbidden, "NOT_AUTHORIZED", err.Error())
				return
			}
			w.ServeHTTP(out, r)
		})
	}
	return mux
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: transferTimeout, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(shutdownCtx) != nil {
		_ = server.Close()
	}
	<-ended
	return nil
}

func (w gateway) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	call := storm.ExecuteArgs{FunctionName: r.PathValue("function"), FuncArgs: r.PathValue("args")}
	body, err := w.readBody(out, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(out, http.StatusRequestEntityTooLarge, "FAILED_REQUEST",
			fmt.Sprintf("the request has more than %d bytes; raise %s on the server", w.maxBody, conf.DRPCMaxBufferSize.Name))
		return
	} else if errors.Is(err, errBusy) {
		refuse(out, http.StatusServiceUnavailable, "INTERNAL_ERROR", "too many large requests are arriving at once; try again")
		return
	} else if err != nil {
		refuse(out, http.StatusBadRequest, "FAILED_REQUEST", "the request's body cannot be read: "+err.Error())
		return
	}
	if r.Method == http.MethodPost {
		call.FuncArgs = string(body)
	}
	// The time-outs of the transfers do not apply to the wait for the result.
	connection := http.NewResponseController(out)
	_ = connection.SetReadDeadline(time.Time{})
	result, err := w.broker.execute(r.Context(), call)
	_ = connection.SetWriteDeadline(time.Now().Add(transferTimeout))

	if exception, ok := errors.AsType[*storm.DRPCExecutionException](err); ok {
		status, kind := describe(exception)
		if errors.Is(err, errBusy) {
			status = http.StatusServiceUnavailable
		}
		refuse(out, status, kind, exception.Msg)
		return
	}
	// A result may echo its request, so a browser must not render it as HTML.
	out.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(out, result)
}

func describe(e *storm.DRPCExecutionException) (status int, kind string) {
	switch {
	case e.Type == nil:
	case *e.Type == storm.DRPCFailedRequest:
		return http.StatusBadRequest, "FAILED_REQUEST"
	case *e.Type == storm.DRPCServerShutdown:
		return http.StatusServiceUnavailable, "SERVER_SHUTDOWN"
	case *e.Type == storm.DRPCServerTimeout:
		return http.StatusGatewayTimeout, "SERVER_TIMEOUT"
	}
	return http.StatusInternalServerError, "INTERNAL_ERROR"
}

func refuse(out http.ResponseWriter, status int, kind, message string) {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(status)
	_ = json.NewEncoder(out).Encode(map[string]string{"error": kind, "errorMessage": message})
}
