package rows

import (
	"bytes"
	"math"
	"testing"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
)

func FuzzStored(f *testing.F) {
	row := Append(nil, instant.Epoch, SchemaOf([]string{"word", "n"}), []value.Value{value.String("wind"), value.Int32(3)})
	seed := Stored{sides: [2]list{{pages: []page{{1, 0, instant.Last}}, rows: row}, {rows: bytes.Repeat(row, 2)}}, lastPart: 1}
	whole := seed.AppendState(nil)
	for n := range whole {
		f.Add(whole[:n+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var stored Stored
		err := stored.UnmarshalMsgpack(data)
		if bytes.HasPrefix(whole, data) && (err == nil && bytes.Equal(stored.AppendState(nil), whole)) != (len(data) == len(whole)) {
			t.Errorf("%d of %d bytes: %v", len(data), len(whole), err)
		}
		for _, l := range stored.sides {
			for rest := l.rows; len(rest) > 0; rest = rest[len(first(rest)):] {
				var fields Fields
				fields.SetRow(first(rest))
				_ = fields.Decode(math.MaxInt) // It must not panic.
			}
		}
	})
}
