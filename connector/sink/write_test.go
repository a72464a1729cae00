package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// scripted is a store whose errors a test chooses. With atomic, one error fails the whole batch.
type scripted struct {
	atomic bool
	// errorFor returns the error of a row. Calls are numbered from 1.
	errorFor func(call int, row int64) error

	mu      sync.Mutex
	calls   int
	largest int
	rows    []int64
}

func (s *scripted) Encode(in topology.Tuple) (int64, int, error) { return in.Value(0).Int64(), 8, nil }

func (s *scripted) Write(_ context.Context, rows []int64, rowErrs []error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.largest = s.calls+1, max(s.largest, len(rows))
	for i, row := range rows {
		err := s.errorFor(s.calls, row)
		if err != nil && s.atomic {
			return err
		}
		rowErrs[i] = err
	}
	for i, row := range rows {
		if rowErrs[i] == nil {
			s.rows = append(s.rows, row)
		}
	}
	return nil
}

func (s *scripted) Close() error { return nil }

// writeNumbers gives a store the numbers before end, in batches that are full. It returns those that were diverted.
func writeNumbers(t *testing.T, store *scripted, end int64, batching connector.Batching, options ...workertest.Option) (diverted []int64) {
	top := topology.New()
	top.Spout("numbers", func() topology.Spout {
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			for n := range end {
				out.Emit(topology.Int64(n))
			}
			return topology.ErrEnd
		})
	}).Emits("n")
	Add(top, "store", Options{Batching: batching, Linger: time.Hour}, func(*topology.Task) (Store[int64], error) { return store, nil }).From("numbers", topology.Shuffle())
	r := workertest.Run(t, top, options...)
	for _, dead := range r.EmittedOn("store", connector.DeadStream) {
		diverted = append(diverted, dead[0].Get("n").Int64())
	}
	for _, letter := range r.DeadLetters {
		diverted = append(diverted, letter.Record.Get("n").Int64())
	}
	return slices.Sorted(slices.Values(diverted))
}

// eachKindOfStore runs a test for atomic stores and others, with a reader of the dead stream and without.
func eachKindOfStore(t *testing.T, test func(t *testing.T, atomic bool, options ...workertest.Option)) {
	for _, atomic := range []bool{true, false} {
		for name, options := range map[string][]workertest.Option{"stream": nil, "letters": {workertest.Unrecorded()}} {
			t.Run(fmt.Sprint("atomic=", atomic, "/", name), func(t *testing.T) {
				t.Parallel()
				test(t, atomic, options...)
			})
		}
	}
}

var errUnknown = errors.New("error 4711")

func TestTheRowsThatCauseAnErrorAreFound(t *testing.T) {
	for name, err := range map[string]error{"rejected": Rejected(errUnknown), "suspect": Suspect(errUnknown)} {
		t.Run(name, func(t *testing.T) {
			eachKindOfStore(t, func(t *testing.T, atomic bool, options ...workertest.Option) {
				// These are the first, one in the middle, and the last of a batch.
				bad := []int64{0, 14, 29}
				store := &scripted{atomic: atomic, errorFor: func(_ int, row int64) error {
					if slices.Contains(bad, row) {
						return err
					}
					return nil
				}}
				if diverted := writeNumbers(t, store, 40, connector.Batching{BatchSize: 10}, options...); !slices.Equal(diverted, bad) || len(store.rows) != 37 {
					t.Errorf("%v are diverted, and %v written", diverted, store.rows)
				}
			})
		})
	}
}

func TestAnErrorOfTheStoreDivertsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		lastCall int
	}{"outage": {errUnknown, 5}, "suspect": {Suspect(errUnknown), 6}} {
		t.Run(name, func(t *testing.T) {
			eachKindOfStore(t, func(t *testing.T, atomic bool, options ...workertest.Option) {
				store := &scripted{atomic: atomic, errorFor: func(call int, row int64) error {
					if row >= 2 && call <= c.lastCall {
						return c.err
					}
					return nil
				}}
				diverted := writeNumbers(t, store, 4, connector.Batching{BatchSize: 2}, options...)
				slices.Sort(store.rows)
				if len(diverted) > 0 || !slices.Equal(slices.Compact(store.rows), []int64{0, 1, 2, 3}) {
					t.Errorf("%v are diverted, and %v written", diverted, store.rows)
				}
			})
		})
	}
}

func TestBatchesKeepTheirLimitsAndOrder(t *testing.T) {
	for _, batching := range []connector.Batching{{BatchSize: 7}, {BatchBytes: 7 * 8}} {
		store := &scripted{errorFor: func(int, int64) error { return nil }}
		writeNumbers(t, store, 100, batching)
		if store.largest != 7 || len(store.rows) != 100 || !slices.IsSorted(store.rows) {
			t.Errorf("%+v gives a batch of %d, and the rows %v", batching, store.largest, store.rows)
		}
	}
}
