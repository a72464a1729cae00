package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/source"
	"github.com/gale/gale/topology"
)

// Spout has the settings of [AddSpout].
type Spout struct {
	Cluster `yaml:",inline"`
	// Topics lists the topics to read. At least one is required.
	Topics []string `yaml:"topics"`
	// Group is the consumer group under which offsets are committed. It is required. The spout does not join the group,
	// and cannot commit while other consumers are members of it.
	Group string `yaml:"group"`
	// ZooKeeperPath is the zkRoot and the id of an old storm-kafka spout, as /root/id. A partition for which the group
	// has no offset starts at the offset that this spout has stored.
	ZooKeeperPath string `yaml:"zookeeper_path"`
	// ZooKeeperServers lists the servers that have that path, as host:port. The default is storm.zookeeper.servers.
	ZooKeeperServers  []string `yaml:"zookeeper_servers"`
	connector.Reading `yaml:",inline"`
}

// AddSpout adds a spout that emits the records of the topics. It reads only committed records, so it leaves out those
// of aborted transactions.
func AddSpout(t *topology.Topology, id string, s Spout) *topology.SpoutSpec {
	invalid := cmp.Or(s.validate(), connector.Required("topics", len(s.Topics) > 0), connector.Required("group", s.Group != ""))
	return source.Add(t, id, s.Reading, invalid, func(task *topology.Task) (source.Log, error) {
		client, err := s.forTask(task).newClient(task, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			kgo.FetchMaxBytes(2<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.FetchMaxWait(5*time.Second),
			// A transaction marker takes up an offset. The spout must see it, so that its position can pass it.
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.WithPools(new(recordPool)))
		if err != nil {
			return nil, err
		}
		return &consumer{s, task, client, kadm.NewClient(client), map[string]kadm.TopicID{}}, nil
	})
}

// consumer implements source.Log. It assigns partitions to its client directly, without joining the group.
type consumer struct {
	Spout
	task   *topology.Task
	client *kgo.Client
	admin  *kadm.Client
	// topicIDs has the id of each topic, as the client knows it.
	topicIDs map[string]kadm.TopicID
}

// nameOf returns a partition's name. Checkpoints store it, so its form must not change.
func nameOf(topic string, partition int32) string { return topic + "/" + strconv.Itoa(int(partition)) }

func parseName(name string) (topic string, partition int32) {
	topic, digits, _ := strings.Cut(name, "/")
	n, _ := strconv.ParseInt(digits, 10, 32)
	return topic, int32(n)
}

func (l *consumer) Describe(name string) (string, topology.Value, uint32) {
	topic, partition := parseName(name)
	return topic, topology.Int32(partition), crc32.ChecksumIEEE([]byte(topic))>>1 + uint32(partition)
}

// offsetsOf returns the offsets that were listed, and the first error of any partition that has failed.
func offsetsOf(listed kadm.ListedOffsets, err error) (map[string]int64, error) {
	positions := map[string]int64{}
	listed.Each(func(o kadm.ListedOffset) {
		if o.Err != nil {
			err = cmp.Or(err, fmt.Errorf("topic %q: %w", o.Topic, o.Err))
		} else if o.Offset >= 0 {
			positions[nameOf(o.Topic, o.Partition)] = o.Offset
		}
	})
	return positions, err
}

func (l *consumer) Bounds(ctx context.Context, mine func(string) bool) (map[string]source.Bounds, error) {
	// The ids are fetched first, so that an offset of a deleted topic is never paired with the id of its successor.
	ids, idErr := l.refreshTopicIDs(ctx)
	var firsts map[string]int64
	listed := make(chan error)
	go func() {
		var err error
		firsts, err = offsetsOf(l.admin.ListStartOffsets(ctx, l.Topics...))
		listed <- err
	}()
	ends, err := offsetsOf(l.admin.ListCommittedOffsets(ctx, l.Topics...))
	err = cmp.Or(<-listed, err, idErr)
	bounds := map[string]source.Bounds{}
	for name, end := range ends {
		topic, _ := parseName(name)
		id, hasTopic := ids[topic]
		if first, ok := firsts[name]; ok && hasTopic && mine(name) {
			bounds[name] = source.Bounds{First: first, End: end, ID: id}
		}
	}
	return bounds, err
}

// refreshTopicIDs returns the id of each topic that exists. The ids are empty before Kafka 2.8. If an id has changed,
// it tells the client to forget the old topic, because the client would not read the new one otherwise.
func (l *consumer) refreshTopicIDs(ctx context.Context) (map[string]string, error) {
	metadata, err := l.admin.Metadata(ctx, l.Topics...)
	ids := map[string]string{}
	for topic, detail := range metadata.Topics {
		if detail.Err != nil {
			err = cmp.Or(err, fmt.Errorf("topic %q: %w", topic, detail.Err))
			continue
		}
		ids[topic] = ""
		if detail.ID == (kadm.TopicID{}) {
			continue
		}
		if old, known := l.topicIDs[topic]; known && old != detail.ID {
			l.client.PurgeTopicsFromClient(topic)
		}
		l.topicIDs[topic], ids[topic] = detail.ID, detail.ID.String()
	}
	return ids, err
}

// Kafka's leader epochs begin at 0, and are -1 if unknown. Those of package source are one higher.

func fromKafkaEpoch(leaderEpoch int32) source.LeaderEpoch { return source.LeaderEpoch(leaderEpoch + 1) }

func toKafkaEpoch(p source.Position) int32 { return int32(p.LeaderEpoch) - 1 }

func (l *consumer) OffsetsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error) {
	all, err := offsetsOf(l.admin.ListOffsetsAfterMilli(ctx, max(t.UnixMilli(), 0), l.Topics...))
	positions := map[string]int64{}
	for _, name := range names {
		position, ok := all[name]
		if !ok {
			return nil, cmp.Or(err, fmt.Errorf("%s has no offsets by time", name))
		}
		positions[name] = position
	}
	return positions, nil
}

