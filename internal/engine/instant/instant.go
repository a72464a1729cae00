// Package instant has [T], the engine's timestamp. Unlike a time.Time it fits in one word, and its zero value
// means that there is no time.
package instant

import (
	"math"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// T counts nanoseconds since 1970 with the sign bit flipped, so that instants
// sort as numbers and as big-endian bytes, and 1970 is not mistaken for none.
type T uint64

const (
	// Epoch is the start of 1970.
	Epoch T = 1 << 63
	// First and Last lie in the years 1677 and 2262. Times beyond them are clamped to them.
	First T = 1
	Last  T = math.MaxUint64
)

// Of converts t. The zero time.Time becomes 0.
func Of(t time.Time) T {
	const bound = math.MaxInt64 / int64(time.Second)
	switch seconds := t.Unix(); {
	case seconds >= bound:
		return Last
	case seconds > -bound:
		return T(t.UnixNano()) ^ Epoch
	case t.IsZero():
		return 0
	}
	return First
}

// Now reads the wall clock.
func Now() T { return Of(time.Now()) }

// Time converts t to UTC. 0 becomes the zero time.Time.
func (t T) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t^Epoch)).UTC()
}

// InRange reports whether t is not 0, and was not clamped to First or Last.
func (t T) InRange() bool { return t > First && t < Last }

// Add returns t plus d, clamped to First and Last.
func (t T) Add(d time.Duration) T {
	switch sum := t + T(d); {
	case d > 0 && sum < t:
		return Last
	case d < 0 && sum > t:
		return First
	default:
		return max(sum, First)
	}
}

// Floor rounds down to a multiple of step since 1970.
func (t T) Floor(step time.Duration) T {
	rest := time.Duration(t^Epoch) % step
	if rest < 0 {
		rest += step
	}
	return t.Add(-rest)
}

// EncodeMsgpack writes a MessagePack timestamp, so that a dump of state shows a time and not a number.
func (t T) EncodeMsgpack(e *msgpack.Encoder) error { return e.EncodeTime(t.Time()) }

// DecodeMsgpack reads what EncodeMsgpack writes.
func (t *T) DecodeMsgpack(d *msgpack.Decoder) error {
	decoded, err := d.DecodeTime()
	*t = Of(decoded)
	return err
}

// Earlier returns the earlier of two instants. One that is 0 does not count.
func Earlier(a, b T) T { return min(a-1, b-1) + 1 }
