package connectors

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

type broker struct {
	*fixture.Server
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
	id     fixture.Identity
}

func TestConnectorKafka(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	classes, zookeeper, gale, duck, streamparse := fixture.Kafka(t), fixture.ZooKeeper(t), fixture.Gale(t), installDuckDB(t), fixture.Streamparse(t)
	fixture.Need(t, "mariadb-install-db")
	fixture.Build(t, "./examples/pipeline")
	fixture.Sandbox(t, func() {
		b := broker{t: t, id: fixture.NewIdentity(t)}
		b.Server = fixture.StartKafka(t, classes, b.id)
		b.connect()
		b.run("acked", func(b broker) { b.relay("acked", false) })
		b.run("exactly once", func(b broker) { b.relay("once", true) })
		b.run("offsets of storm-kafka", func(b broker) { b.oldOffsets(zookeeper) })
		t.Setenv("MYSQL_PASSWORD", fixture.Password)
		t.Setenv("PATH", streamparse+":"+os.Getenv("PATH"))
		t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
		dev := fixture.Start(t, "gale dev", exec.Command(gale, "dev", "--dir", t.TempDir()))
		dev.UntilPrinted("Nimbus is ready")
		b.run("by name", func(b broker) { b.byName(gale) })
		b.run("pipeline", func(b broker) { b.pipeline(gale, duck) })
	})
}

func (b broker) create(topic string, partitions int32, settings map[string]*string) {
	b.Until("it creates "+topic, func() bool {
		_, err := b.admin.CreateTopic(b.t.Context(), partitions, 1, settings, topic)
		return err == nil
	})
}

func (b broker) put(topic string, first, end int, value func(n int) string) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, n), Value: []byte(value(n)), Timestamp: noon.Add(time.Duration(n) * time.Second)})
	}
	fixture.Check(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

func number(n int) string { return fmt.Sprint(n) }

// recordCounter returns a function that counts the committed records of a topic, by their values.
func (b broker) recordCounter(topic string) func() map[string]int {
	reader, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(time.Second))
	fixture.Check(b.t, err)
	b.t.Cleanup(reader.Close)
	counts := map[string]int{}
	return func() map[string]int {
		ctx, cancel := context.WithTimeout(b.t.Context(), 20*time.Millisecond)
		defer cancel()
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { counts[string(r.Value)]++ })
		return counts
	}
}

func (b broker) committed(group string) (sum int64) {
	offsets, _ := b.admin.FetchOffsets(b.t.Context(), group)
	offsets.Each(func(o kadm.OffsetResponse) { sum += o.At })
	return sum
}

// relay copies a topic over TLS, while the broker is killed and partitions are added.
func (b broker) relay(name string, exactlyOnce bool) {
	t, in, out := b.t, name+"-in", name+"-out"
	b.create(in, 2, nil)
	b.create(out, 3, map[string]*string{"max.message.bytes": new("500000")})
	value := func(n int) string {
		if n == 1234 {
			noise := make([]byte, 600_000)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			return string(noise)
		}
		return number(n)
	}
	b.put(in, 0, 4000, value)

	cluster := kafka.Cluster{Brokers: []string{fixture.SecureKafkaAddr}, TLS: &connector.TLS{CA: b.id.Certificate}, User: "gale", Password: password}
	top, sink := topology.New(), kafka.Sink{Cluster: cluster, Topic: out, Key: "key", Value: "value"}
	if exactlyOnce {
		top.ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 200)
	}
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: cluster, Topics: []string{in}, Group: name, Reading: connector.Reading{Fields: []string{"key", "value"}}}).Parallelism(3)
	addShaky(top, 1000).From("in", topology.Shuffle()).Emits("key", "value")
	kafka.AddSink(top, "store", sink).From("shaky", topology.Shuffle()).Parallelism(2)

	counts, restarted := b.recordCounter(out), false
	r := workertest.Run(t, top, workertest.Workers(2), workertest.AllowCrashes(), workertest.Timeout(runTimeout), workertest.Until(func() bool {
		if !restarted && len(counts()) > 0 {
			restarted = true
			b.Restart()
			b.Until("it adds partitions", func() bool { _, err := b.admin.UpdatePartitions(t.Context(), 5, in); return err == nil })
			b.client.PurgeTopicsFromClient(in)
			b.put(in, 4000, 6000, value)
		}
		return len(counts()) >= 5999 && b.committed(name) == 6000
	}))
	written := counts()
	for n := range 6000 {
		if times := written[number(n)]; n != 1234 && (times == 0 || exactlyOnce && times > 1) {
			t.Fatalf("%d was written %d times; the errors are %q", n, times, r.Errors)
		}
	}
	dead := r.EmittedOn("store", connector.DeadStream)
	if len(dead) == 0 || slices.ContainsFunc(dead, func(d []topology.Value) bool { return d[0].Get("key").String() != "1234" }) {
		t.Errorf("%d records are diverted; the errors are %.2000q", len(dead), r.Errors)
	}
	ends, err := b.admin.ListEndOffsets(t.Context(), in)
	if added, _ := ends.Lookup(in, 4); err != nil || added.Offset == 0 {
		t.Errorf("the new partitions got no records: %v", err)
	}
}

