package kafka_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

type fake struct {
	*kfake.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newFake(t *testing.T, partitions int32) fake {
	cluster := must(kfake.NewCluster(kfake.SeedTopics(partitions, "in", "out")))
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond)))
	t.Cleanup(cluster.Close)
	t.Cleanup(client.Close)
	return fake{cluster, t, client, kadm.NewClient(client)}
}

// put writes the numbers from first to before last. Each has the time of so many seconds after noon.
func (f fake) put(partition int32, first, last int) {
	var records []*kgo.Record
	for n := first; n < last; n++ {
		records = append(records, &kgo.Record{Topic: "in", Partition: partition, Key: []byte(fmt.Sprint(n)), Value: []byte(fmt.Sprint(n)), Timestamp: noon.Add(time.Duration(n) * time.Second)})
	}
	must(0, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

func (f fake) committed(partition int32) int64 {
	offsets, _ := f.admin.FetchOffsets(f.t.Context(), "group")
	o, _ := offsets.Lookup("in", partition)
	return o.At
}

func (f fake) commit(at int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("in", 0, at, -1)
	must(0, f.admin.CommitAllOffsets(f.t.Context(), "group", offsets))
}

// reading is a topology whose bolt notes the numbers that it gets, and then calls a function.
type reading struct {
	*topology.Topology
	source *topology.SpoutSpec
	mu     sync.Mutex
	got    []int
}

func (f fake) read(r connector.Reading, then func(n int) error) *reading {
	top := &reading{Topology: topology.New()}
	top.source = kafka.AddSpout(top.Topology, "in", kafka.Spout{Cluster: kafka.Cluster{Brokers: f.ListenAddrs()}, Topics: []string{"in"}, Group: "group", Reading: r})
	top.BoltFunc("note", func(in topology.Tuple, _ *topology.Collector) error {
		var n int
		must(fmt.Sscan(in.Field("value").String(), &n))
		if want := noon.Add(time.Duration(n) * time.Second); !in.Time().Equal(want) {
			f.t.Errorf("%d has the time %v", n, in.Time())
		}
		top.mu.Lock()
		top.got = append(top.got, n)
		top.mu.Unlock()
		if then == nil {
			return nil
		}
		return then(n)
	}).From("in", topology.Shuffle())
	return top
}

func (r *reading) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.got)
}

func (r *reading) want(t *testing.T, first, last int) {
	t.Helper()
	got := slices.Sorted(slices.Values(r.got))
	if len(got) != last-first || len(slices.Compact(got)) != last-first || got[0] != first || got[len(got)-1] != last-1 {
		t.Errorf("want each of %d to %d once, and got %d numbers: %.200v", first, last-1, len(r.got), fmt.Sprint(r.got))
	}
}

func wantError(t *testing.T, r *workertest.Result, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Errors, "\n"), part) {
		t.Errorf("no error says %q: %q", part, r.Errors)
	}
}

func TestWithoutAckersAllIsReadAndCommittedPastTheCap(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, 0, 1000)
	top := f.read(connector.Reading{MaxUncommitted: 50}, nil)
	top.Set("topology.acker.executors", 0)
	workertest.Run(t, top.Topology, workertest.Until(func() bool { return f.committed(0) == 1000 && top.count() == 1000 }))
	top.want(t, 0, 1000)
}

func TestOnlyWhatIsAckedIsCommittedAndADeletedRecordIsStillRetried(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, 0, 100)
	var repaired atomic.Bool
	top := f.read(connector.Reading{Attempts: 100, MaxUncommitted: 20}, func(n int) error {
		if n == 40 && !repaired.Load() {
			return errors.New("not yet")
		}
		return nil
	})
	r := workertest.Run(t, top.Topology, workertest.Until(func() bool {
		if at := f.committed(0); !repaired.Load() && at == 40 && top.count() > 62 {
			top.mu.Lock()
			defer top.mu.Unlock()
			if most := slices.Max(top.got); most != 59 {
				t.Errorf("with a cap of 20 it has read up to %d", most)
			}
			var offsets kadm.Offsets
			offsets.AddOffset("in", 0, 50, -1)
			must(f.admin.DeleteRecords(t.Context(), offsets))
			repaired.Store(true)
		} else if !repaired.Load() && at > 40 {
			t.Errorf("%d is committed", at)
		}
		return f.committed(0) == 100
	}))
	if r.Acked != 100 || r.Metric("in", "skipped") != 0 {
		t.Errorf("%d are acked: %q", r.Acked, r.Errors)
	}
}

func TestARecordThatKeepsFailingIsDiverted(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, 0, 10)
	top := f.read(connector.Reading{Attempts: 3}, func(n int) error { return map[int]error{4: errors.New("poison")}[n] })
	top.BoltFunc("grave", func(in topology.Tuple, out *topology.Collector) error {
		out.Emit(in.Field("offset"))
		return nil
	}).FromStream("in", connector.DeadStream, topology.Shuffle()).Emits("offset")
	r := workertest.Run(t, top.Topology, workertest.Until(func() bool { return f.committed(0) == 10 }))
	if dead := fmt.Sprint(r.Emitted("grave")); dead != "[[4]]" || r.Failed != 3 || r.Metric("in", "dead") != 1 {
		t.Errorf("after %d failures, the dead are %s", r.Failed, dead)
	}
}

