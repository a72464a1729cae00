package running

import (
	"runtime/debug"
	"sync"
)

const ballastBytes = 12 << 20

// ballast makes a small heap count as a larger one. A worker holds little, and
// the garbage of its tuples would start a collection every few milliseconds.
// Nothing touches its pages, so it takes no memory itself; unlike a high GOGC,
// it does not multiply a large heap.
var ballast []byte //nolint:unused // It only has to be live.

var addBallast = sync.OnceFunc(func() {
	// It would count against a memory limit.
	if debug.SetMemoryLimit(-1) >= 16*ballastBytes {
		ballast = make([]byte, ballastBytes)
	}
})
