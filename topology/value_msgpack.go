package topology

import (
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// MarshalMsgpack lets a Value be part of [State].
func (v Value) MarshalMsgpack() ([]byte, error) { return valuewire.Append(nil, value.Value(v)), nil }

// UnmarshalMsgpack reads what MarshalMsgpack wrote, into a new variable.
func (v *Value) UnmarshalMsgpack(data []byte) error {
	decoded, err := valuewire.Decode(data)
	*v = Value(decoded)
	return err
}
