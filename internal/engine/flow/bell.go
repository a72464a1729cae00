package flow

import (
	"context"
	"sync"
	"sync/atomic"
)

// Bell gets a goroutine's attention, whether it is busy, parked, or blocked in a spout's Next.
type Bell struct {
	rung atomic.Bool
	wake chan struct{}

	mu     sync.Mutex
	cancel context.CancelFunc
}

// NewBell returns a silent bell.
func NewBell() *Bell { return &Bell{wake: make(chan struct{}, 1)} }

// Ring says that there is something to attend to. Any goroutine may call it.
func (b *Bell) Ring() {
	if b.rung.Swap(true) {
		return
	}
	b.Nudge()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cancel != nil {
		b.cancel()
	}
}

// Nudge wakes the goroutine if it is parked, and does not disturb it otherwise.
func (b *Bell) Nudge() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Rung is cheap enough to ask for every tuple.
func (b *Bell) Rung() bool { return b.rung.Load() }

// Answer silences the bell, and reports whether it had rung. The caller then
// looks at everything that rings it.
func (b *Bell) Answer() bool { return b.rung.Load() && b.rung.Swap(false) }

// Wait parks until the bell rings. It may return earlier.
func (b *Bell) Wait() {
	if !b.Rung() {
		<-b.wake
	}
}

// Context returns a context that ends when the bell rings. If it has rung
// already, the context may not end: check Rung after this call.
func (b *Bell) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancel = cancel
	return ctx
}
