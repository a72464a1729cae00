package hbase

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tsuna/gohbase/hrpc"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink is the settings of [AddSink].
type Sink struct {
	Table `yaml:",inline"`
	// Columns are fields that are put into the columns of the same names, and Counters whole numbers that are added to theirs.
	// A null leaves its column as it is. Lists and maps are put as JSON.
	Columns            []string `yaml:"columns"`
	Counters           []string `yaml:"counters"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that changes a row for each tuple. After a failure it may do so twice:
// that does no harm to columns, but does to counters.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(s.validate(), connector.Required("columns or counters", len(s.Columns)+len(s.Counters) > 0))}
	for _, name := range s.Counters {
		if slices.Contains(s.Columns, name) {
			o.Invalid = fmt.Errorf("%q is among both the columns and the counters", name)
		}
	}
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*change], error) {
		if _, _, replays := connector.ReplayPeriod(task); replays && len(s.Counters) > 0 {
			return nil, errors.New("a replay would add to the counters a second time; put whole values, such as those of windows")
		}
		opened, err := s.open(task, slices.Concat(s.Columns, s.Counters)...)
		return &writer{opened, s.Columns, s.Counters}, err
	})
}

// maxChange keeps a request well below hbase.ipc.max.request.size, at which a server would drop the connection each time.
const maxChange = 64 << 20

// change has the cells that HBase has not confirmed yet.
type change struct {
	key              string
	puts, increments map[string][]byte
}

type writer struct {
	*table
	columns, counters []string
}

func (w *writer) Encode(in topology.Tuple) (c *change, bytes int, err error) {
	c = &change{puts: map[string][]byte{}, increments: map[string][]byte{}}
	if c.key, err = w.key(in); err != nil {
		return nil, 0, err
	}
	for _, name := range w.columns {
		if v := in.Field(name); v.Kind() != topology.KindNull {
			if c.puts[name], err = toBytes(v); err != nil {
				return nil, 0, err
			}
			bytes += len(c.key) + len(name) + len(c.puts[name])
		}
	}
	for _, name := range w.counters {
		switch v := in.Field(name); v.Kind() {
		case topology.KindNull:
		case topology.KindInt32, topology.KindInt64:
			c.increments[name] = binary.BigEndian.AppendUint64(nil, uint64(v.Int64()))
			bytes += len(c.key) + len(name) + 8
		default:
			return nil, 0, fmt.Errorf("the counter %q takes whole numbers, not the %v %.100q", name, v.Kind(), v.String())
		}
	}
	if bytes > maxChange {
		return nil, 0, fmt.Errorf("a tuple's cells have %d bytes, which is above 64 MiB", bytes)
	}
	return c, bytes, nil
}

func toBytes(v topology.Value) ([]byte, error) {
	switch v.Kind() {
	case topology.KindBool:
		if v.Bool() {
			return []byte{0xff}, nil
		}
		return []byte{0}, nil
	case topology.KindInt32:
		return binary.BigEndian.AppendUint32(nil, uint32(v.Int64())), nil
	case topology.KindInt64:
		return binary.BigEndian.AppendUint64(nil, uint64(v.Int64())), nil
	case topology.KindFloat32:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(v.Float64()))), nil
	case topology.KindFloat64:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(v.Float64())), nil
	default:
		return connector.Payload(v)
	}
}

// Write counts a tuple only once its put has passed.
func (w *writer) Write(ctx context.Context, changes []*change, faults []error) error {
	if err := w.mutate(ctx, changes, faults, hrpc.NewPutStr, func(c *change) *map[string][]byte { return &c.puts }); err != nil {
		return err
	}
	return w.mutate(ctx, changes, faults, hrpc.NewIncStr, func(c *change) *map[string][]byte { return &c.increments })
}

type mutation func(ctx context.Context, table, key string, values map[string]map[string][]byte, options ...func(hrpc.Call) error) (*hrpc.Mutate, error)

func (w *writer) mutate(ctx context.Context, changes []*change, faults []error, newCall mutation, cellsOf func(*change) *map[string][]byte) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	var calls []hrpc.Call
	var places []int
	for i, c := range changes {
		if cells := *cellsOf(c); len(cells) > 0 && faults[i] == nil {
			call, err := newCall(ctx, w.Name, c.key, map[string]map[string][]byte{w.Family: cells})
			if err != nil {
				return err
			}
			calls, places = append(calls, call), append(places, i)
		}
	}
	for i, result := range w.send(ctx, calls) {
		if faults[places[i]] = result.Error; result.Error == nil {
			*cellsOf(changes[places[i]]) = nil
		}
	}
	return nil
}
