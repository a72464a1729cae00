package flow

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

// testBuffer drives one output buffer directly, with no pacer and no flush timer.
type testBuffer struct {
	*outputBuffer
	graph  *Graph
	stream uint32
}

func newTestBuffer(t *testing.T) testBuffer {
	bolt := newTestBolt(t, 1, (*Batch).Release)
	return testBuffer{bolt.out.buffers[sinkTask], bolt.graph, bolt.out.DefaultRoute().index}
}

func (buf testBuffer) open() { buf.openBatch(buf.stream, 1, 1) }

func (buf testBuffer) putNumbers(numbers ...int64) {
	for _, n := range numbers {
		buf.put(BatchEntry{Stream: buf.stream}, []value.Value{value.Int64(n)}, 0)
	}
}

// fill opens a batch, and appends tuples with this field until no more fits. It returns the closed batch.
func (buf testBuffer) fill(field value.Value) *Batch {
	buf.open()
	for buf.fits(1) {
		buf.put(BatchEntry{}, []value.Value{field}, field.Size())
	}
	return buf.closeBatch(buf.graph)
}

// wantNumbers checks the tuples of a batch, and its cost. With no numbers, there must be no batch.
func wantNumbers(t *testing.T, b *Batch, want ...int64) {
	t.Helper()
	if b == nil || len(want) == 0 {
		if b != nil || len(want) > 0 {
			t.Fatalf("got the batch %+v, want the tuples %v", b, want)
		}
		return
	}
	var got []int64
	for _, v := range b.Values {
		got = append(got, v.Int())
	}
	if !slices.Equal(got, want) || b.Len() != len(want) || b.Cost != costOf(len(want), len(want), 0) {
		t.Fatalf("got %d tuples %v at the cost %v, want %v", b.Len(), got, b.Cost, want)
	}
}

func TestEachPublishedTupleLeavesOnce(t *testing.T) {
	buf := newTestBuffer(t)
	buf.open()
	buf.putNumbers(1, 2)
	wantNumbers(t, buf.takePublished(buf.graph), 1, 2)
	wantNumbers(t, buf.takePublished(buf.graph))
	buf.putNumbers(3)
	wantNumbers(t, buf.takePublished(buf.graph), 3)
	buf.putNumbers(4, 5)
	wantNumbers(t, buf.closeBatch(buf.graph), 4, 5)

	buf.open()
	buf.putNumbers(6)
	wantNumbers(t, buf.takePublished(buf.graph), 6)
	wantNumbers(t, buf.closeBatch(buf.graph))
}

func TestAnUntouchedBatchLeavesWithoutACopy(t *testing.T) {
	buf := newTestBuffer(t)
	buf.open()
	opened := buf.batch
	buf.putNumbers(1, 2)
	closed := buf.closeBatch(buf.graph)
	wantNumbers(t, closed, 1, 2)
	if closed != opened || closed.Plain != 2 {
		t.Errorf("the batch was copied, or is not plain: %+v", closed)
	}
}

func TestATrackedTupleGivesAPlainBatchEntries(t *testing.T) {
	buf := newTestBuffer(t)
	buf.open()
	buf.putNumbers(1)
	wantNumbers(t, buf.takePublished(buf.graph), 1)
	buf.putNumbers(2)
	buf.addEntries()
	tracked := BatchEntry{Root: rootOf(1), EdgeID: 7, Stream: buf.stream}
	buf.put(tracked, []value.Value{value.Int64(3)}, 0)
	b := buf.closeBatch(buf.graph)
	wantNumbers(t, b, 2, 3)
	if want := []BatchEntry{{Stream: buf.stream}, tracked}; !slices.Equal(b.Entries, want) {
		t.Errorf("got the entries %v, want %v", b.Entries, want)
	}
}

func TestBatchesGrowWhenFullAndShrinkWhenNearlyEmpty(t *testing.T) {
	buf := newTestBuffer(t)
	for _, want := range []int{8, 32, 128, MaxBatch, MaxBatch} {
		if got := buf.fill(value.Value{}).Len(); got != want {
			t.Fatalf("a full batch has %d tuples, want %d", got, want)
		}
	}
	for _, want := range []int{MaxBatch, 256, 128, 64, 32, 16, 8, 8} {
		buf.open()
		if buf.capacity != want {
			t.Fatalf("the batch has room for %d tuples, want %d", buf.capacity, want)
		}
		buf.putNumbers(1)
		buf.closeBatch(buf.graph)
	}
}

func TestABatchForACrowdedTaskTakesTheFreeCredit(t *testing.T) {
	for inFlight, want := range map[int64]int{0: 6, 2: 4, 5: 3} {
		buf := newTestBuffer(t)
		buf.credit.crowded = true
		buf.credit.limit.Store(6)
		buf.credit.spend(Cost{Tuples: inFlight})
		if got := buf.fill(value.Value{}).Len(); got != want {
			t.Errorf("with %d of 6 tuples in flight a batch takes %d, want %d", inFlight, got, want)
		}
	}
}

func TestABatchTakesHalfOfTheCredit(t *testing.T) {
	for limit, want := range map[int64]int{1: 1, 2: 1, 5: 3, 100: 8} {
		buf := newTestBuffer(t)
		buf.credit.limit.Store(limit)
		if got := buf.fill(value.Value{}).Len(); got != want {
			t.Errorf("with credit for %d tuples a batch takes %d, want %d", limit, got, want)
		}
	}
}

