package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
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
		client, err := s.client(task, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			kgo.FetchMaxBytes(2<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.FetchMaxWait(5*time.Second),
			// A transaction's marker takes an offset, and the position must pass it.
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
		if err != nil {
			return nil, err
		}
		return &log{s, task, client, kadm.NewClient(client)}, nil
	})
}

type log struct {
	Spout
	task   *topology.Task
	client *kgo.Client
	admin  *kadm.Client
}

// nameOf is what checkpoints know a partition by.
func nameOf(topic string, partition int32) string { return topic + "/" + strconv.Itoa(int(partition)) }

func parseName(name string) (topic string, partition int32) {
	topic, digits, _ := strings.Cut(name, "/")
	n, _ := strconv.ParseInt(digits, 10, 32)
	return topic, int32(n)
}

func (l *log) Describe(name string) (string, topology.Value, uint32) {
	topic, partition := parseName(name)
	return topic, topology.Int32(partition), crc32.ChecksumIEEE([]byte(topic))>>1 + uint32(partition)
}

// positionsOf returns those that are known, and the fault of any other.
func positionsOf(listed kadm.ListedOffsets, err error) (map[string]int64, error) {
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

func (l *log) Bounds(ctx context.Context, mine func(string) bool) (map[string]source.Bounds, error) {
	var firsts map[string]int64
	listed := make(chan error)
	go func() {
		var err error
		firsts, err = positionsOf(l.admin.ListStartOffsets(ctx, l.Topics...))
		listed <- err
	}()
	ends, err := positionsOf(l.admin.ListCommittedOffsets(ctx, l.Topics...))
	err = cmp.Or(<-listed, err)
	bounds := map[string]source.Bounds{}
	for name, end := range ends {
		if first, ok := firsts[name]; ok && mine(name) {
			bounds[name] = source.Bounds{First: first, End: end}
		}
	}
	return bounds, err
}

func (l *log) PositionsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error) {
	all, err := positionsOf(l.admin.ListOffsetsAfterMilli(ctx, max(t.UnixMilli(), 0), l.Topics...))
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

func (l *log) Read(name string, position int64) {
	l.Drop(name)
	topic, partition := parseName(name)
	l.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(position)}})
}

func (l *log) Drop(name string) {
	topic, partition := parseName(name)
	l.client.RemoveConsumePartitions(map[string][]int32{topic: {partition}})
}

func (l *log) Poll(ctx context.Context) (chunks []source.Chunk, err error) {
	l.client.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
		chunk := source.Chunk{Partition: nameOf(p.Topic, p.Partition), Records: make([]source.Record, 0, len(p.Records))}
		for _, r := range p.Records {
			if chunk.Next = r.Offset + 1; !r.Attrs.IsControl() {
				chunk.Records = append(chunk.Records, source.Record{Offset: r.Offset, Time: r.Timestamp, Key: r.Key, Value: r.Value})
			}
		}
		if len(p.Records) > 0 {
			chunks = append(chunks, chunk)
		}
		if errors.Is(p.Err, kerr.OffsetOutOfRange) {
			chunks = append(chunks, source.Chunk{Partition: chunk.Partition, OutOfRange: true})
		} else if p.Err != nil {
			err = cmp.Or(err, fmt.Errorf("%s: %w", chunk.Partition, p.Err))
		}
	})
	return chunks, err
}

func (l *log) Close() { l.client.Close() }
