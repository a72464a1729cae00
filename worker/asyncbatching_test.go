package worker_test

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/topology"
)

// asyncBatchingRelay relays as a shell bolt does, but never flushes.
func asyncBatchingRelay(in topology.Tuple, out *topology.Collector) error {
	kept, async := in.Keep(), out.Async()
	(*flow.AsyncHandle)(async).EnableBatching()
	async.EmitAnchored([]topology.Tuple{kept}, in.Value(0))
	async.Ack(kept)
	return nil
}

func TestBatchedAsyncTuplesStayAheadOfControlEventsAndAreNotForgotten(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var got int
		var gotAtFlush []int
		top.Spout("numbers", upTo(3)).Emits("n")
		top.BoltFunc("gather", asyncBatchingRelay).From("numbers", topology.Shuffle()).Emits("n")
		top.Bolt("sink", hooks{
			execute: func(topology.Tuple, *topology.Collector) error { got++; return nil },
			flush:   func(*topology.Collector) error { gotAtFlush = append(gotAtFlush, got); return nil },
		}.bolt).From("gather", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			advanceClock(10 * time.Millisecond)
			if acked := r.output("numbers").Acked; acked != 3 || len(gotAtFlush) != 1 || gotAtFlush[0] != 3 {
				t.Errorf("%d trees are acked, and the sink was flushed after %v tuples", acked, gotAtFlush)
			}
		}
	})
}
