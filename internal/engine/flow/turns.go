package flow

import (
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Turns of busy spouts
//
// A burst is what a spout emits until its pending limit or its credit holds it back. Go's scheduler would let each
// of a worker's busy spouts emit a burst before the bolts had run, so memory would grow with their number. Instead
// the bursts share one budget, and a spout that was held back waits for its turn before it emits again.
//
// Invariants:
//
//  1. Only a spout that starts, or that was held back, asks for a turn. It handles acks while it waits. Among
//     manySpouts, one that emits on after its turn has lapsed asks again, since all might get busy at once.
//  2. Turns are given in the order of the requests, while less than the budget is charged.
//  3. Every charge lapses, whatever its spout and the bolts do. So turns only delay: no limit is lowered, and no
//     spout waits for a tuple that a bolt keeps, for a checkpoint, or for another spout's user code.
//
// Steps:
//
//  1. The spout calls Watch, which ends its last turn. It is charged the size of its last burst once its turn comes.
//  2. It emits. If it is not held back within emitLapse, it is slow or idle, and the charge lapses.
//  3. It is held back, and EndBurst charges what it has really emitted.
//  4. The bolts catch up, and the spout is back at step 1. If that takes over drainTime, the charge lapses. Among
//     manySpouts it stays charged for its open trees, since one receiver's credit is enough to bring it back.
//
// Waiting helps only while the bolts are short of processor time. So all charges also lapse whenever no goroutine is
// waiting to run, as when the bolts keep their tuples, wait for I/O, or are in other workers.
//
// The simpler design, an even split of one pending limit, fails in two ways. A bolt that keeps tuples until it has
// enough of them might never get that many. And a spout with hundreds of receivers would send batches of one tuple.
const (
	// The budget is in tuples.
	budgetPerProcessor, maxBudget = 1 << 15, 1 << 20
	// firstBurst stands in for the last burst of a spout that has had none, and leastBurst for that of a slow one.
	leastBurst = 512
	firstBurst = 4096
	emitLapse  = int64(20 * time.Millisecond)
	// In a worker with manySpouts, each checks its turn after checkStride operations.
	manySpouts, checkStride = 32, 32
	// lapseInterval is how often the charges are checked while a spout waits.
	lapseInterval = 2 * time.Millisecond
)

// turnQueue gives turns to the spouts of one worker. The first NewTurn sets it up.
type turnQueue struct {
	spouts atomic.Int32

	mu              sync.Mutex
	budget, charged int64
	waiting, active []*Turn
	// timer makes charges lapse. It runs only while a spout waits, which armed records.
	timer *time.Timer
	armed bool
	// processorsBusy reports whether a goroutine is waiting to run. Tests replace it.
	processorsBusy func() bool
}

// Turn is one spout task's place among the busy spouts of its worker. Only the task's goroutine calls its methods.
type Turn struct {
	queue    *turnQueue
	notifier *Notifier
	// emitting says that a burst is under way. It began when the spout's count of operations was begunAt.
	emitting bool
	begunAt  int64
	// checkedAt is the count of operations when the turn was last found to be running. It runs until endsAt.
	checkedAt, endsAt int64
	// asked says that the spout is waiting, or has yet to see that its turn has come.
	asked bool

	// turnQueue.mu guards the fields from here on. charge is 0 unless the turn is in turnQueue.active.
	burst, charge, lapsesAt int64
	waiting                 bool
}

// NewTurn returns the Turn of a spout task, which is woken through notifier.
func (n *Network) NewTurn(notifier *Notifier) *Turn {
	q := &n.turns
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spouts.Add(1)
	if q.budget == 0 {
		q.budget, q.processorsBusy = min(budgetPerProcessor*int64(runtime.GOMAXPROCS(0)), maxBudget), hasRunnableGoroutines
	}
	return &Turn{queue: q, notifier: notifier, burst: firstBurst}
}

// AmongMany reports whether the worker has so many spouts that each should hold no memory while it is idle.
func (t *Turn) AmongMany() bool { return t.queue.spouts.Load() >= manySpouts }

// NextCheck returns the count of operations at which the spout must call Check.
func (t *Turn) NextCheck() int64 {
	if t.AmongMany() {
		return t.checkedAt + checkStride
	}
	return math.MaxInt64
}

// Check reports whether the spout's turn is still running. If not, the spout must call Watch.
func (t *Turn) Check(operations int64) bool {
	if Now() >= t.endsAt {
		return false
	}
	t.checkedAt = operations
	return true
}

// Watch reports whether the spout must wait for its turn. If so, it is woken when that comes. operations is
// [Outbox.Operations], and pending the number of the spout's open trees.
func (t *Turn) Watch(operations, pending int64) bool {
	if t.emitting && (operations < t.NextCheck() || t.Check(operations)) {
		return false
	}
	q, now := t.queue, Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.emitting {
		// The charge of a spout that stays slow falls by halves.
		t.emitting, t.burst = false, min(max(t.checkedAt-t.begunAt, t.burst/2, leastBurst), budgetPerProcessor)
	}
	if !t.asked {
		t.asked, t.waiting = true, true
		q.waiting = append(q.waiting, t)
	}
	if t.waiting {
		if !t.AmongMany() {
			pending = 0
		}
		q.setCharge(t, min(t.charge, pending), t.lapsesAt)
		q.admit(now, t)
	}
	if t.waiting {
		return true
	}
	t.asked, t.emitting, t.begunAt = false, true, operations
	t.checkedAt, t.endsAt, t.lapsesAt = operations, now+emitLapse, now+emitLapse
	return false
}

// EndBurst records that the spout is held back.
func (t *Turn) EndBurst(operations int64) {
	if !t.emitting {
		return
	}
	q, now := t.queue, Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	// Most of a very long burst has been consumed already. The bound also lets a spout for each processor run freely.
	t.emitting, t.burst = false, min(max(operations-t.begunAt, t.burst/2, 1), budgetPerProcessor)
	q.setCharge(t, t.burst, now+drainTime)
	q.admit(now, t)
}

// Leave gives up the spout's turn or its place in the queue, when it has no more to emit for now.
func (t *Turn) Leave() {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.waiting {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *Turn) bool { return other == t })
	}
	t.emitting, t.asked, t.waiting = false, false, false
	q.setCharge(t, 0, 0)
	q.admit(Now(), t)
}

