package task

import (
	"errors"
	"testing"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/flow"
)

func FuzzDecodeInFlight(f *testing.F) {
	f.Add([]byte("\xdd\x00\x00\x00\x06\xa2in\xa7default\xc0\x02\x91\x07\x01"))
	f.Add([]byte("\xdd\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := decodeInFlight(data, &flow.Component{}); !errors.Is(err, errUnreadStream) && !errors.Is(err, checkpoint.ErrDamaged) {
			t.Errorf("a bolt without inputs gets %v", err)
		}
	})
}
