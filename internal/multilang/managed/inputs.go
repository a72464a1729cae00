package managed

import (
	"strconv"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/value"
)

// maxInputBytes is the size at which a request takes no further input. It then fits into the pipe in one write.
const maxInputBytes = 56 << 10

// inputEncoder encodes the inputs of one request, in groups that each have one sender and one stream.
type inputEncoder struct {
	count   int
	encoded []byte
	// These belong to the open group. times is empty if its tuples have none.
	stream *flow.Stream
	from   int
	times  []byte
	// tuples and values count those of the open group. Its values stand in one list, which is quicker to decode.
	tuples, values int
	nested         bool
}

func inputOf(t flow.Tuple) flow.InFlightTuple {
	return flow.InFlightTuple{Stream: t.Stream(), From: t.From(), Values: t.Values(), Time: t.Time()}
}

func (e *inputEncoder) add(t flow.InFlightTuple) {
	if t.Stream != e.stream || t.From != e.from || (t.Time != 0) != (len(e.times) > 0) {
		e.beginGroup(t)
	}
	for _, v := range t.Values {
		e.values++
		if e.values > 1 {
			e.encoded = append(e.encoded, ',')
		}
		e.encoded = shellwire.AppendTyped(e.encoded, v)
		e.nested = e.nested || v.Kind() == value.KindList || v.Kind() == value.KindMap
	}
	e.tuples++
	if t.Time != 0 {
		e.times = strconv.AppendInt(append(e.times, ','), nanosOf(t.Time).Int(), 10)
	}
	e.count++
}

func (e *inputEncoder) isFull() bool { return len(e.encoded)+len(e.times) >= maxInputBytes }

func (e *inputEncoder) beginGroup(t flow.InFlightTuple) {
	if e.stream != nil {
		e.endGroup()
		e.encoded = append(e.encoded, ',')
	}
	e.stream, e.from = t.Stream, t.From
	e.encoded = shellwire.AppendTyped(append(e.encoded, `{"comp":`...), value.String(t.Stream.Source.ID))
	e.encoded = shellwire.AppendTyped(append(e.encoded, `,"stream":`...), value.String(t.Stream.ID))
	e.encoded = strconv.AppendInt(append(e.encoded, `,"task":`...), int64(t.From), 10)
	e.encoded = append(e.encoded, `,"values":[`...)
}

func (e *inputEncoder) endGroup() {
	if len(e.times) > 0 {
		e.encoded = append(append(e.encoded, `],"times":[`...), e.times[1:]...)
	}
	e.encoded = strconv.AppendInt(append(e.encoded, `],"count":`...), int64(e.tuples), 10)
	e.encoded = append(strconv.AppendBool(append(e.encoded, `,"nested":`...), e.nested), '}')
	e.times, e.stream, e.tuples, e.values, e.nested = e.times[:0], nil, 0, 0, false
}

// moveTo appends the inputs to a request as its field "inputs", and leaves the encoder empty. There is at least one.
func (e *inputEncoder) moveTo(request []byte) []byte {
	e.endGroup()
	request = append(append(append(request, `,"inputs":[`...), e.encoded...), ']')
	e.encoded, e.count = e.encoded[:0], 0
	return request
}
