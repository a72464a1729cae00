package workers

import (
	"testing"
	"time"
)

func TestReportsSlowDownWithSizeButStayWithinTheTimeout(t *testing.T) {
	for _, c := range []struct{ supervisors, tasks, timeoutSecs, wantSecs int }{
		{3, 100, 30, 1}, {1200, 100, 30, 3}, {3, 80_000, 30, 4}, {9000, 900_000, 30, 5}, {9000, 0, 2, 1},
	} {
		if got := reportInterval(c.supervisors, c.tasks, time.Duration(c.timeoutSecs)*time.Second); got != time.Duration(c.wantSecs)*time.Second {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