func (b broker) oldOffsets(classes fixture.Java) {
	t := b.t
	defer fixture.StartZooKeeper(t, classes, t.TempDir()).Kill()
	conn, _, err := zk.Connect([]string{fixture.ZooKeeperAddr}, 10*time.Second, zk.WithLogInfo(false))
	fixture.Check(t, err)
	defer conn.Close()
	for _, node := range [][2]string{{"/kafka", ""}, {"/kafka/old", ""}, {"/kafka/old/partition_0",
		`{"topology":{"id":"a-1-2","name":"a"},"offset":70,"partition":0,"broker":{"host":"k","port":9092},"topic":"old"}`}} {
		_, err := conn.Create(node[0], []byte(node[1]), 0, zk.WorldACL(zk.PermAll))
		fixture.Check(t, err)
	}
	b.create("old", 1, nil)
	b.put("old", 0, 100, number)
	top := topology.New()
	kafka.AddSpout(top, "in", kafka.Spout{Cluster: kafka.Cluster{Brokers: []string{fixture.KafkaAddr}}, Topics: []string{"old"}, Group: "old", ZooKeeperPath: "/kafka/old"})
	read := workertest.Run(t, top, workertest.Timeout(runTimeout), workertest.Until(func() bool { return b.committed("old") == 100 })).Emitted("in")
	want(t, "records", len(read), 30)
	want(t, "the first", fmt.Sprint(read[0]), "[old 0 70 70 70]")
}

func galeCommand(t *testing.T, gale string, args ...string) *exec.Cmd {
	cmd := exec.Command(gale, append([]string{"--config", fixture.WriteFile(t, filepath.Join(t.TempDir(), "storm.yaml"), "")}, args...)...)
	cmd.Dir = fixture.Root(t)
	return cmd
}

func (b broker) byName(gale string) {
	t := b.t
	b.create("words", 2, nil)
	b.put("words", 0, 50, func(n int) string { return fmt.Sprint("word ", n) })
	for topic, source := range map[string]string{"copied": "examples/connectors/copy.yaml", "shouted": "examples/connectors/topologies/shout.py"} {
		b.create(topic, 1, nil)
		fixture.Run(t, galeCommand(t, gale, "submit", source, topic))
	}
	copied, shouted := b.recordCounter("copied"), b.recordCounter("shouted")
	b.Until("both topologies have written all", func() bool { return len(copied()) == 50 && len(shouted()) == 50 })
	if copied()["word 7"] == 0 || shouted()["WORD 7"] == 0 {
		t.Error(copied(), shouted())
	}
	fixture.Run(t, galeCommand(t, gale, "replay", "copied", "--from", "2026-01-31T12:00:10Z", "--to", "2026-01-31T20:00:20+08:00", "--wait"))
	b.Until("the period is written again", func() bool { return copied()["word 10"] > 1 && copied()["word 19"] > 1 })
	want(t, "beside the period", copied()["word 9"]+copied()["word 20"], 2)
	fixture.Run(t, galeCommand(t, gale, "kill", "copied", "shouted", "-w", "0"))
}

func (b broker) pipeline(gale string, duck duckDB) {
	t, dir := b.t, filepath.Join(b.t.TempDir(), "visits")
	database, db := fixture.StartMariaDB(t, b.id)
	execute(t, db, "CREATE TABLE visits (minute BIGINT, page VARCHAR(200), visits BIGINT, PRIMARY KEY (minute, page))")
	b.create("visits", 3, nil)
	b.create("blocked", 1, nil)
	// The client 7000 is blocked in the minute of its visit, and also in all others.
	b.put("blocked", 0, 7220, func(int) string { return "7000" })
	visit := func(n int) string {
		return fmt.Sprintf(`{"page": "/%d", "agent": %q, "client": "%d"}`, n%5, []string{"SomeBot", "Firefox", "Safari"}[n%3], n)
	}
	b.put("visits", 0, 3000, visit)
	fixture.Run(t, galeCommand(t, gale, "submit", "./examples/pipeline", "pipeline", "--", dir))
	total := func() string { return ask(t, db, "SELECT COALESCE(SUM(visits), 0) FROM visits") }
	b.Until("rows come", func() bool { return total() != "0" })
	database.Kill()
	b.put("visits", 3000, 7220, visit)
	database.Restart()
	const hours = "SELECT hr, sum(visits) FROM t GROUP BY ALL ORDER BY ALL"
	b.Until("two hours are counted", func() bool { return total() == "7199" && duck.ask(t, dir, "parquet", hours) == "[[12,3600],[13,3599]]" })

	fixture.Run(t, galeCommand(t, gale, "replay", "pipeline", "--from", "2026-01-31T12:00:00Z", "--to", "2026-01-31T13:00:00Z", "-c", "pipeline.crawler=SomeBot", "--wait"))
	want(t, "the visits in MySQL", total(), "5999")
	want(t, "the visits in the files", duck.ask(t, dir, "parquet", hours), "[[12,2400],[13,3599]]")
	want(t, "a row", duck.ask(t, dir, "parquet", "SELECT epoch(minute)::BIGINT, page, visits FROM t ORDER BY ALL LIMIT 1"), fmt.Sprintf(`[[%d,"/0",8]]`, noon.Unix()))
	wantMatch(t, fixture.Run(t, galeCommand(t, gale, "list", "--json")), `^\[\{[^{]*"pipeline"[^{]*\}\]\s*$`)
}
