package liveness

import (
	"strings"
	"testing"
	"time"
)

// firstDeath runs the nodes a, b and c, with a worker each, for ten minutes. It
// returns the second in which c's worker is first dead, or -1.
func firstDeath(present string, reporting func(second int) string) int {
	start := time.Unix(0, 0)
	m := NewMonitor(30*time.Second, 120*time.Second)
	for _, node := range []string{"a", "b", "c"} {
		m.Expect(Worker{Node: node}, start, start)
	}
	m.SetPresent(strings.Split(present, ""), start)
	for second := range 600 {
		now := start.Add(time.Duration(second) * time.Second)
		for _, node := range reporting(second) {
			m.Heartbeat(Worker{Node: string(node)}, now)
		}
		m.DetectMassSilence(now)
		if m.Dead(Worker{Node: "c"}, now) {
			return second
		}
	}
	return -1
}

func TestDeath(t *testing.T) {
	// phases gives the nodes that report before second 10, before 100, before 110, and later.
	for _, c := range []struct {
		name, present string
		phases        [4]string
		want          int
	}{
		{"healthy", "abc", [4]string{"abc", "abc", "abc", "abc"}, -1},
		{"heard, while its supervisor is away", "ab", [4]string{"abc", "abc", "abc", "abc"}, -1},
		{"falls silent", "abc", [4]string{"abc", "ab", "ab", "ab"}, 40},
		{"never starts", "abc", [4]string{"ab", "ab", "ab", "ab"}, 121},
		{"never starts, and its supervisor is gone", "ab", [4]string{"ab", "ab", "ab", "ab"}, 31},
		{"all are cut off and return one by one", "abc", [4]string{"abc", "", "ab", "abc"}, -1},
		{"all are cut off and one stays away", "abc", [4]string{"abc", "", "ab", "ab"}, 129},
		{"most are silent but present", "abc", [4]string{"abc", "a", "a", "a"}, -1},
		{"most are gone for good", "a", [4]string{"abc", "a", "a", "a"}, 339},
	} {
		got := firstDeath(c.present, func(second int) string {
			for i, end := range []int{10, 100, 110} {
				if second < end {
					return c.phases[i]
				}
			}
			return c.phases[3]
		})
		if got != c.want {
			t.Errorf("%s: dead in second %d, want %d", c.name, got, c.want)
		}
	}
}
