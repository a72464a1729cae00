package host

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/hostwire"
	"github.com/gale/gale/internal/thrift/gale"
)

type returnedCredit struct{ tuples int64 }

func (r *returnedCredit) Return(c flow.Cost) { r.tuples += c.Tuples }

func tuplesBatch(count int64, returnTo flow.CreditReturner) *flow.Batch {
	return &flow.Batch{From: 1, To: 2, Plain: int(count), Cost: flow.Cost{Tuples: count}, ReturnTo: returnTo}
}

func TestTheEndOfAProcessReturnsItsCreditAndKeepsWhatItNeverGot(t *testing.T) {
	var m mailbox
	var credit returnedCredit
	m.init()
	m.open()
	m.add(tuplesBatch(1, &credit))
	m.add(tuplesBatch(10, &credit))
	m.take(nil, nil)
	m.add(tuplesBatch(100, &credit))
	if !m.consumed(taskPair{1, 2}) || m.consumed(taskPair{2, 1}) || credit.tuples != 1 {
		t.Errorf("after the first batch, %d tuples are returned", credit.tuples)
	}
	if lost := m.close(); !lost || credit.tuples != 11 {
		t.Errorf("at the end, lost is %v, and %d tuples are returned", lost, credit.tuples)
	}
	m.open()
	if _, batches := m.take(nil, nil); len(batches) != 1 || batches[0].Len() != 100 {
		t.Errorf("the next process gets %v", batches)
	}
}

func TestANewProcessGetsNoCreditOfAnEarlierOne(t *testing.T) {
	var m mailbox
	m.init()
	old, current := tuplesBatch(5, nil), tuplesBatch(3, nil)
	m.spend(old)
	m.close()
	m.open()
	m.spend(current)
	current.ReturnTo.Return(flow.Cost{Tuples: 6})
	if got, _ := m.take(nil, nil); !bytes.Equal(got, hostwire.AppendCredit(nil, 1, 2, flow.Cost{Tuples: 1})) {
		t.Errorf("it gets %x", got)
	}
}

func TestCountersGoOnAcrossProcesses(t *testing.T) {
	hosted := &hostedTask{earlier: gale.TaskStats{Load: &gale.TaskLoad{}, Outputs: []gale.OutputStats{{Stream: "s"}}}}
	reported := gale.TaskStats{Load: &gale.TaskLoad{Working: 2}, Queued: 7, Outputs: []gale.OutputStats{{Stream: "s", Emitted: 3}, {Stream: "unknown"}}}
	hosted.current = reported
	hosted.endProcess()
	hosted.current = reported
	want := gale.TaskStats{Load: &gale.TaskLoad{Working: 4}, Queued: 7, Outputs: []gale.OutputStats{{Stream: "s", Emitted: 6}}}
	if diff := cmp.Diff(want, hosted.total()); diff != "" {
		t.Error(diff)
	}
}

func TestKafkaSpoutsMetricsBecomePartitions(t *testing.T) {
	got := kafkaPartitions(map[string]float64{
		"kafkaOffset.a.b/partition_0/latestTimeOffset": 9, "kafkaOffset.a.b/partition_0/latestCompletedOffset": 4,
		"kafkaOffset.a.b/partition_1/latestTimeOffset": 0, "kafkaOffset.a.b/partition_1/latestCompletedOffset": 4,
		"own": 1,
	})
	if diff := cmp.Diff(&gale.Source{Partitions: []gale.Partition{{Name: "a.b/0", Done: 4, End: 9}}}, got); diff != "" {
		t.Error(diff)
	}
}

// A message cannot make the worker allocate for more items than it has bytes.
func FuzzNotice(f *testing.F) {
	const mapOfOne = "\xdf\x00\x00\x00\x01"
	const tasks = mapOfOne + "\xa6Report" + mapOfOne + "\xa5Tasks"
	f.Add([]byte(tasks + "\xdd\x00\x10\x00\x00"))
	seed := []byte(tasks + "\xdd\x00\x00\x00\x01" + mapOfOne + "\xaaKeySamples\xdd\x00\x00\x00\x02\xa1k\xc0")
	if n, err := decodeNotice(seed); err != nil || len(n.Report.Tasks[0].KeySamples) != 2 {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, body []byte) {
		if n, _ := decodeNotice(body); n.Report != nil && cap(n.Report.Tasks) > 2*len(body) {
			t.Fatalf("%d bytes have made room for %d tasks", len(body), cap(n.Report.Tasks))
		}
	})
}
