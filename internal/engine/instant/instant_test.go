package instant

import (
	"testing"
	"time"
)

func TestEdges(t *testing.T) {
	at := func(seconds int64) T { return Of(time.Unix(seconds, 0)) }
	for name, c := range map[string][2]T{
		"zero time":         {Of(time.Time{}), 0},
		"1970":              {at(0), Epoch},
		"far ahead":         {at(1 << 40), Last},
		"far back":          {at(-1 << 35), First},
		"floor":             {at(119).Floor(time.Minute), at(60)},
		"floor before 1970": {at(-1).Floor(time.Minute), at(-60)},
		"past the last":     {(Last - 5).Add(time.Hour), Last},
		"before the first":  {T(5).Add(-5), First},
		"earlier than none": {Earlier(0, Last), Last},
		"earlier":           {Earlier(at(2), at(-2)), at(-2)},
		"round trip":        {Of(T(77).Add(1 << 62).Time()), 77 + 1<<62},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: got %d, want %d", name, c[0], c[1])
		}
	}
}