func (l *consumer) Read(name string, from source.Position) {
	l.Drop(name)
	topic, partition := parseName(name)
	l.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(from.Offset).WithEpoch(toKafkaEpoch(from))}})
}

func (l *consumer) Drop(name string) {
	topic, partition := parseName(name)
	l.client.RemoveConsumePartitions(map[string][]int32{topic: {partition}})
}

func (l *consumer) Poll(ctx context.Context) (chunks []source.Chunk, err error) {
	l.client.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
		name := nameOf(p.Topic, p.Partition)
		for records := p.Records; len(records) > 0; {
			// A chunk has one leader epoch. Leader epochs only rise within a partition, so a binary search finds the
			// next.
			n := sort.Search(len(records), func(i int) bool { return records[i].LeaderEpoch != records[0].LeaderEpoch })
			chunks, records = append(chunks, chunkOf(name, records[:n])), records[n:]
		}
		switch loss, truncated := errors.AsType[*kgo.ErrDataLoss](p.Err); {
		case truncated:
			l.Drop(name)
			chunks = append(chunks, source.Chunk{Partition: name, Truncated: true, Next: source.Position{Offset: loss.ResetTo}})
		case errors.Is(p.Err, kerr.OffsetOutOfRange):
			chunks = append(chunks, source.Chunk{Partition: name, OutOfRange: true})
		case p.Err != nil:
			err = cmp.Or(err, fmt.Errorf("%s: %w", name, p.Err))
		}
	})
	return chunks, err
}

func chunkOf(partition string, records []*kgo.Record) source.Chunk {
	last := records[len(records)-1]
	chunk := source.Chunk{Partition: partition, Records: make([]source.Record, 0, len(records)), Next: source.Position{Offset: last.Offset + 1, LeaderEpoch: fromKafkaEpoch(last.LeaderEpoch)}}
	for _, r := range records {
		var headers []source.Header
		for _, h := range r.Headers {
			headers = append(headers, source.Header(h))
		}
		if !r.Attrs.IsControl() {
			chunk.Records = append(chunk.Records, source.Record{Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value, Headers: headers})
		}
		r.Recycle()
	}
	return chunk
}

// recordPool reuses the client's record structs, to reduce garbage collection. Their keys and values are not reused.
type recordPool struct{ slices sync.Pool }

func (p *recordPool) GetRecords(n int) []kgo.Record {
	if records, ok := p.slices.Get().(*[]kgo.Record); ok && cap(*records) >= n {
		return *records
	}
	return make([]kgo.Record, n)
}

func (p *recordPool) PutRecords(records []kgo.Record) { p.slices.Put(&records) }

func (l *consumer) Close() { l.client.Close() }