func TestCommitsStepOverGapsAndAbortedRecords(t *testing.T) {
	f := newFake(t, 1)
	writer := f
	writer.client = must(kgo.NewClient(kgo.SeedBrokers(f.ListenAddrs()...), kgo.TransactionalID("writer")))
	defer writer.client.Close()
	for _, part := range []struct {
		first, last int
		end         kgo.TransactionEndTry
	}{{0, 2, kgo.TryCommit}, {50, 53, kgo.TryAbort}, {2, 3, kgo.TryCommit}, {60, 62, kgo.TryAbort}} {
		must(0, writer.client.BeginTransaction())
		writer.put(0, part.first, part.last)
		must(0, writer.client.EndTransaction(t.Context(), part.end))
	}
	top := f.read(connector.Reading{}, nil)
	workertest.Run(t, top.Topology, workertest.Until(func() bool { return f.committed(0) == 12 }))
	top.want(t, 0, 3)
}

func TestStarts(t *testing.T) {
	for name, c := range map[string]struct {
		from            connector.Start
		commit, deleted int64
		first           int
		says            string
	}{
		"far behind":     {commit: 10, first: 10},
		"earliest":       {from: connector.Earliest, commit: 10},
		"a time":         {from: connector.At(noon.Add(30 * time.Second)), commit: 10, first: 30},
		"deleted":        {commit: 10, deleted: 25, first: 25, says: "15 records of in/0, from offset 10, were deleted"},
		"beyond the end": {commit: 900_000, says: "reading goes on from offset 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, last := newFake(t, 1), 100
			if name == "far behind" {
				last = 200_010
			}
			f.put(0, 0, last)
			f.commit(c.commit)
			var offsets kadm.Offsets
			offsets.AddOffset("in", 0, c.deleted, -1)
			must(f.admin.DeleteRecords(t.Context(), offsets))
			top := f.read(connector.Reading{From: c.from}, nil)
			r := workertest.Run(t, top.Topology, workertest.Timeout(3*time.Minute), workertest.Until(func() bool { return f.committed(0) == int64(last) }))
			top.want(t, c.first, last)
			wantError(t, r, c.says)
			if r.Metric("in", "skipped") != float64(max(c.deleted-c.commit, 0)) {
				t.Errorf("%v are counted as skipped", r.Metric("in", "skipped"))
			}
		})
	}
}

func TestLatestReadsAllOfNewPartitionsEachWithOneReader(t *testing.T) {
	f := newFake(t, 1)
	f.put(0, 0, 10)
	top := f.read(connector.Reading{From: connector.Latest}, nil)
	top.source.Parallelism(3)
	grown := false
	workertest.Run(t, top.Topology, workertest.Workers(2), workertest.Until(func() bool {
		if !grown && f.committed(0) == 10 && top.count() == 0 {
			f.put(0, 10, 11)
		} else if !grown && f.committed(0) > 10 {
			grown = true
			must(f.admin.CreatePartitions(t.Context(), 4, "in"))
			f.client.PurgeTopicsFromClient("in")
			for partition := range 4 {
				f.put(int32(partition+1), 100+10*partition, 110+10*partition)
			}
		}
		return grown && f.committed(1)+f.committed(2)+f.committed(3)+f.committed(4) == 40
	}))
	top.got = slices.DeleteFunc(top.got, func(n int) bool { return n == 10 })
	top.want(t, 100, 140)
}

func TestAPeriodEndsByItselfAndLeavesTheGroupAlone(t *testing.T) {
	f := newFake(t, 3)
	f.put(0, 0, 30)
	f.put(0, 60, 62)
	f.put(0, 30, 35) // out of order, within the delay
	f.put(0, 70, 90)
	f.put(1, 35, 60)
	top := f.read(connector.Reading{From: connector.At(noon.Add(20 * time.Second)), Until: noon.Add(time.Minute)}, nil)
	top.source.Watermarks(10 * time.Second).Parallelism(2)
	workertest.Run(t, top.Topology)
	top.want(t, 20, 60)
	if f.committed(0) > 0 {
		t.Errorf("%d is committed", f.committed(0))
	}
}

func TestAnIdlePartitionDoesNotHoldWindowsOpenAndFetchesWait(t *testing.T) {
	f := newFake(t, 3)
	f.put(0, 0, 100)
	f.put(1, 0, 100)
	f.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if fetch := r.(*kmsg.FetchRequest); len(fetch.Topics) > 0 && (fetch.MaxWaitMillis < 1000 || fetch.MaxBytes != 2<<20) {
			t.Errorf("a fetch waits %d ms for %d bytes", fetch.MaxWaitMillis, fetch.MaxBytes)
		}
		return nil, nil, false
	})
	top := f.read(connector.Reading{}, nil)
	top.source.Watermarks(0)
	top.Set("gale.event.time.idle.ms", 500)
	var first atomic.Int64
	top.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(time.Minute), topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, _ *topology.Collector) error {
			first.CompareAndSwap(0, w.Count)
			return nil
		},
	})).From("in", topology.Global())
	workertest.Run(t, top.Topology, workertest.Until(func() bool { return first.Load() != 0 }))
	if first.Load() != 120 {
		t.Errorf("the first minute has %d records", first.Load())
	}
}

func TestErrorsInSettingsAreNamedAndPasswordsHidden(t *testing.T) {
	s := kafka.Spout{Cluster: kafka.Cluster{Password: "text:hunter2"}}
	if shown := fmt.Sprintf("%v %+v %#v", s, s, s); strings.Contains(shown, "hunter2") {
		t.Error(shown)
	}
	top := topology.New()
	kafka.AddSpout(top, "a", s)
	s.Brokers, s.Topics, s.Group, s.From = []string{"b"}, []string{"t"}, "g", "yesterday"
	kafka.AddSpout(top, "b", s)
	_, err := (*blueprint.Blueprint)(top).Describe()
	if got := fmt.Sprint(err); !strings.Contains(got, `"a": brokers is not set`) || !strings.Contains(got, `not "yesterday"`) {
		t.Error(err)
	}
}
