package hbase

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tsuna/gohbase/hrpc"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink has the settings of [AddSink].
type Sink struct {
	Table `yaml:",inline"`
	// Columns lists the fields that are put into the columns of the same names. Lists and maps are written as JSON.
	// Counters lists the fields, which must be whole numbers, that are added to their columns. At least one of the two
	// is required. A null leaves its column unchanged.
	Columns  []string `yaml:"columns"`
	Counters []string `yaml:"counters"`
	// Deleting says which tuples delete all versions of Columns and Counters from their row. The row's other columns
	// stay.
	connector.Deleting `yaml:",inline"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that updates a row for each tuple. After a failure, a tuple may be written twice. That is
// harmless for Columns, but adds to Counters twice.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(s.validate(), connector.Required("columns or counters", len(s.Columns)+len(s.Counters) > 0))}
	for _, name := range s.Counters {
		if slices.Contains(s.Columns, name) {
			o.Invalid = fmt.Errorf("%q is among both the columns and the counters", name)
		}
	}
	o.Reads = slices.Concat(connector.ParseTemplate(s.Row).Fields(), s.Columns, s.Counters, s.Fields())
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*change], error) {
		if _, _, replays := connector.ReplayPeriod(task); replays && len(s.Counters) > 0 {
			return nil, errors.New("a replay would add to the counters a second time; put whole values, such as those of windows")
		}
		all := cells{}
		for _, name := range slices.Concat(s.Columns, s.Counters) {
			all[name] = nil
		}
		opened, err := s.open(task)
		return &writer{table: opened, columns: s.Columns, counters: s.Counters, all: all, deleting: s.Deleting}, err
	})
}

// maxChange keeps a request well below hbase.ipc.max.request.size. Above that, the server would drop the connection at
// every attempt.
const maxChange = 64 << 20

// cells has values by column name.
type cells = map[string][]byte

// change is what a tuple does to its row.
type change struct {
	key              string
	puts, increments cells
	deletes          bool
	// counted is set once HBase has confirmed the increments, so that a retry does not repeat them.
	counted bool
}

type writer struct {
	*table
	columns, counters []string
	// all has the names of both the columns and the counters, for a delete.
	all      cells
	deleting connector.Deleting
}

func (w *writer) Encode(in topology.Tuple) (c *change, bytes int, err error) {
	c = &change{puts: cells{}, increments: cells{}}
	c.key, err = w.key(in)
	if err != nil {
		return nil, 0, fmt.Errorf("row: %w", err)
	}
	c.deletes, err = w.deleting.Deletes(in)
	if c.deletes || err != nil {
		return c, len(c.key) * len(w.all), err
	}
	for _, name := range w.columns {
		if v := in.Field(name); v.Kind() != topology.KindNull {
			c.puts[name], err = toBytes(v)
			if err != nil {
				return nil, 0, err
			}
			bytes += len(c.key) + len(name) + len(c.puts[name])
		}
	}
	for _, name := range w.counters {
		if v := in.Field(name); !v.IsNull() {
			amount, isWhole := wholeNumber(v)
			if !isWhole {
				return nil, 0, fmt.Errorf("the counter %q takes whole numbers, not the %v %.100q", name, v.Kind(), v.String())
			}
			c.increments[name] = binary.BigEndian.AppendUint64(nil, uint64(amount))
			bytes += len(c.key) + len(name) + 8
		}
	}
	if bytes > maxChange {
		return nil, 0, fmt.Errorf("a tuple's cells have %d bytes, which is above 64 MiB", bytes)
	}
	return c, bytes, nil
}

// Write sends the deletes, then the puts, and then the increments, because a region does not keep these in order within
// one batch. A tuple's increments are sent only after its put has succeeded.
func (w *writer) Write(ctx context.Context, changes []*change, rowErrs []error) error {
	skipped, err := w.delete(ctx, changes, rowErrs)
	if err != nil {
		return err
	}
	due := func(i int) bool { return !skipped[i] && rowErrs[i] == nil }
	_, err = w.mutate(ctx, changes, rowErrs, hrpc.NewPutStr, func(i int) cells { return cellsIf(due(i), changes[i].puts) })
	if err != nil {
		return err
	}
	counted, err := w.mutate(ctx, changes, rowErrs, hrpc.NewIncStr, func(i int) cells { return cellsIf(due(i) && !changes[i].counted, changes[i].increments) })
	for _, i := range counted {
		changes[i].counted = true
	}
	keepOrder(changes, rowErrs)
	return err
}

func cellsIf(wanted bool, c cells) cells {
	if !wanted {
		return nil
	}
	return c
}

// putDelayAfterDelete is how long a put must wait after a delete, because a delete hides all cells up to and including
// its own millisecond.
const putDelayAfterDelete = 2 * time.Millisecond

var errRetryInOrder = errors.New("another change of the same row has failed, so this one is sent again with it")

// delete sends the batch's deletes. It marks as skipped the changes that must not be sent: those before a delete of
// their row, and all those of a row whose delete must be retried.
func (w *writer) delete(ctx context.Context, changes []*change, rowErrs []error) (skipped []bool, _ error) {
	succeeded, err := w.mutate(ctx, changes, rowErrs, hrpc.NewDelStr, func(i int) cells { return cellsIf(changes[i].deletes, w.all) })
	if err != nil {
		return nil, err
	}
	last, failed := map[string]int{}, map[string]bool{}
	for _, i := range succeeded {
		last[changes[i].key] = i
	}
	for i, c := range changes {
		if isRetried(rowErrs[i]) {
			failed[c.key] = true
		}
	}
	skipped = make([]bool, len(changes))
	for i, c := range changes {
		at, deleted := last[c.key]
		// If this is a retry, the delete has removed what the earlier attempt added to the counters.
		c.counted = c.counted && !deleted
		skipped[i] = failed[c.key] || deleted && i < at
		if failed[c.key] {
			rowErrs[i] = cmp.Or(rowErrs[i], errRetryInOrder)
		}
	}
	if len(succeeded) > 0 {
		time.Sleep(putDelayAfterDelete)
	}
	return skipped, nil
}

func isRetried(rowErr error) bool { return rowErr != nil && !sink.IsRejected(rowErr) }

// keepOrder fails each put that has succeeded after a failed change of the same row, so that it is sent again. The
// retry of the earlier change would overwrite it otherwise.
func keepOrder(changes []*change, rowErrs []error) {
	failed := map[string]bool{}
	for i, c := range changes {
		if isRetried(rowErrs[i]) {
			failed[c.key] = true
		} else if rowErrs[i] == nil && failed[c.key] && len(c.puts) > 0 {
			rowErrs[i] = errRetryInOrder
		}
	}
}

type mutation func(ctx context.Context, table, key string, values map[string]cells, options ...func(hrpc.Call) error) (*hrpc.Mutate, error)

// mutate sends a call for each change that has cells, and returns the indexes of those that have succeeded.
func (w *writer) mutate(ctx context.Context, changes []*change, rowErrs []error, newCall mutation, cellsOf func(i int) cells) (succeeded []int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	var calls []hrpc.Call
	var indexes []int
	for i, c := range changes {
		if own := cellsOf(i); len(own) > 0 {
			call, err := newCall(ctx, w.Name, c.key, map[string]cells{w.Family: own})
			if err != nil {
				return nil, err
			}
			calls, indexes = append(calls, call), append(indexes, i)
		}
	}
	for n, result := range w.send(ctx, calls) {
		rowErrs[indexes[n]] = result.Error
		if result.Error == nil {
			succeeded = append(succeeded, indexes[n])
		}
	}
	return succeeded, nil
}

// Accumulates implements [sink.Accumulator].
func (w *writer) Accumulates() bool { return len(w.counters) > 0 }
