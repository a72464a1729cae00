package kafka_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// pairing joins each number with the one that is 20 higher, and gives the pair the time of the lower.
type pairing struct {
	seen *topology.State[map[int64]time.Time]
}

func (p *pairing) Open(task *topology.Task) error {
	p.seen = topology.NewState[map[int64]time.Time](task, "seen")
	return nil
}

func (p *pairing) Execute(in topology.Tuple, out *topology.Collector) error {
	seen, n := p.seen.At(in.Key()), in.Field("offset").Int64()
	if *seen == nil {
		*seen = map[int64]time.Time{}
	}
	(*seen)[n] = in.Time()
	if at, ok := (*seen)[n-20]; ok {
		out.Emit(topology.String(fmt.Sprint("high ", n)))
		out.SetTime(at)
		out.Emit(topology.String(fmt.Sprint("low ", n-20)))
	}
	return nil
}

func TestAReplayReadsAroundItsPeriodAndWritesOnlyThat(t *testing.T) {
	const from, to, around = 60, 120, 20
	f, top := newFake(t, 1), topology.New()
	f.put(0, 0, 200)
	top.Set(conf.ReplayFrom.Name, noon.Add((from-around)*time.Second).UnixMilli()).Set(conf.ReplayWarmUpMillis.Name, around*1000)
	top.Set(conf.ReplayTo.Name, noon.Add((to+around)*time.Second).UnixMilli()).Set(conf.ReplayCoolDownMillis.Name, around*1000)
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: kafka.Cluster{Brokers: f.ListenAddrs()}, Topics: []string{"in"}, Group: "group", Reading: connector.Reading{}})
	top.Bolt("join", func() topology.Bolt { return &pairing{} }).From("in", topology.Global()).Emits("pair")
	var got, want []string
	top.BoltFunc("sink", func(in topology.Tuple, _ *topology.Collector) error {
		got = append(got, in.Field("pair").String())
		return nil
	}).From("join", topology.Global())
	workertest.Run(t, top, workertest.Unrecorded())
	for n := from; n < to; n++ {
		want = append(want, fmt.Sprint("high ", n), fmt.Sprint("low ", n))
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the sink got %q", got)
	}
}