func TestLargeTuplesFillABatchEarly(t *testing.T) {
	large := value.String(strings.Repeat("x", fullBytes/2-1))
	if b := newTestBuffer(t).fill(large); b.Len() != 3 || b.Cost != costOf(3, 3, 3*large.Size()) {
		t.Errorf("the batch has %d tuples at the cost %v", b.Len(), b.Cost)
	}
}

func TestTheFlushTimerSendsForABlockedOwner(t *testing.T) {
	delivered := make(chan *Batch, 2)
	out := newTestBolt(t, 1, func(b *Batch) { delivered <- b }).out
	for try := 1; ; try++ {
		out.expectBatch(maxStride, Now())
		out.Emit(out.DefaultRoute(), 0, []value.Value{value.Int64(1)})
		if len(out.open) > 0 {
			break
		}
		// On a busy host the timer may fire within the emit, which then flushes.
		<-delivered
		if try == 10 {
			t.Fatal("a fast producer buffers nothing")
		}
	}
	select {
	case b := <-delivered:
		wantNumbers(t, b, 1)
	case <-time.After(time.Minute):
		t.Fatal("the tuple has not left")
	}

	// The owner now knows that it has stalled, so it buffers nothing.
	out.Emit(out.DefaultRoute(), 0, []value.Value{value.Int64(2)})
	if len(out.open) > 0 {
		t.Fatal("the second tuple is still buffered")
	}
	wantNumbers(t, <-delivered, 2)
}

// One goroutine appends numbered tuples or acks on each of the paths that publish them, while another keeps
// copying out what is published. A slot that was published before it was filled shows up as a wrong number.
//
// Run this without -race too: the race detector's build publishes with other code.
func TestPublicationStress(t *testing.T) {
	const width = 2
	var fields [width]value.Value
	emit := func(b *testBolt, n int64) int64 {
		for i := range fields {
			fields[i] = value.Int64(n)
		}
		b.out.Emit(b.out.DefaultRoute(), 0, fields[:])
		return n + 1
	}
	hasFields := func(b *Batch, i int, n int64) bool {
		return !slices.ContainsFunc(b.Values[i*width:][:width], func(v value.Value) bool { return !value.Equal(v, value.Int64(n)) })
	}

	t.Run("plain", func(t *testing.T) { stressPublication(t, width, emit, hasFields) })
	t.Run("tracked", func(t *testing.T) {
		stressPublication(t, width, func(b *testBolt, n int64) int64 {
			b.out.input.root = rootOf(n)
			return emit(b, n)
		}, func(b *Batch, i int, n int64) bool { return b.Entries[i].Root == rootOf(n) && hasFields(b, i, n) })
	})
	t.Run("with event times", func(t *testing.T) {
		stressPublication(t, width, func(b *testBolt, n int64) int64 {
			b.out.SetTime(instant.Epoch + instant.T(n))
			return emit(b, n)
		}, func(b *Batch, i int, n int64) bool {
			return b.Times[i] == instant.Epoch+instant.T(n) && hasFields(b, i, n)
		})
	})
	t.Run("acks", func(t *testing.T) {
		var roots [MaxBatch]RootID
		stressPublication(t, width, func(b *testBolt, n int64) int64 {
			for i := range roots {
				roots[i] = rootOf(n + int64(i))
			}
			batch := b.inputBatch(roots[:]...)
			b.cursor.Load(batch, Now())
			for b.cursor.Remaining() > 0 {
				b.cursor.Next()
			}
			b.cursor.Finish()
			batch.Release()
			return n + MaxBatch
		}, func(b *Batch, i int, n int64) bool {
			return b.Entries[i] == BatchEntry{Root: rootOf(n), EdgeID: uint64(rootOf(n))}
		})
	})
}

// stressPublication calls produce over and over. That appends items with the numbers from n on, and returns the
// next number. isItem reports whether the i-th item of a batch is complete, and has the number n.
func stressPublication(t *testing.T, width int, produce func(b *testBolt, n int64) int64, isItem func(b *Batch, i int, n int64) bool) {
	// Batches are delivered under Outbox.mu, which thus guards these too.
	var received, wrong int64
	bolt := newTestBolt(t, width, func(b *Batch) {
		for i := range b.Len() {
			received++
			if !isItem(b, i, received) {
				wrong++
			}
		}
		b.Release()
	})
	const duration = 250 * time.Millisecond
	copies, done := 0, make(chan struct{})
	go func() {
		defer close(done)
		for start := time.Now(); copies == 0 || time.Since(start) < duration; {
			bolt.out.mu.Lock()
			// Polling keeps the reader right behind the owner, where a wrong order shows.
			for range 64 {
				before := received
				bolt.out.sendPublished()
				if received > before {
					copies++
				}
			}
			bolt.out.mu.Unlock()
		}
	}()
	next := int64(1)
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
			// Contention for the lock must not make the pacer stop buffering.
			bolt.out.paceAt.Store(bolt.out.operations + 2*MaxBatch)
			next = produce(bolt, next)
		}
	}
	bolt.out.Flush()
	if wrong > 0 || received != next-1 {
		t.Errorf("%d items were sent and %d arrived, %d of them incomplete or out of order", next-1, received, wrong)
	}
	t.Logf("%d items, %d copies", received, copies)
}

func TestAnOutputBufferFillsWholeCacheLines(t *testing.T) {
	if size := unsafe.Sizeof(outputBuffer{}); size != 3*unsafe.Sizeof(cacheLinePad{}) {
		t.Errorf("an outputBuffer has %d bytes; adjust its padding", size)
	}
}
