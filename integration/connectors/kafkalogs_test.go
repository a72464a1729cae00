package connectors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

var plainKafka = kafka.Cluster{Brokers: []string{fixture.KafkaAddr}}

// connect gives the broker a new client, which knows nothing of topics that were deleted.
func (b *broker) connect() {
	var err error
	b.client, err = kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
	fixture.Check(b.t, err)
	b.t.Cleanup(b.client.Close)
	b.admin = kadm.NewClient(b.client)
}

// Until fails the broker's present subtest, and not the test that has started it.
func (b broker) Until(what string, holds func() bool) {
	b.t.Helper()
	fixture.Until(b.t, what, holds)
}

func (b broker) run(name string, test func(b broker)) {
	b.t.Run(name, func(t *testing.T) {
		b.t = t
		test(b)
	})
}

func TestConnectorKafkaVersions(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	for version, provide := range map[string]func(testing.TB) fixture.Java{"3.9": fixture.Kafka3, "4.4": fixture.Kafka} {
		t.Run(version, func(t *testing.T) {
			classes, gale := provide(t), fixture.Gale(t)
			fixture.Sandbox(t, func() {
				b, logs := broker{t: t, id: fixture.NewIdentity(t)}, t.TempDir()
				b.Server = fixture.StartKafka(t, classes, b.id, "log.dirs="+logs, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=1000",
					"transaction.abort.timed.out.transaction.cleanup.interval.ms=500")
				b.connect()
				b.run("a quiet partition keeps its offset", func(b broker) {
					b.quietPartition(func() {
						b.run("topics are made anew", func(b broker) { b.recreatedTopics("anew", false) })
						b.run("topics are made anew, exactly once", func(b broker) { b.recreatedTopics("anew-once", true) })
						b.run("a topic is made anew between runs", broker.recreatedBetweenRuns)
						b.run("a commit is past the end", broker.commitPastTheEnd)
						b.run("a start from a running topology", broker.startFromRunning)
						b.run("a transaction times out", broker.transactionTimesOut)
						b.run("a time is ahead", broker.timeAhead)
						b.run("a start from a killed topology", func(b broker) { b.startFromKilled(gale) })
					})
				})
				b.run("the log loses its end", func(b broker) { b.truncatedLog(logs) })
				if version == "3.9" {
					b.run("exactly once through a kill", func(b broker) { b.relay("once", true) })
				}
			})
		})
	}
}

// reader is a topology that counts the records of a topic. Its group has the topic's name.
func reader(topic string) (*topology.Topology, *atomic.Int64) {
	top, count := topology.New(), new(atomic.Int64)
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: plainKafka, Topics: []string{topic}, Group: topic, Reading: connector.Reading{Fields: []string{"value"}}})
	top.BoltFunc("count", func(topology.Tuple, *topology.Collector) error {
		count.Add(1)
		return nil
	}).From("in", topology.Shuffle())
	return top, count
}

// during runs a topology for as long as script does.
func during(t *testing.T, top *topology.Topology, script func()) *workertest.Result {
	return workertest.Run(t, top, workertest.AllowCrashes(), workertest.Timeout(4*runTimeout), workertest.Until(func() bool {
		script()
		return true
	}))
}

func (b broker) untilCommitted(group string, offset int64) {
	b.Until(fmt.Sprint(group, " stands at ", offset), func() bool { return b.committed(group) == offset })
}

func (b broker) commit(topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	b.Until("the commit is taken", func() bool { return b.admin.CommitAllOffsets(b.t.Context(), topic, offsets) == nil })
}

func (b *broker) recreate(topic string, partitions int32) {
	_, err := b.admin.DeleteTopic(b.t.Context(), topic)
	fixture.Check(b.t, err)
	b.connect()
	b.create(topic, partitions, nil)
}

// quietPartition checks that an idle partition's offset is kept for longer than that of a group which committed just after it.
func (b broker) quietPartition(meanwhile func()) {
	b.create("quiet", 1, nil)
	b.create("control", 1, nil)
	b.put("quiet", 0, 100, number)
	top, _ := reader("quiet")
	during(b.t, top, func() {
		b.untilCommitted("quiet", 100)
		b.commit("control", 1)
		meanwhile()
		b.Until("the other offset expires", func() bool { return b.committed("control") == 0 })
		want(b.t, "the offset", b.committed("quiet"), 100)
	})
}

func copier(name string) *topology.Topology {
	top := topology.New().Set("topology.state.checkpoint.interval.ms", 100)
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: plainKafka, Topics: []string{name + "-in"}, Group: name})
	kafka.AddSink(top, "store", kafka.Sink{Cluster: plainKafka, Topic: name + "-out", Key: "key", Value: "value"}).From("in", topology.Shuffle())
	return top
}

