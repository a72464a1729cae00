package flow

// Stopwatch adds up spans of time. One goroutine at a time starts and stops it,
// and any may read it, in the middle of a span too.
type Stopwatch struct {
	// state is twice the sum, so that one atomic load reads everything. While the stopwatch runs, the start of the
	// span is subtracted from the sum, and state is odd.
	state Counter
}

// Start begins a span, unless the stopwatch is running.
func (w *Stopwatch) Start(now int64) {
	if w.state.n&1 == 0 {
		w.state.Add(1 - 2*now)
	}
}

// Stop ends the span, if the stopwatch is running.
func (w *Stopwatch) Stop(now int64) {
	if w.state.n&1 == 1 {
		w.state.Add(2*now - 1)
	}
}

// Read returns the sum up to now.
func (w *Stopwatch) Read(now int64) int64 {
	state := w.state.Load()
	return state>>1 + (state&1)*now
}

// Running reports whether a span has begun and not ended.
func (w *Stopwatch) Running() bool { return w.state.Load()&1 == 1 }
