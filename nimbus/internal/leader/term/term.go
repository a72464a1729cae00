// Package term holds what all parts of a leading Nimbus share: the context that ends with its leadership, and the
// lock that admits one writer at a time. The package leader describes the lock order.
package term

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/thrift/gale"
)

// ErrEnded refuses a request because the term is over. The client should look for the new leader.
var ErrEnded = &gale.Unavailable{Reason: "this Nimbus has just stopped leading: try again"}

// A Term is one period of leadership. Its methods are safe for concurrent use.
type Term struct {
	Log *slog.Logger

	ctx   context.Context
	end   context.CancelCauseFunc
	begun time.Time
	// writeLock orders the changes to the cluster. It is held during I/O, so queries and heartbeats never wait for it.
	writeLock sync.Mutex
	reconcile chan struct{}
}

// New begins a term that ends with ctx at the latest. ctx must be the one that the election has returned, since
// that context fences the writes.
func New(ctx context.Context, log *slog.Logger) *Term {
	t := &Term{Log: log, begun: time.Now(), reconcile: make(chan struct{}, 1)}
	t.ctx, t.end = context.WithCancelCause(ctx)
	return t
}

// Context returns the context for every write to the store. It ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// Age returns the time since the term began.
func (t *Term) Age() time.Duration { return time.Since(t.begun) }

// End ends the term.
func (t *Term) End(cause error) { t.end(cause) }

// Ended reports whether the term is over.
func (t *Term) Ended() bool { return t.ctx.Err() != nil }

// Write runs f with the write lock held, or returns [ErrEnded] if the term is over. The lock is not reentrant.
func (t *Term) Write(f func() error) error {
	t.writeLock.Lock()
	defer t.writeLock.Unlock()
	if t.Ended() {
		return ErrEnded
	}
	return f()
}

// Exclusively is [Term.Write] for background work that has no caller to fail.
func (t *Term) Exclusively(f func()) {
	_ = t.Write(func() error {
		f()
		return nil
	})
}

// StepDownOnError ends the term if a write to the store has failed, and returns err. A failed write may still have
// been applied, so memory can no longer be trusted to match the store, and the next term loads it again. A node that
// is too large is refused before it is sent, so that error is harmless.
func (t *Term) StepDownOnError(err error) error {
	if err != nil && !errors.Is(err, store.ErrTooLarge) {
		t.end(err)
	}
	return err
}

// RequestReconcile asks for a round of reconciling soon. It never blocks, and requests coalesce.
func (t *Term) RequestReconcile() {
	select {
	case t.reconcile <- struct{}{}:
	default:
	}
}

// ReconcileRequests delivers the requests of [Term.RequestReconcile].
func (t *Term) ReconcileRequests() <-chan struct{} { return t.reconcile }

// Warn logs err, unless it is nil or the term is over. All work fails at the end of a term, which is no news.
func (t *Term) Warn(message string, err error, args ...any) {
	if err != nil && !t.Ended() {
		t.Log.Warn(message, append(args, "error", err)...)
	}
}

// WarnOfKeys logs what admission has said about the keys in a topology's configuration that have no effect.
func (t *Term) WarnOfKeys(topologyID string, warnings []string) {
	for _, warning := range warnings {
		t.Log.Warn("a key is set where it has no effect", "topology", topologyID, "detail", warning)
	}
}