func (q *turnQueue) setCharge(t *Turn, charge, lapsesAt int64) {
	if t.charge == 0 && charge != 0 {
		q.active = append(q.active, t)
	} else if t.charge != 0 && charge == 0 {
		at := slices.Index(q.active, t)
		q.active = slices.Delete(q.active, at, at+1)
	}
	q.charged += charge - t.charge
	t.charge, t.lapsesAt = charge, lapsesAt
}

// admit gives as many turns as the budget allows. caller needs no wake-up, and may be nil.
func (q *turnQueue) admit(now int64, caller *Turn) {
	n := 0
	for ; n < len(q.waiting) && q.charged < q.budget; n++ {
		t := q.waiting[n]
		t.waiting = false
		q.setCharge(t, t.burst, now+drainTime)
		if t != caller {
			t.notifier.Wake()
		}
	}
	q.waiting = slices.Delete(q.waiting, 0, n)
	if len(q.waiting) == 0 || q.armed {
		return
	}
	q.armed = true
	if q.timer == nil {
		q.timer = time.AfterFunc(lapseInterval, q.lapse)
	} else {
		q.timer.Reset(lapseInterval)
	}
}

// lapse runs on the timer's goroutine, and drops the charges that are due.
func (q *turnQueue) lapse() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, busy := Now(), q.processorsBusy()
	q.active = slices.DeleteFunc(q.active, func(t *Turn) bool {
		if t.lapsesAt <= now || !busy {
			q.charged, t.charge = q.charged-t.charge, 0
		}
		return t.charge == 0
	})
	q.armed = false
	q.admit(now, nil)
}

func hasRunnableGoroutines() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() > 0
}
