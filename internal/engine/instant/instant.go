// Package instant is a point in time that fits a word, and whose zero value means none.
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
	// First and Last lie in the years 1677 and 2262. Times beyond them are cut to them.
	First T = 1
	Last  T = math.MaxUint64
)

// Of converts t. The zero time is none.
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

// Time is the zero time for none, and in UTC otherwise.
func (t T) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t^Epoch)).UTC()
}

// InRange reports whether t is a time, and was not cut to First or Last.
func (t T) InRange() bool { return t > First && t < Last }

// Add stays within First and Last.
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

// EncodeMsgpack writes a timestamp, which a dump of state can show as one.
func (t T) EncodeMsgpack(e *msgpack.Encoder) error { return e.EncodeTime(t.Time()) }

// DecodeMsgpack reads it.
func (t *T) DecodeMsgpack(d *msgpack.Decoder) error {
	decoded, err := d.DecodeTime()
	*t = Of(decoded)
	return err
}

// Earlier returns the earlier of two instants, either of which may be none.
func Earlier(a, b T) T { return min(a-1, b-1) + 1 }
