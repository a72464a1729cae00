package flow

import (
	"context"
	"sync"
	"sync/atomic"
)

// Notifier gets a goroutine's attention, whether it is busy, parked, or blocked in a spout's Next.
type Notifier struct {
	interrupted atomic.Bool
	wake        chan struct{}

	mu     sync.Mutex
	cancel context.CancelFunc
}

// NewNotifier returns a silent bell.
func NewNotifier() *Notifier { return &Notifier{wake: make(chan struct{}, 1)} }

// Interrupt says that there is something to attend to. Any goroutine may call it.
func (n *Notifier) Interrupt() {
	if n.interrupted.Swap(true) {
		return
	}
	n.Wake()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cancel != nil {
		n.cancel()
	}
}

// Wake wakes the goroutine if it is parked, and does not disturb it otherwise.
func (n *Notifier) Wake() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Interrupted is cheap enough to ask for every tuple.
func (n *Notifier) Interrupted() bool { return n.interrupted.Load() }

// ClearInterrupt silences the bell, and reports whether it had rung. The caller then
// looks at everything that rings it.
func (n *Notifier) ClearInterrupt() bool { return n.interrupted.Load() && n.interrupted.Swap(false) }

// Wait parks until the bell rings. It may return earlier.
func (n *Notifier) Wait() {
	if !n.Interrupted() {
		<-n.wake
	}
}

// Context returns a context that ends when the bell rings. If it has rung
// already, the context may not end: check Rung after this call.
func (n *Notifier) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cancel = cancel
	return ctx
}
