package inflight

import (
	"testing"
	"time"
)

func TestSpoutBatchesStayNearTheCredit(t *testing.T) {
	for credit, want := range map[int]int{1: 2, 40: 80, 10_000: maxSpoutBatch} {
		var batch SpoutBatch
		largest := 0
		for range 100 {
			size := batch.Limit()
			largest = max(largest, size)
			batch.Record(size, size, time.Microsecond, size > credit)
		}
		if largest > want || largest < want/2 {
			t.Errorf("with a credit of %d, the batches reached %d", credit, largest)
		}
	}
}
