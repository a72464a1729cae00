package kafka_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// putValues writes records whose own times are those of the present.
func (f fake) putValues(partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: "in", Partition: partition, Value: []byte(value)})
	}
	must(0, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

// seconds returns the Unix times from first to before last seconds after noon.
func seconds(first, last int) (values []string) {
	for n := first; n < last; n++ {
		values = append(values, fmt.Sprint(noon.Unix()+int64(n)))
	}
	return values
}

func unixTime(_, value []byte) (time.Time, error) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	return time.Unix(n, 0), err
}

// minutes is a topology that counts what comes from one component in each minute after noon.
type minutes struct {
	*topology.Topology
	source *topology.SpoutSpec
	mu     sync.Mutex
	counts map[int]int64
}

func (f fake) countMinutes(r connector.Reading, from string) *minutes {
	m := &minutes{Topology: topology.New(), counts: map[int]int64{}}
	m.source = kafka.AddSpout(m.Topology, "in", kafka.Spout{Cluster: kafka.Cluster{Brokers: f.ListenAddrs()}, Topics: []string{"in"}, Group: "group", Reading: r})
	m.Bolt("count", topology.Windowed(topology.EventTime.Tumbling(time.Minute), topology.Aggregate[struct{}]{
		Emit: func(w topology.Window, _ struct{}, _ *topology.Collector) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.counts[int(w.Start.Sub(noon).Minutes())] = w.Count
			return nil
		},
	})).From(from, topology.Global())
	return m
}

func (m *minutes) closed(minute int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts[minute] > 0
}

// runUntil runs until a minute has closed, and checks that it and each before has so many records.
func (m *minutes) runUntil(t *testing.T, minute int, each int64, step func()) *workertest.Result {
	t.Helper()
	r := workertest.Run(t, m.Topology, workertest.Unrecorded(), workertest.Workers(2), workertest.Timeout(2*time.Minute), workertest.Until(func() bool {
		step()
		return m.closed(minute)
	}))
	for i := 0; i <= minute; i++ {
		if m.counts[i] != each {
			t.Fatalf("minute %d has %d records, and %v were late", i, m.counts[i], r.Metric("count", "late"))
		}
	}
	return r
}

func TestABacklogWithTheTimeInThePayloadHasNothingLate(t *testing.T) {
	const length = 300
	for _, byBolt := range []bool{false, true} {
		f := newFake(t, 4)
		for partition := range int32(4) {
			f.putValues(partition, seconds(0, 60*length+1)...)
		}
		var m *minutes
		if byBolt {
			m = f.countMinutes(connector.Reading{}, "stamp")
			m.BoltFunc("stamp", func(in topology.Tuple, out *topology.Collector) error {
				out.SetTime(must(unixTime(nil, []byte(in.Field("value").String()))))
				out.Emit(in.Field("value"))
				return nil
			}).From("in", topology.Shuffle()).Emits("value").Watermarks(0).Parallelism(2)
		} else {
			m = f.countMinutes(connector.Reading{EventTime: unixTime}, "in")
			m.source.Watermarks(0)
		}
		// One task has two partitions in the first case, and one has none in the second.
		m.source.Parallelism(map[bool]int{false: 5, true: 3}[byBolt])
		m.runUntil(t, length-1, 4*60, func() {})
	}
}

func TestOddTimesMakeNoOtherRecordLate(t *testing.T) {
	f := newFake(t, 2)
	for partition := range int32(2) {
		f.putValues(partition, seconds(0, 30)...)
	}
	f.putValues(0, fmt.Sprint(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).Unix()), "99999999999999", "noon")
	m := f.countMinutes(connector.Reading{EventTime: unixTime}, "in")
	m.source.Watermarks(0)
	more := sync.OnceFunc(func() {
		f.putValues(0, seconds(30, 121)...)
		f.putValues(1, seconds(30, 121)...)
	})
	r := m.runUntil(t, 1, 120, func() {
		if f.committed(0) == 33 {
			more()
		}
	})
	var positions []string
	for _, letter := range r.DeadLetters {
		positions = append(positions, letter.Positions...)
	}
	if got := fmt.Sprint(positions); len(positions) != 2 || !strings.Contains(got, "in/0, offset 31") || !strings.Contains(got, "in/0, offset 32") {
		t.Errorf("%+v", r.DeadLetters)
	}
}

func TestAPausedPartitionHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	f := newFake(t, 2)
	f.putValues(0, seconds(0, 181)...)
	f.putValues(1, seconds(0, 5)...)
	m := f.countMinutes(connector.Reading{EventTime: unixTime}, "in")
	m.source.Watermarks(0)
	more := sync.OnceFunc(func() { f.putValues(1, seconds(5, 181)...) })
	m.runUntil(t, 2, 120, func() {
		if f.committed(0) == 181 && f.committed(1) == 5 {
			more()
		}
	})
}

