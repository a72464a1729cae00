package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// copyRecords passes records from a spout straight to a sink, and returns the first n that arrive.
func copyRecords(t *testing.T, reading connector.Reading, sink kafka.Sink, n int, records ...*kgo.Record) (written []*kgo.Record, _ *workertest.Result) {
	f, top := newFake(t, 1), topology.New()
	for _, r := range records {
		r.Topic = "in"
	}
	must(0, f.client.ProduceSync(t.Context(), records...).FirstErr())
	sink.Cluster, sink.Topic = kafka.Cluster{Brokers: f.ListenAddrs()}, "out"
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: sink.Cluster, Topics: []string{"in"}, Group: "group", Reading: reading})
	kafka.AddSink(top, "out", sink).From("in", topology.Shuffle())
	result := workertest.Run(t, top, workertest.Unrecorded(), workertest.Until(func() bool { return f.committed(0) == int64(len(records)) }))
	if ends, _ := must(f.admin.ListEndOffsets(t.Context(), "out")).Lookup("out", 0); ends.Offset != int64(n) {
		t.Fatalf("%d records are written; the errors are %q", ends.Offset, result.Errors)
	}
	for f.client.AddConsumeTopics("out"); len(written) < n; {
		fetches := f.client.PollFetches(t.Context())
		must(0, fetches.Err())
		written = append(written, fetches.Records()...)
	}
	return written, result
}

func TestACopyKeepsHeadersBytesAndTombstones(t *testing.T) {
	headers := []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff, 0}}, {Key: "null"}, {Key: "trace", Value: []byte{}}}
	records := []*kgo.Record{{Key: []byte("a"), Value: []byte{0x80, 0xff}, Headers: headers}, {Key: []byte("a")}}
	for _, binary := range []bool{false, true} {
		reading := connector.Reading{Fields: []string{"key", "value", "headers"}, Binary: binary}
		written, _ := copyRecords(t, reading, kafka.Sink{Key: "key", Value: "value", Headers: "headers"}, 2, records...)
		show := func(r *kgo.Record) string {
			return fmt.Sprintf("%#v %#v %#v", r.Key, r.Value, append([]kgo.RecordHeader{}, r.Headers...))
		}
		for i, r := range written {
			if show(r) != show(records[i]) {
				t.Errorf("got %s, want %s", show(r), show(records[i]))
			}
		}
	}
}

func TestNoRecordIsStampedAheadOfTheClock(t *testing.T) {
	for timestamp, wantOld := range map[string]bool{"": true, "processing_time": false} {
		began := time.Now().Truncate(time.Millisecond)
		written, _ := copyRecords(t, connector.Reading{}, kafka.Sink{Timestamp: timestamp}, 2, &kgo.Record{Timestamp: noon}, &kgo.Record{Timestamp: began.Add(48 * time.Hour)})
		if old, ahead := written[0].Timestamp, written[1].Timestamp; old.Equal(noon) != wantOld || ahead.Before(began) || ahead.After(time.Now()) {
			t.Errorf("with %q the times are %v and %v", timestamp, old, ahead)
		}
	}
}

func TestFormatsNeedNoBolt(t *testing.T) {
	reading := connector.Reading{
		Format:    &connector.Format{Type: "json", Fields: []string{"id", "amount decimal", "city $.address.city"}},
		KeyFormat: &connector.Format{Type: "json", Fields: []string{"id"}},
		Fields:    []string{"timestamp", "tombstone"}, TimePath: "$.at",
	}
	sink := kafka.Sink{
		Format: &connector.Format{Type: "json", Fields: []string{"amount", "city", "timestamp"}}, KeyFormat: &connector.Format{Type: "json", Fields: []string{"id"}},
		Deleting: connector.Deleting{DeleteWhen: "tombstone"},
	}
	written, r := copyRecords(t, reading, sink, 2,
		&kgo.Record{Value: []byte(`{"id": 7, "amount": 12345678901234567890.10, "address": {"city": "Oslo"}, "at": "2026-01-31 12:00:00"}`)},
		&kgo.Record{Value: []byte(`{"id": 8,`)},
		&kgo.Record{Key: []byte(`{"id": 7}`)})
	const want = `{"id":7} {"amount":12345678901234567890.10,"city":"Oslo","timestamp":"2026-01-31T12:00:00Z"} {"id":7}`
	if got := fmt.Sprintf("%s %s %s", written[0].Key, written[0].Value, written[1].Key); got != want || written[1].Value != nil || !written[1].Timestamp.Equal(noon) {
		t.Errorf("got %s, and then %q at %v", got, written[1].Value, written[1].Timestamp)
	}
	if dead := r.DeadLetters; len(dead) != 1 || !strings.Contains(dead[0].Reason, "does not decode") || dead[0].Record.Get("value").String() != `{"id": 8,` {
		t.Errorf("the dead letters are %v", dead)
	}
}

func TestARecordThatDoesNotDecodeReachesTheDeadStreamWhole(t *testing.T) {
	f, top := newFake(t, 1), topology.New()
	f.putValues(0, `{"n": 1}`, "no JSON")
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: kafka.Cluster{Brokers: f.ListenAddrs()}, Topics: []string{"in"}, Group: "group",
		Reading: connector.Reading{Format: &connector.Format{Type: "json"}, Fields: []string{"value"}}})
	r := workertest.Run(t, top, workertest.Until(func() bool { return f.committed(0) == 2 }))
	if got := fmt.Sprint(r.Emitted("in"), r.EmittedOn("in", connector.DeadStream)); got != "[[{n: 1}]] [[in 0 1 null no JSON]]" {
		t.Error(got)
	}
}

func TestMistypedFieldsAreRefusedAtTheSubmit(t *testing.T) {
	cluster, json := kafka.Cluster{Brokers: []string{"b"}}, func(fields ...string) *connector.Format { return &connector.Format{Type: "json", Fields: fields} }
	for reason, c := range map[string]struct {
		reading connector.Reading
		sink    kafka.Sink
	}{
		`is to use the field "valeu"`: {sink: kafka.Sink{Value: "valeu"}},
		`is to use the field "idd"`:   {connector.Reading{Format: json("id")}, kafka.Sink{Format: json("idd")}},
		`as in "my_offset $.offset"`:  {reading: connector.Reading{Format: json("offset"), Fields: []string{"offset"}}},
	} {
		top := topology.New()
		c.sink.Cluster, c.sink.Topic = cluster, "out"
		kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "g", Reading: c.reading})
		kafka.AddSink(top, "out", c.sink).From("in", topology.Shuffle())
		if _, err := (*blueprint.Blueprint)(top).Describe(); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("no %q in %v", reason, err)
		}
	}
}
