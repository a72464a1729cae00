//go:build linux

package bench

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
)

// Both systems copy the same backlog, so its parts are counted in records and not in seconds.
const (
	kafkaWarmUp, kafkaWindow, kafkaWindows = 2_000_000, 600_000, 3
	kafkaRecords                           = kafkaWarmUp + kafkaWindows*kafkaWindow + 200_000
	kafkaPartitions                        = 4
)

// relayer copies the topic "in" to "out".
type relayer struct {
	name     string
	settings conf.Config
	// install runs outside the sandbox too, and returns what submits the topology inside.
	install  func(b *testing.B) func(settings conf.Config)
	isWorker func(fixture.Running) bool
}

var (
	galeRelay = relayer{"gale", nil, installGaleRelay, func(p fixture.Running) bool { return p.Getenv(workerlink.SpecEnv) != "" }}
	// These belong to the Java topology, and are the same on both systems.
	javaRelaySettings = conf.Config{
		"topology.max.spout.pending":    20_000,
		"spout.commit.period.ms":        1000,
		"consumer.max.poll.records":     2000,
		"consumer.receive.buffer.bytes": 1 << 20,
		"producer.batch.size":           256 << 10,
		"producer.linger.ms":            20,
	}
	galeJavaRelay = relayer{galeJava.name, javaRelaySettings, installGaleJavaRelay, func(p fixture.Running) bool { return slices.Contains(p.Args, fixture.HostClass) }}
	// Storm's wait strategies are set to sleep at once, since spinning would count against its CPU time.
	stormRelay = relayer{"storm", conf.Merge(stormTuned.settings, javaRelaySettings, conf.Config{
		"topology.bolt.wait.progressive.level2.count":         0,
		"topology.backpressure.wait.progressive.level2.count": 0,
	}), installStormRelay, func(p fixture.Running) bool {
		return slices.Contains(p.Args, "org.apache.storm.daemon.worker.Worker") && !slices.Contains(p.Args, "org.apache.storm.LogWriter")
	}}
)

func installGaleRelay(b *testing.B) func(conf.Config) {
	const relay = "./integration/bench/relay"
	binary := fixture.ShippedGale(b)
	fixture.Build(b, relay)
	return func(conf.Config) {
		startGale(b, binary, "dev").UntilPrinted("Nimbus is ready")
		none := fixture.WriteFile(b, filepath.Join(b.TempDir(), "storm.yaml"), "")
		submit := exec.Command(binary, "--config", none, "submit", relay, "relay", "--", fixture.KafkaAddr)
		submit.Dir = fixture.Root(b)
		fixture.Run(b, submit)
	}
}

func installStormRelay(b *testing.B) func(conf.Config) {
	install, zookeeper := installWithKafka(b), fixture.ZooKeeper(b)
	return submitJavaRelay(b, install, func() *fixture.Legacy {
		fixture.StartZooKeeper(b, zookeeper, b.TempDir())
		return fixture.StartStorm(b, install, "")
	})
}

func installGaleJavaRelay(b *testing.B) func(conf.Config) {
	install := installWithKafka(b)
	return submitJavaRelay(b, install, installGaleForJava(b, install))
}

func installWithKafka(b *testing.B) fixture.StormInstall {
	return fixture.StormInstall{Daemons: fixture.Storm(b), Worker: fixture.StormKafkaWorker(b)}
}

func submitJavaRelay(b *testing.B, install fixture.StormInstall, start func() *fixture.Legacy) func(conf.Config) {
	return func(settings conf.Config) {
		jar := jarOfShapes(b, install.Worker, "KafkaRelay", "org.apache.storm", settings)
		client := install.Worker.With(jar).With(filepath.Join(start().Home, "conf"))
		fixture.Run(b, client.Command("-Dstorm.jar="+jar, "KafkaRelay", fixture.KafkaAddr))
	}
}

