package conf

import (
	"math"
	"testing"
	"time"
)

func TestDurationKeysApplyTheirUnit(t *testing.T) {
	for _, c := range []struct {
		key   DurationKey
		value any
		want  time.Duration
	}{
		{CheckpointIntervalMillis, "250", 250 * time.Millisecond},
		{TopologyMessageTimeoutSecs, nil, 30 * time.Second},
		{TopologyMaxReplicationWaitSecs, -1, -time.Second},
		{LogCleanupAgeMins, 90, 90 * time.Minute},
		{WorkerTokenHours, 2, 2 * time.Hour},
		{CheckpointRetentionDays, 2, 48 * time.Hour},
		{CheckpointRetentionDays, math.MaxInt32, maxDuration},
	} {
		if got := c.key.Duration(Config{c.key.Name: c.value}); got != c.want {
			t.Errorf("%s = %v is %v, want %v", c.key.Name, c.value, got, c.want)
		}
	}
}
