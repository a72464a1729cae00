// Package plugins runs the users' own classes for Nimbus, such as authorizers, validators and schedulers, in a JVM
// beside the daemon. Start at [Host]. calls.go and schedule.go have a method for each of Storm's interfaces, and the
// JVM's side is in javahost/src/plugins.
//
// # The protocol
//
// The JVM reads requests from its descriptor 3, and writes replies to its descriptor 4. Each message is a length of
// four bytes and then gzipped JSON, which every release of Storm can decode with the types that its plug-ins expect.
// A request has an id, a method and arguments, and its reply has that id and a result or an error. Replies come in
// any order. The first request is "start", which creates and prepares the plug-ins. When the requests end, the JVM
// cleans up and exits, so it never outlives the daemon for long.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
)

const (
	// maxCalls limits the calls under way, and so the JVM's threads.
	maxCalls = 64
	// startTimeout is the least time that the JVM gets to start and to prepare its plug-ins.
	startTimeout = 2 * time.Minute
	// stableAfter is how long a JVM must have run for the next one to be started without delay.
	stableAfter = time.Minute
)

var restartBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 10 * time.Second}

// A Host keeps one JVM running, and starts it again when it dies or when a call hangs. It is safe for concurrent use.
// A nil Host has no plug-ins.
type Host struct {
	launch  launch
	timeout time.Duration
	calls   chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu sync.Mutex
	// current is the latest JVM that has started. It may have ended since.
	current *process
	// startErr is why the latest attempt to replace current has failed.
	startErr error
	// changed is closed and replaced when either of the two changes.
	changed chan struct{}
}

// Start starts a JVM with these plug-ins, and returns once they are prepared. It returns a nil Host if there are none.
// options are the JVM's.
func Start(ctx context.Context, cfg conf.Config, plugins []conf.JavaPlugin, options []string, log *slog.Logger) (*Host, error) {
	if len(plugins) == 0 {
		return nil, nil //nolint:nilnil // A nil Host is valid.
	}
	l, err := newLaunch(cfg, plugins, options, log)
	if err != nil {
		return nil, err
	}
	h := &Host{launch: l, timeout: conf.PluginTimeoutSecs.Duration(cfg), calls: make(chan struct{}, maxCalls), stopped: make(chan struct{}), changed: make(chan struct{})}
	h.current, err = l.start(ctx, "start")
	if errors.As(err, new(*exitError)) && len(options) > 0 {
		return nil, fmt.Errorf("%w; check the daemon's childopts, from which that JVM has its options", withOutput(err))
	} else if err != nil {
		return nil, withOutput(err)
	}
	ctx, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	go h.supervise(ctx, h.current)
	return h, nil
}

// Check fails as [Start] would for a missing JVM, installation or class. It runs no code of the plug-ins.
func Check(ctx context.Context, cfg conf.Config, plugins []conf.JavaPlugin) error {
	if len(plugins) == 0 {
		return nil
	}
	// The daemon's options are left out, since they may open a port that the running daemon's JVM holds.
	l, err := newLaunch(cfg, plugins, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	p, err := l.start(ctx, "check")
	if err == nil {
		p.close()
	}
	return withOutput(err)
}

// Has reports whether the host runs a plug-in of this kind.
func (h *Host) Has(kind conf.PluginKind) bool {
	return h != nil && h.launch.has(kind)
}

// Close lets the plug-ins clean up, and waits until the JVM has ended.
func (h *Host) Close() {
	if h != nil {
		h.stop()
		<-h.stopped
	}
}

func (h *Host) supervise(ctx context.Context, p *process) {
	defer close(h.stopped)
	for failures := 0; ; failures++ {
		if p != nil {
			started := time.Now()
			select {
			case <-ctx.Done():
				p.close()
				return
			case <-p.ended:
			}
			h.launch.log.Error("the plug-ins' JVM has ended, and is started again", "cause", withOutput(p.cause()))
			if time.Since(started) > stableAfter {
				failures = 0
			}
		}
		if !restartBackoff.Wait(ctx, failures) {
			return
		}
		var err error
		p, err = h.launch.start(ctx, "start")
		if err != nil && ctx.Err() == nil {
			h.launch.log.Error("cannot start the plug-ins' JVM", "error", withOutput(err))
		}
		h.publish(p, err)
	}
}

func (h *Host) publish(p *process, startErr error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p != nil {
		h.current = p
	}
	h.startErr = startErr
	close(h.changed)
	h.changed = make(chan struct{})
}

// An UnavailableError says that a call never reached the JVM, so it can be repeated without harm.
type UnavailableError struct{ Cause error }

func (e *UnavailableError) Error() string {
	return "the plug-ins' JVM is not available: " + e.Cause.Error()
}

func (e *UnavailableError) Unwrap() error { return e.Cause }

// running returns the live JVM. It waits for one that is being started again, unless the last attempt has failed.
func (h *Host) running(ctx context.Context) (*process, error) {
	for {
		h.mu.Lock()
		p, startErr, changed := h.current, h.startErr, h.changed
		h.mu.Unlock()
		if startErr != nil {
			return nil, &UnavailableError{startErr}
		} else if p.cause() == nil {
			return p, nil
		}
		select {
		case <-changed:
		case <-h.stopped:
			return nil, &UnavailableError{errClosed}
		case <-ctx.Done():
			return nil, &UnavailableError{p.cause()}
		}
	}
}

// A hangError is why a JVM was killed. A thread in Java cannot be stopped, so only a new JVM frees what it holds.
type hangError struct {
	method  string
	timeout time.Duration
}

func (e *hangError) Error() string {
	return fmt.Sprintf("a plug-in's call %q took longer than %s, which is %s", e.method, conf.PluginTimeoutSecs.Name, e.timeout)
}

// call calls a method in the live JVM. args is given that JVM, since some arguments are sent only once to each.
// If another call's hang ends the JVM meanwhile, it tries once more in the next one.
func (h *Host) call(ctx context.Context, method string, args func(*process) (any, error), result any) error {
	own := &hangError{method, h.timeout}
	err := h.attempt(ctx, own, args, result)
	if hang, ok := errors.AsType[*hangError](err); ok && hang != own && hang.method != method && !errors.As(err, new(*UnavailableError)) {
		return h.attempt(ctx, own, args, result)
	}
	return err
}

func (h *Host) attempt(ctx context.Context, hang *hangError, args func(*process) (any, error), result any) error {
	waiting, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	select {
	case h.calls <- struct{}{}:
	case <-waiting.Done():
		return &UnavailableError{fmt.Errorf("%d calls are under way", maxCalls)}
	}
	p, err := h.running(waiting)
	var value any
	if err == nil {
		value, err = args(p)
	}
	if err != nil {
		<-h.calls
		return err
	}
	// The call keeps its place and its deadline even if the caller leaves, so that a hang is always noticed.
	replies := make(chan reply, 1)
	go func() {
		defer func() { <-h.calls }()
		defer time.AfterFunc(h.timeout, func() { p.kill(hang) }).Stop()
		replies <- p.call(hang.method, value)
	}()
	select {
	case r := <-replies:
		return r.decode(result)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
