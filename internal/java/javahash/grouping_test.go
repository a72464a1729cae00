package javahash

import "testing"

func TestSchemesDifferInTheSignAndInASingleField(t *testing.T) {
	for _, c := range []struct {
		scheme Scheme
		list   int32
		single bool
		want   int
	}{
		{Storm, -7, true, 3}, {OldJStorm, -7, true, 2}, {JStorm, -7, false, 2}, {JStorm, -7, true, 3},
		{Storm, 40, true, 0}, {JStorm, 40, true, 4}, {JStorm, -1 << 31, false, 3},
	} {
		if got := c.scheme.Task(c.list, c.single, 5); got != c.want {
			t.Errorf("%+v: task %d", c, got)
		}
	}
}
