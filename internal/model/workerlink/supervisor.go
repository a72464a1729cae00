package workerlink

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

// longPoll is how long the supervisor holds a worker's request for a new directive.
const longPoll = 30 * time.Second

// Supervisor is the side of the link that workers call. Its methods fail for a worker that it does not know.
type Supervisor interface {
	Report(Report) error
	// Directive returns a worker's directive and controls, and a channel that is closed when they may have changed.
	Directive(workerID string) (gale.Directive, Controls, <-chan struct{}, error)
}

// Listen opens the supervisor's socket. The caller must be the only user of path.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, release, err := socketAddress(path)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then, the address may name another file
	return listener, nil
}

// Serve answers workers until ctx ends.
func Serve(ctx context.Context, listener net.Listener, s Supervisor, log *slog.Logger) error {
	server := &thrift.Server{Logger: log}
	thrift.Handle(server, report, func(_ context.Context, r Report) (thrift.Void, error) {
		return thrift.Void{}, s.Report(r)
	})
	thrift.Handle(server, awaitDirective, func(ctx context.Context, known awaitArgs) (awaitResult, error) {
		ctx, cancel := context.WithTimeout(ctx, longPoll)
		defer cancel()
		for waited := false; ; waited = true {
			d, controls, changed, err := s.Directive(known.WorkerID)
			if err != nil && waited {
				return awaitResult{}, nil // the worker has ended
			} else if err != nil {
				return awaitResult{}, err
			}
			var result awaitResult
			if epoch := d.Assignment.Epoch; epoch > known.Epoch || epoch == known.Epoch && d.Active != known.Active {
				result.Directive = &d
			}
			if controls.Digest != known.Controls {
				result.Controls = &controls
			}
			if result != (awaitResult{}) {
				return result, nil
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return awaitResult{}, nil
			}
		}
	})
	return server.Serve(ctx, listener)
}
