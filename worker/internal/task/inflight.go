package task

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/topology"
)

// An in-flight tuple is saved as a record under its key. The record's value is a MessagePack array: the component,
// the stream, the event time in Unix nanoseconds or null, the number of failures, a list of the trees or null, and
// then the fields. inFlightHeader counts the items before the fields.
const inFlightHeader = 5

func (b *bolt) writeInFlight(tuples []flow.InFlightTuple, writeChunk state.ChunkWriter) error {
	return state.WriteRecords(checkpoint.InFlightTable, func(yield func(state.Key, []byte) bool) {
		var data []byte
		for _, t := range tuples {
			header := [inFlightHeader]value.Value{value.String(t.Stream.Source.ID), value.String(t.Stream.ID)}
			if t.Time != 0 {
				header[2] = value.Int64(int64(t.Time ^ instant.Epoch))
			}
			header[3] = value.Int64(int64(t.Failures))
			if len(t.OriginalRoots) > 0 {
				roots := make([]topology.Value, len(t.OriginalRoots))
				for i, root := range t.OriginalRoots {
					roots[i] = topology.Int64(int64(root))
				}
				header[4] = value.Value(topology.List(roots...))
			}
			data = binary.BigEndian.AppendUint32(append(data[:0], msgpcode.Array32), uint32(inFlightHeader+len(t.Values)))
			data = valuewire.AppendAll(valuewire.AppendAll(data, header[:]), t.Values)
			if !yield(b.pendingInputs.KeyOf(t), data) {
				return
			}
		}
	}, writeChunk)
}

var errUnreadStream = errors.New("the bolt does not read that stream with those fields")

func decodeInFlight(data []byte, bolt *flow.Component) (t flow.InFlightTuple, _ error) {
	var d valuewire.Decoder
	d.Reset(data)
	if d.Uint8() != msgpcode.Array32 {
		d.Fail("it is no array")
	}
	values := make([]value.Value, d.Reserve(int(d.Uint32())))
	d.Values(values)
	if len(values) < inFlightHeader || !values[0].IsString() || !values[1].IsString() {
		d.Fail("it names no stream")
	}
	if d.ErrorText != "" {
		return t, fmt.Errorf("%w: a tuple in flight: %s", checkpoint.ErrDamaged, d.ErrorText)
	}
	t.Values = values[inFlightHeader:]
	if values[2].Kind() == value.KindInt64 {
		t.Time = instant.T(values[2].Int()) ^ instant.Epoch
	}
	if values[3].Kind() == value.KindInt64 {
		t.Failures = int(min(max(values[3].Int(), 0), math.MaxInt32))
	}
	if values[4].Kind() == value.KindList {
		for _, root := range values[4].Items() {
			if root.Kind() == value.KindInt64 {
				t.OriginalRoots = append(t.OriginalRoots, flow.RootID(root.Int()))
			}
		}
	}
	for _, source := range slices.Concat(bolt.Sources, bolt.Feedback) {
		for _, stream := range source.Outputs {
			if source.ID == values[0].Text() && stream.ID == values[1].Text() && stream.Feeds(bolt) && len(stream.Fields) == len(t.Values) {
				t.Stream, t.From = stream, source.First
				return t, nil
			}
		}
	}
	return t, errUnreadStream
}
