package diskstate

import (
	"context"
	"errors"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const (
	manyKeys    = 10_000_000
	revisited   = manyKeys / 10
	memoryLimit = 256 << 20
)

// users emits every key in a scattered order, and then a tenth of them again.
type users struct{ next int }

func (u *users) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(u.next)}, nil
}

func (u *users) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		u.next = next.Int()
	}
	return nil
}

func (u *users) Next(_ context.Context, out *topology.SpoutCollector) error {
	if u.next == manyKeys+revisited {
		return topology.ErrEnd
	}
	const coprime = 7_368_787
	out.Emit(topology.String("user-" + strconv.Itoa(u.next*coprime%manyKeys)))
	u.next++
	return nil
}

type visits struct {
	counts  *topology.State[int]
	crashed *bool
}

func (v *visits) Open(task *topology.Task) error {
	v.counts = topology.NewState[int](task, "visits")
	return nil
}

func (v *visits) Execute(in topology.Tuple, _ *topology.Collector) error {
	n := v.counts.At(in.Key())
	*n++
	if *n == 2 && !*v.crashed {
		*v.crashed = true
		return errors.New("this makes the state come back from a checkpoint")
	}
	return nil
}

func (v *visits) Flush(out *topology.Collector) error {
	keys, sum := 0, 0
	for _, n := range v.counts.All() {
		keys, sum = keys+1, sum+n
	}
	out.Emit(topology.Int(keys), topology.Int(sum))
	return nil
}

// BenchmarkTenMillionKeys includes checkpoints, and a restore of nearly all keys.
func BenchmarkTenMillionKeys(b *testing.B) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memoryLimit))
	top, crashed := topology.New().ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 30_000), false
	top.Spout("users", func() topology.Spout { return &users{} }).Emits("user")
	top.Bolt("visits", func() topology.Bolt { return &visits{crashed: &crashed} }).From("users", topology.Fields("user")).Emits("keys", "sum")
	Use(top, "visits", 64<<20)
	got := workertest.Run(b, top, workertest.AllowCrashes(), workertest.Timeout(time.Hour)).Emitted("visits")
	if len(got) != 1 || got[0][0].Int() != manyKeys || got[0][1].Int() != manyKeys+revisited {
		b.Errorf("got %v", got)
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	b.ReportMetric((manyKeys+revisited)/b.Elapsed().Seconds(), "tuples/s")
}
