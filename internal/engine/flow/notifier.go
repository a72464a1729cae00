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
func (b *Notifier) Interrupt() {
	if b.interrupted.Swap(true) {
		return
	}
	b.Wake()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cancel != nil {
		b.cancel()
	}
}

// Wake wakes the goroutine if it is parked, and does not disturb it otherwise.
func (b *Notifier) Wake() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Interrupted is cheap enough to ask for every tuple.
func (b *Notifier) Interrupted() bool { return b.interrupted.Load() }

// ClearInterrupt silences the bell, and reports whether it had rung. The caller then
// looks at everything that rings it.
func (b *Notifier) ClearInterrupt() bool { return b.interrupted.Load() && b.interrupted.Swap(false) }

// Wait parks until the bell rings. It may return earlier.
func (b *Notifier) Wait() {
	if !b.Interrupted() {
		<-b.wake
	}
}

// Context returns a context that ends when the bell rings. If it has rung
// already, the context may not end: check Rung after this call.
func (b *Notifier) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancel = cancel
	return ctx
}
