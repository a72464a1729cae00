package model

import "testing"

func TestNegotiatePicksTheHighestCommonVersion(t *testing.T) {
	for _, c := range []struct {
		a, b Versions
		want int // 0 if there is none
	}{
		{Versions{1, 1}, Versions{1, 0}, 1},
		{Versions{1, 3}, Versions{1, 0}, 1},
		{Versions{1, 3}, Versions{2, 5}, 3},
		{Versions{2, 3}, Versions{1, 0}, 0},
		{Versions{1, 1}, Versions{}, 0},
	} {
		for _, sides := range [][2]Versions{{c.a, c.b}, {c.b, c.a}} {
			if got, ok := sides[0].Negotiate(sides[1]); ok != (c.want > 0) || ok && got != c.want {
				t.Errorf("%v agree on %d, %t; want %d", sides, got, ok, c.want)
			}
		}
	}
}
