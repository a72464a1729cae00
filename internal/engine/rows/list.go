package rows

import (
	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/internal/engine/valuewire"
)

// A List is a value of keyed state that has a few rows.
type List []Row

// AppendState implements state.Appender.
func (l List) AppendState(buf []byte) []byte {
	buf = valuewire.AppendListHeader(buf, len(l))
	for _, row := range l {
		buf = append(buf, row...)
	}
	return buf
}

// MarshalMsgpack implements msgpack.Marshaler.
func (l List) MarshalMsgpack() ([]byte, error) { return l.AppendState(nil), nil }

// UnmarshalMsgpack implements msgpack.Unmarshaler.
func (l *List) UnmarshalMsgpack(data []byte) error {
	var encoded []msgpack.RawMessage
	if err := msgpack.Unmarshal(data, &encoded); err != nil {
		return err
	}
	for _, row := range encoded {
		if err := Check(row); err != nil {
			return err
		}
		*l = append(*l, Row(row))
	}
	return nil
}
