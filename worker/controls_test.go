package worker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/internal/running"
)

func TestSamplingComesAndGoes(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		feed := make(chan int)
		top.Spout("numbers", spoutOf(func(ctx context.Context, out *topology.SpoutCollector) error {
			select {
			case n := <-feed:
				out.Track(topology.Int(-n)).Emit(topology.Int(n))
			case <-ctx.Done():
			}
			return nil
		})).Emits("n")
		top.BoltFunc("relay", relay).From("numbers", topology.Shuffle()).Emits("n")
		top.BoltFunc("sink", discard).From("relay", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			var got []string
			for n, percents := range []map[string]float64{nil, {"numbers": 100}, {"relay": 100}, nil} {
				r.Workers[0].SetSampling(percents, func(e running.SampledTuple) {
					got = append(got, fmt.Sprintf("%s/%s %v %v", e.Component, e.Stream, e.MessageID, e.Values))
				})
				advanceClock(time.Second)
				feed <- n
				advanceClock(time.Second)
			}
			if want := "[numbers/default -1 [1] relay/default null [2]]"; fmt.Sprint(got) != want || r.output("numbers").Acked != 4 {
				t.Errorf("sampled %v of %+v", got, r.output("numbers"))
			}
		}
	})
}

func TestCredentialsReachARunningTask(t *testing.T) {
	inBubble(t, func(top *topology.Topology) func(*testing.T, testCluster) {
		var task *topology.Task
		top.Spout("numbers", upTo(0)).Emits("n")
		top.Bolt("sink", hooks{open: func(t *topology.Task) error { task = t; return nil }}.bolt).From("numbers", topology.Shuffle())
		return func(t *testing.T, r testCluster) {
			before := task.Credentials()
			r.Workers[0].SetCredentials(map[string]string{"token": "new"})
			if len(before) != 0 || task.Credentials()["token"] != "new" {
				t.Errorf("%v, then %v", before, task.Credentials())
			}
		}
	})
}
