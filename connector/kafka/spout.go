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

// Spout is the settings of [AddSpout].
type Spout struct {
	Cluster `yaml:",inline"`
	Topics  []string `yaml:"topics"`
	// Group is where the positions are committed. The spout does not join it, so no other consumer may.
	Group string `yaml:"group"`
	// ZooKeeperPath is the zkRoot and id of an old storm-kafka spout, as /root/id. A partition
	// for which the group has no position begins where that one has stopped.
	ZooKeeperPath string `yaml:"zookeeper_path"`
	// ZooKeeperServers hold that path, as host:port. The default is the cluster's own.
	ZooKeeperServers  []string `yaml:"zookeeper_servers"`
	connector.Reading `yaml:",inline"`
}

// AddSpout adds a spout that emits the records of some topics, without those of aborted transactions.
func AddSpout(t *topology.Topology, id string, s Spout) *topology.SpoutSpec {
	invalid := cmp.Or(s.validate(), connector.Required("topics", len(s.Topics) > 0), connector.Required("group", s.Group != ""))
	return source.Add(t, id, s.Reading, invalid, func(task *topology.Task) (source.Log, error) {
		client, err := s.forTask(task).newClient(task, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			kgo.FetchMaxBytes(2<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.FetchMaxWait(5*time.Second),
			// A transaction's marker takes an offset, and the position must pass it.
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.WithPools(new(recordPool)))
		if err != nil {
			return nil, err
		}
		return &consumer{s, task, client, kadm.NewClient(client), map[string]kadm.TopicID{}}, nil
	})
}

type consumer struct {
	Spout
	task   *topology.Task
	client *kgo.Client
	admin  *kadm.Client
	// topicIDs are those that the client is reading.
	topicIDs map[string]kadm.TopicID
}

// nameOf is what checkpoints know a partition by.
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

// offsetsOf returns those that are known, and the fault of any other.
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
	// The ids come first, so that no offset of a deleted topic is taken for one of its successor.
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

// refreshTopicIDs returns the id of each topic that exists, which is empty before Kafka 2.8.
// The client never reads a topic that was made anew until it is told to forget the old one.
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

// Kafka's leader epochs begin at 0, and are -1 if unknown.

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
			// Epochs only rise within a partition.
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

// recordPool reuses the client's records, to spare the garbage collector. Their keys and values are not reused.
type recordPool struct{ slices sync.Pool }

func (p *recordPool) GetRecords(n int) []kgo.Record {
	if records, ok := p.slices.Get().(*[]kgo.Record); ok && cap(*records) >= n {
		return *records
	}
	return make([]kgo.Record, n)
}

func (p *recordPool) PutRecords(records []kgo.Record) { p.slices.Put(&records) }

func (l *consumer) Close() { l.client.Close() }
