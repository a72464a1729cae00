// Package web holds what gale's HTTP servers share: listeners with limits, JSON replies, Storm's form of errors, and
// the routes for probes and metrics.
package web

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/observe/promtext"
	"github.com/gale/gale/internal/server/connlimit"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	maxConnections = 512
	maxBody        = 1 << 20
	callTimeout    = 30 * time.Second
	probeTimeout   = 5 * time.Second
)

// Listen binds a TCP port. key names the setting that chose the port, for the error message.
func Listen(host string, port int, key string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w; stop what listens there, or change %s", err, key)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("%w; set %s to a port that this user may open, such as one above 1023", err, key)
	case strings.HasPrefix(key, "ui."):
		return nil, fmt.Errorf("%w; ui.host, or else gale.bind.host, must name an address of this host", err)
	}
	return nil, fmt.Errorf("%w; gale.bind.host must name an address of this host", err)
}

// WrapListener limits a listener's connections, and adds TLS if secure is not nil.
func WrapListener(listener net.Listener, most int, secure *tls.Config, log *slog.Logger) net.Listener {
	listener = connlimit.Limit(listener, most, log)
	if secure != nil {
		return tls.NewListener(listener, secure)
	}
	return listener
}

// Serve serves until ctx ends, and then returns nil. secure is nil for plain HTTP.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-cache, no-store")
			handler.ServeHTTP(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: callTimeout, WriteTimeout: 10 * time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(WrapListener(listener, maxConnections, secure, log)); ctx.Err() == nil {
		return err
	}
	return nil
}

// Mux is an [http.ServeMux], or a test's list of routes.
type Mux interface {
	Handle(pattern string, handler http.Handler)
	HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request))
}

// JSON is a handler whose result, or error, is sent as JSON.
type JSON func(*http.Request) (any, error)

func (f JSON) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	result, err := f(r)
	var text []byte
	if err == nil {
		text, err = json.Marshal(result)
	}
	if err != nil {
		WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	_, _ = w.Write(text) // An error means that the client has gone.
}

// ReadJSON decodes a request's body, which may be empty.
func ReadJSON(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return Errorf(http.StatusBadRequest, "want JSON of up to %d bytes: %v", maxBody, err)
	}
	return nil
}

// Error is a failure with its HTTP status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// WriteError sends an error as JSON, in the form that Storm's UI uses, with a status that suits its type.
func WriteError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch own, ok := errors.AsType[*Error](err); {
	case ok:
		status = own.Status
	case errors.As(err, new(*storm.NotAliveException)), errors.Is(err, fs.ErrNotExist):
		status = http.StatusNotFound
	case errors.As(err, new(*storm.AuthorizationException)):
		status = http.StatusForbidden
	case errors.As(err, new(*storm.InvalidTopologyException)):
		status = http.StatusBadRequest
	case errors.As(err, new(*thrift.ConnectionError)), errors.As(err, new(*gale.Unavailable)):
		status = http.StatusServiceUnavailable
	}
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": fmt.Sprint(status, " ", http.StatusText(status)), "errorMessage": err.Error()})
}

// ParseNumber parses a whole number from 0 up to most. what names the number in the error.
func ParseNumber(what, text string, most int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, Errorf(http.StatusBadRequest, "%s takes a whole number from 0 to %d, not %.100q", what, most, text)
	}
	return n, nil
}

// SameOriginOnly protects an action against cross-site request forgery: it refuses the requests that another site's
// page makes through an operator's browser.
func SameOriginOnly(next JSON) JSON {
	var guard http.CrossOriginProtection
	return func(r *http.Request) (any, error) {
		// Some actions of Storm's API are GETs. Over plain HTTP a browser sends no Sec-Fetch-Site, so its GET could
		// come from an image on another site, and is refused.
		site := r.Header.Get("Sec-Fetch-Site")
		unproven := r.Method != http.MethodPost && site != "same-origin" && site != "none" &&
			(site != "" || r.Header.Get("Origin") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/"))
		if unproven || guard.Check(r) != nil {
			return nil, Errorf(http.StatusForbidden, "an action may not come from another site; use the UI itself, or a program such as curl")
		}
		return next(r)
	}
}

// AddProbes adds /healthz, /readyz and /metrics. more, which may be nil, adds metrics to those of the process.
func AddProbes(mux Mux, daemon string, ready func(context.Context) error, more func(*promtext.Page)) {
	check := func(r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		return ready(ctx)
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := check(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		var page promtext.Page
		page.Flag("gale_daemon_ready", "Whether /readyz succeeds.", promtext.Labels{"daemon", daemon}, check(r) == nil)
		page.Process()
		if more != nil {
			more(&page)
		}
		w.Header().Set("Content-Type", promtext.ContentType)
		_, _ = io.Copy(w, page.Reader()) // An error means that the client has gone.
	})
}
