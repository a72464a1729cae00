package sink

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// register keeps the last number that is written, and rejects all rows until it is repaired.
type register struct {
	repaired atomic.Bool
	rejected sync.Map
	last     atomic.Int64
}

func (r *register) Encode(in topology.Tuple) (int64, int, error) { return in.Value(0).Int64(), 8, nil }

func (r *register) Write(_ context.Context, rows []int64, rowErrs []error) error {
	repaired := r.repaired.Load()
	for i, n := range rows {
		if repaired {
			r.last.Store(n)
		} else {
			rowErrs[i] = Rejected(errors.New("the column has the wrong type"))
			r.rejected.Store(n, true)
		}
	}
	return nil
}

func (r *register) Close() error { return nil }

func TestHeldRowsDoNotOverwriteLaterOnes(t *testing.T) {
	const held, all = 20, 30
	var store register
	var next int64
	top := topology.New()
	top.Spout("numbers", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			if _, rejected := store.rejected.Load(int64(held)); next == held && !rejected {
				return nil
			} else if next == all {
				return topology.ErrEnd
			}
			store.repaired.Store(next >= held)
			next++
			out.Emit(topology.Int64(next))
			return nil
		})
	}).Emits("n")
	Add(top, "store", Options{}, func(*topology.Task) (Store[int64], error) { return &store, nil }).From("numbers", topology.Shuffle())
	if r := workertest.Run(t, top, workertest.Unrecorded()); store.last.Load() != all || len(r.DeadLetters) > 0 {
		t.Errorf("the store is left with %d, and %d are dead", store.last.Load(), len(r.DeadLetters))
	}
}

// repairedMidway is repaired once it has rejected the number 3.
type repairedMidway struct {
	register
	accumulates bool
	sum         int64
}

func (m *repairedMidway) Accumulates() bool { return m.accumulates }

func (m *repairedMidway) Write(ctx context.Context, rows []int64, rowErrs []error) error {
	for i, n := range rows {
		if err := m.register.Write(ctx, rows[i:i+1], rowErrs[i:i+1]); err != nil {
			return err
		} else if n == 3 {
			m.repaired.Store(true)
		}
		if rowErrs[i] == nil {
			m.sum += n
		}
	}
	return nil
}

func TestAStoreThatIsRepairedWithinABatchMakesNoDeadLetters(t *testing.T) {
	for _, accumulates := range []bool{false, true} {
		store := &repairedMidway{accumulates: accumulates}
		dead := repairMidway(t, store, 10)
		if dead > 0 || accumulates && store.sum != 55 || !accumulates && store.last.Load() != 10 {
			t.Errorf("the store is left with %d and the sum %d, and %d are dead", store.last.Load(), store.sum, dead)
		}
	}
}

func repairMidway(t *testing.T, store *repairedMidway, all int64) (deadLetters int) {
	top := topology.New()
	top.Spout("numbers", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			for n := range all {
				out.Emit(topology.Int64(n + 1))
			}
			return topology.ErrEnd
		})
	}).Emits("n")
	Add(top, "store", Options{Linger: time.Hour}, func(*topology.Task) (Store[int64], error) { return store, nil }).From("numbers", topology.Shuffle())
	return len(workertest.Run(t, top, workertest.Unrecorded()).DeadLetters)
}