func (b broker) recreatedTopics(name string, exactlyOnce bool) {
	in, out := name+"-in", name+"-out"
	b.create(in, 2, nil)
	b.create(out, 2, nil)
	b.put(in, 0, 100, number)
	during(b.t, copier(name).Set("gale.exactly.once", exactlyOnce), func() {
		written := b.recordCounter(out)
		b.Until("the old topic is copied", func() bool { return len(written()) == 100 && b.committed(name) == 100 })
		b.recreate(in, 1)
		b.recreate(out, 1)
		b.put(in, 1000, 1150, number)
		written = b.recordCounter(out)
		b.Until("the new topic is copied", func() bool { return len(written()) == 150 && b.committed(name) == 150 })
	})
}

// resumingSpout is a spout that resumes from the last checkpoint of an earlier run.
type resumingSpout struct {
	replayingSpout
	positions *map[string]topology.Value
}

func (r resumingSpout) Resume(map[string]topology.Value) error {
	return r.replayingSpout.Resume(*r.positions)
}

func (r resumingSpout) Checkpointed(positions map[string]topology.Value) error {
	*r.positions = positions
	return r.replayingSpout.Checkpointed(positions)
}

func (b broker) recreatedBetweenRuns() {
	var positions map[string]topology.Value
	read := func(records int64) string {
		top, count := reader("between")
		c := (*blueprint.Blueprint)(top.ExactlyOnce()).Component("in")
		create := c.New
		c.New = func() any { return resumingSpout{create().(replayingSpout), &positions} }
		r := during(b.t, top, func() { b.untilCommitted("between", records) })
		want(b.t, "records read", count.Load(), records)
		return strings.Join(r.Errors, "\n")
	}
	b.create("between", 1, nil)
	b.put("between", 0, 100, number)
	read(100)
	b.recreate("between", 1)
	b.put("between", 0, 150, number)
	wantMatch(b.t, read(150), "made anew")
}

func (b broker) commitPastTheEnd() {
	b.create("past", 1, nil)
	b.put("past", 0, 1000, number)
	b.commit("past", 1002)
	top, count := reader("past")
	r := during(b.t, top, func() {
		b.untilCommitted("past", 1000)
		b.put("past", 1000, 1005, number)
		b.untilCommitted("past", 1005)
	})
	want(b.t, "records read", count.Load(), 5)
	wantMatch(b.t, strings.Join(r.Errors, "\n"), "goes on from offset 1000")
}

// truncatedLog gives the broker back an older copy of a partition, which then grows past the group's offset.
func (b broker) truncatedLog(logs string) {
	partition, older := filepath.Join(logs, "cut-0"), filepath.Join(b.t.TempDir(), "older")
	b.create("cut", 1, nil)
	b.put("cut", 0, 500, number)
	fixture.Check(b.t, os.CopyFS(older, os.DirFS(partition)))
	b.put("cut", 500, 600, number)
	top, _ := reader("cut")
	during(b.t, top, func() { b.untilCommitted("cut", 600) })
	// Only an orderly stop gives the only broker a new leader epoch.
	b.Signal(syscall.SIGTERM)
	_ = b.Wait() // A JVM reports the signal.
	fixture.Check(b.t, os.RemoveAll(partition))
	fixture.Check(b.t, os.Rename(older, partition))
	b.Restart()
	b.connect()
	b.put("cut", 1000, 1300, number)
	top, count := reader("cut")
	during(b.t, top, func() { b.untilCommitted("cut", 800) })
	want(b.t, "records read", count.Load(), 300)
}

func (b broker) timeAhead() {
	b.create("ahead", 1, map[string]*string{"message.timestamp.after.max.ms": new("3600000")})
	top := numbers{end: 20}.addTo(topology.New().ExactlyOnce())
	top.BoltFunc("fast clock", func(in topology.Tuple, out *topology.Collector) error {
		out.SetTime(time.Now().Add(24 * time.Hour))
		out.Emit(in.Field("n"))
		return nil
	}).From("numbers", topology.Shuffle()).Emits("n")
	kafka.AddSink(top, "store", kafka.Sink{Cluster: plainKafka, Topic: "ahead", Value: "n"}).From("fast clock", topology.Shuffle())
	want(b.t, "errors", strings.Join(workertest.Run(b.t, top, workertest.Timeout(runTimeout)).Errors, "\n"), "")
	written := b.recordCounter("ahead")
	b.Until("all are committed", func() bool { return len(written()) == 20 })
}