// runKafka measures one system, and adds the result to those of the peers.
func runKafka(b *testing.B, s relayer) {
	path, classes, submit := resultsFile(b, "peers"), fixture.Kafka(b), s.install(b)
	fixture.Sandbox(b, func() {
		k := backlog{b: b, Server: fixture.StartKafka(b, classes, fixture.NewIdentity(b))}
		client, err := kgo.NewClient(kgo.SeedBrokers(fixture.KafkaAddr), kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.MaxBufferedRecords(50_000), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(100))
		fixture.Check(b, err)
		defer client.Close()
		k.client, k.admin = client, kadm.NewClient(client)
		k.fill()
		submit(s.settings)
		r := result.Run{Row: shapes.KafkaRow, System: s.name, Settings: s.settings}
		k.measure(s, &r)
		k.check(&r)
		fixture.Check(b, result.Append(path, r))
	})
	runs, err := result.Read(path)
	fixture.Check(b, err)
	last := runs[len(runs)-1]
	show(b, last)
	b.ReportMetric(last.PerCPUSecond().Median(), "records/cpu-s")
}

type backlog struct {
	*fixture.Server
	b      *testing.B
	client *kgo.Client
	admin  *kadm.Client
}

// valueOf is 100 bytes of a record's number and of words.
func valueOf(n int) []byte {
	all := shapes.Sentences()
	return fmt.Appendf(nil, "%d %s %s", n, all[n%len(all)], all[n/len(all)])[:100]
}

func (k backlog) createTopics(topics ...string) {
	for _, topic := range topics {
		k.Until("it creates "+topic, func() bool {
			_, err := k.admin.CreateTopic(k.b.Context(), kafkaPartitions, 1, nil, topic)
			return err == nil
		})
	}
}

func (k backlog) fill() {
	k.createTopics("in", "out")
	failure := kgo.AbortingFirstErrPromise(k.client)
	for n := range kafkaRecords {
		k.client.Produce(k.b.Context(), &kgo.Record{Topic: "in", Key: strconv.AppendInt(nil, int64(n), 10), Value: valueOf(n)}, failure.Promise())
	}
	fixture.Check(k.b, failure.Err())
}

func (k backlog) written() (sum int64) {
	ends, err := k.admin.ListEndOffsets(k.b.Context(), "out")
	fixture.Check(k.b, err)
	ends.Each(func(o kadm.ListedOffset) { sum += o.Offset })
	return sum
}

func (k backlog) measure(s relayer, r *result.Run) {
	reach := func(count int64) (now int64) {
		k.Until(fmt.Sprint(count, " records are written"), func() bool { now = k.written(); return now >= count })
		return now
	}
	reach(1)
	workers := slices.DeleteFunc(fixture.Processes(k.b), func(p fixture.Running) bool { return !s.isWorker(p) })
	if len(workers) != 1 {
		k.b.Fatalf("there are %d workers", len(workers))
	}
	pids, written := []int{workers[0].Pid}, reach(kafkaWarmUp)
	for i := range int64(kafkaWindows) {
		measureInterval(k.b, pids, func() int64 {
			before := written
			written = reach(max(kafkaWarmUp+(i+1)*kafkaWindow, before+1))
			return written - before
		}).addTo(r)
	}
	reach(kafkaRecords)
}

// check reads the copied topic. Duplicates count as failed, and so do the records whose offsets are never committed.
func (k backlog) check(r *result.Run) {
	k.client.AddConsumeTopics("out")
	seen := make([]bool, kafkaRecords)
	r.Missing = kafkaRecords
	ctx, cancel := context.WithTimeout(k.b.Context(), 2*time.Minute)
	defer cancel()
	for read := int64(0); read < kafkaRecords || read < k.written(); {
		fetches := k.client.PollFetches(ctx)
		fixture.Check(k.b, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			n, err := strconv.Atoi(string(record.Key))
			read++
			switch {
			case err != nil || uint(n) >= kafkaRecords || !bytes.Equal(record.Value, valueOf(n)):
				k.b.Fatalf("the copy has the record %q: %q", record.Key, record.Value)
			case seen[n]:
				r.Failed++
			default:
				seen[n], r.Missing = true, r.Missing-1
			}
		})
	}
	var committed int64
	for deadline := time.Now().Add(5 * time.Second); committed < kafkaRecords && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		offsets, err := k.admin.FetchOffsets(ctx, "relay")
		fixture.Check(k.b, err)
		committed = 0
		offsets.Each(func(o kadm.OffsetResponse) { committed += o.At })
	}
	r.Failed += kafkaRecords - committed
}