func TestAPartitionWithRecordsThatWaitIsNeverIdle(t *testing.T) {
	f := newFake(t, 2)
	f.putValues(0, seconds(0, 121)...)
	f.putValues(1, seconds(0, 121)...)
	m := f.countMinutes(connector.Reading{EventTime: unixTime}, "flaky")
	m.Set("gale.event.time.idle.ms", 100)
	m.source.Watermarks(0)
	var failures atomic.Int64
	m.BoltFunc("flaky", func(in topology.Tuple, out *topology.Collector) error {
		if in.Field("partition").Int() == 1 && in.Field("offset").Int() == 3 && failures.Add(1) <= 5 {
			return errors.New("not yet")
		}
		out.Emit(in.Field("value"))
		return nil
	}).From("in", topology.Shuffle()).Emits("value")
	m.runUntil(t, 1, 120, func() {})
}

func TestAPoisonRecordIsStoredWithItsOffset(t *testing.T) {
	t.Parallel()
	for _, exactlyOnce := range []bool{false, true} {
		f := newFake(t, 1)
		f.put(0, 0, 100)
		top := f.read(connector.Reading{Attempts: 2}, func(n int) error {
			if n == 40 {
				return errors.New("it cannot be read")
			}
			return nil
		})
		top.Set("gale.exactly.once", exactlyOnce)
		r := workertest.Run(t, top.Topology, workertest.Unrecorded(), workertest.AllowCrashes(), workertest.Timeout(2*time.Minute), workertest.Until(func() bool { return f.committed(0) == 100 }))
		if got := r.DeadLetters; len(got) != 1 || got[0].Kind != "poison" || !strings.Contains(got[0].Reason, "it cannot be read") || !strings.Contains(fmt.Sprint(got[0].Positions), "in/0, offset 40") {
			t.Errorf("exactly once %v: %+v", exactlyOnce, got)
		}
	}
}

func TestARecordThatFailsOnOnePathCountsOnceOnAnother(t *testing.T) {
	f := newFake(t, 1)
	f.putValues(0, seconds(0, 121)...)
	m := f.countMinutes(connector.Reading{EventTime: unixTime}, "in")
	m.source.Watermarks(0)
	var failures atomic.Int64
	m.BoltFunc("flaky", func(in topology.Tuple, _ *topology.Collector) error {
		if in.Field("offset").Int() == 3 && failures.Add(1) <= 3 {
			return errors.New("not yet")
		}
		return nil
	}).From("in", topology.Shuffle())
	m.runUntil(t, 1, 60, func() {})
}

func TestAPeriodGoesByTheTimeInThePayload(t *testing.T) {
	f := newFake(t, 1)
	f.putValues(0, seconds(0, 300)...)
	m := f.countMinutes(connector.Reading{EventTime: unixTime, From: connector.At(noon.Add(time.Minute)), Until: noon.Add(3 * time.Minute)}, "in")
	m.source.Watermarks(0)
	workertest.Run(t, m.Topology, workertest.Unrecorded())
	if got := fmt.Sprint(m.counts); got != "map[1:60 2:60]" {
		t.Error(got)
	}
}

func TestASpoutWhoseTimesNoWatermarkFollowsIsRefused(t *testing.T) {
	f := newFake(t, 1)
	m := f.countMinutes(connector.Reading{EventTime: unixTime}, "both")
	kafka.AddSpout(m.Topology, "other", kafka.Spout{Cluster: kafka.Cluster{Brokers: f.ListenAddrs()}, Topics: []string{"out"}, Group: "group"}).Watermarks(0)
	m.BoltFunc("both", func(topology.Tuple, *topology.Collector) error { return nil }).From("in", topology.Shuffle()).From("other", topology.Shuffle()).Emits("value")
	if _, err := (*blueprint.Blueprint)(m.Topology).Describe(); err == nil || !strings.Contains(err.Error(), `spout "in" finds event time but has no watermarks`) {
		t.Error(err)
	}
}

func TestARecordInItsRetriesCountsOnceThroughARollback(t *testing.T) {
	f := newFake(t, 1)
	f.putValues(0, seconds(0, 121)...)
	m := f.countMinutes(connector.Reading{EventTime: unixTime, Attempts: 6}, "in")
	m.Set("topology.state.checkpoint.interval.ms", 10)
	m.source.Watermarks(0)
	var failures, diverted atomic.Int64
	m.BoltFunc("strict", func(in topology.Tuple, _ *topology.Collector) error {
		if offset := in.Field("offset").Int(); offset == 3 && failures.Add(1) == 5 {
			panic("injected")
		} else if offset == 3 {
			return errors.New("poison")
		}
		return nil
	}).From("in", topology.Shuffle())
	m.BoltFunc("grave", func(topology.Tuple, *topology.Collector) error {
		diverted.Add(1)
		return nil
	}).FromStream("in", connector.DeadStream, topology.Shuffle())
	r := workertest.Run(t, m.Topology, workertest.Unrecorded(), workertest.AllowCrashes(), workertest.Timeout(2*time.Minute),
		workertest.Until(func() bool { return m.closed(1) && f.committed(0) == 121 }))
	if m.counts[0] != 60 || int(diverted.Load())+len(r.DeadLetters) != 1 {
		t.Errorf("%v are counted, %d diverted, and the dead letters are %+v", m.counts, diverted.Load(), r.DeadLetters)
	}
}
