package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gale/gale/connector/source"
	"github.com/gale/gale/internal/conf"
)

// commitMetadata is stored with each committed offset, in the form that storm-kafka-client reads and writes.
type commitMetadata struct {
	TopologyID string `json:"topologyId"`
	TaskID     int    `json:"taskId"`
	ThreadName string `json:"threadName"`
}

func (l *consumer) Commit(ctx context.Context, positions map[string]source.Position) error {
	metadata, err := json.Marshal(commitMetadata{l.task.TopologyID(), l.task.ID(), l.task.Component()})
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for name, position := range positions {
		topic, partition := parseName(name)
		offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: position.Offset, LeaderEpoch: toKafkaEpoch(position), Metadata: string(metadata)})
	}
	if err = l.admin.CommitAllOffsets(ctx, l.Group, offsets); errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("the group %q has other consumers; stop them, or choose another group", l.Group)
	}
	return err
}

func (l *consumer) Committed(ctx context.Context, names []string, own bool) (map[string]source.Position, error) {
	offsets, err := l.admin.FetchOffsets(ctx, l.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("the group %q: %w", l.Group, err)
	}
	positions := map[string]source.Position{}
	var missing []string
	for _, name := range names {
		o, ok := offsets.Lookup(parseName(name))
		var by commitMetadata
		_ = json.Unmarshal([]byte(o.Metadata), &by) // Other consumers write other things there.
		switch {
		case o.Err != nil:
			return nil, fmt.Errorf("the group %q: %w", l.Group, o.Err)
		case !ok || o.At < 0:
			missing = append(missing, name)
		case !own || by.TopologyID == l.task.TopologyID():
			positions[name] = source.Position{Offset: o.At, LeaderEpoch: fromKafkaEpoch(o.LeaderEpoch)}
		}
	}
	if own || l.ZooKeeperPath == "" || len(missing) == 0 {
		return positions, nil
	}
	if err := l.readZooKeeper(ctx, missing, positions); err != nil {
		return nil, fmt.Errorf("the offsets of storm-kafka at %s: %w", l.ZooKeeperPath, err)
	}
	return positions, nil
}

type discardLogger struct{}

func (discardLogger) Printf(string, ...any) {}

// readZooKeeper adds the offsets that the older storm-kafka spout has stored in ZooKeeper.
func (l *consumer) readZooKeeper(ctx context.Context, names []string, positions map[string]source.Position) error {
	servers, cfg := l.ZooKeeperServers, l.task.Conf()
	for _, host := range conf.ZooKeeperServers.Get(cfg) {
		if len(l.ZooKeeperServers) == 0 {
			servers = append(servers, net.JoinHostPort(host, strconv.Itoa(conf.ZooKeeperPort.Get(cfg))))
		}
	}
	conn, _, err := zk.Connect(servers, 10*time.Second, zk.WithLogger(discardLogger{}), zk.WithMaxBufferSize(1<<20))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	root := path.Join("/", l.ZooKeeperPath)
	// A mistyped path must not look like a spout that has never run.
	if _, _, err := conn.Get(root); err != nil {
		return err
	}
	for _, name := range names {
		topic, partition := parseName(name)
		// If storm-kafka was given a wildcard for its topics, it has a node for each topic above those of the
		// partitions.
		for _, node := range []string{fmt.Sprint("partition_", partition), fmt.Sprint(topic, "/partition_", partition)} {
			data, _, err := conn.Get(path.Join(root, node))
			if errors.Is(err, zk.ErrNoNode) {
				continue
			}
			var state struct {
				Topic  string
				Offset *int64
			}
			if err == nil {
				err = json.Unmarshal(data, &state)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", node, err)
			}
			if state.Offset != nil && (state.Topic == topic || state.Topic == "") {
				positions[name] = source.Position{Offset: *state.Offset}
			}
		}
	}
	return nil
}
