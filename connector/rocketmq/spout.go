package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/source"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/topology"
)

// Spout has the settings of [AddSpout].
type Spout struct {
	Cluster `yaml:",inline"`
	// Topics lists the topics to read. At least one is required.
	Topics []string `yaml:"topics"`
	// Tags, if it is not empty, limits the spout to the messages that have one of these tags.
	Tags []string `yaml:"tags"`
	// Group is the consumer group under which offsets are committed. It is required. The spout does not join the group,
	// so no other consumer may use it. As for RocketMQ's own consumers, From applies only to the queues in which the
	// group has no offset.
	Group             string `yaml:"group"`
	connector.Reading `yaml:",inline"`
}

// AddSpout adds a spout that emits the messages of the topics. A message's time is when its broker stored it. The field
// "partition" is a text, such as broker-a/3.
func AddSpout(t *topology.Topology, id string, s Spout) *topology.SpoutSpec {
	invalid := cmp.Or(connector.Required("topics", len(s.Topics) > 0), connector.Required("group", s.Group != ""), s.validate(s.Topics...), s.validate(s.Group))
	for _, tag := range s.Tags {
		if tag == "" || tag == "*" || tag != strings.TrimSpace(tag) || strings.Contains(tag, "||") {
			invalid = fmt.Errorf("tags is a list of single tags, or is left out for all; it cannot have %q", tag)
		}
	}
	return source.Add(t, id, s.Reading, invalid, func(task *topology.Task) (source.Log, error) {
		c, err := s.client(task)
		return &consumer{Spout: s, client: c, pulled: make(chan pulled), stops: map[string]context.CancelFunc{}}, err
	})
}

// consumer implements source.Log. It pulls each queue on a goroutine of its own.
type consumer struct {
	Spout
	client  *client
	pulled  chan pulled
	pullers sync.WaitGroup
	stops   map[string]context.CancelFunc
}

type pulled struct {
	chunks []source.Chunk
	err    error
}

func (l *consumer) Describe(name string) (string, topology.Value, uint32) {
	q := parseName(name)
	return q.topic, topology.String(strings.TrimPrefix(name, q.topic+"/")), q.rank()
}

// eachQueue calls ask for each queue. It handles the brokers concurrently, so that one which is down does not delay the
// others. It returns the answers that it has got, and the first error.
func eachQueue[T any](names []string, ask func(queue) (T, error)) (answers map[string]T, err error) {
	byBroker := map[string][]queue{}
	for _, name := range names {
		q := parseName(name)
		byBroker[q.broker] = append(byBroker[q.broker], q)
	}
	var mu sync.Mutex
	var brokers sync.WaitGroup
	answers = map[string]T{}
	for _, queues := range byBroker {
		brokers.Go(func() {
			for _, q := range queues {
				answer, queueErr := ask(q)
				mu.Lock()
				if queueErr == nil {
					answers[q.name()] = answer
				} else if err == nil {
					err = fmt.Errorf("%s: %w", q.name(), queueErr)
				}
				mu.Unlock()
			}
		})
	}
	brokers.Wait()
	return answers, err
}

func (l *consumer) offset(ctx context.Context, q queue, code int, f fields) (int64, error) {
	r, err := l.client.callMaster(ctx, q, code, f, nil)
	if r.Code == noCommit {
		return -1, nil
	} else if err != nil {
		return 0, err
	}
	return r.number("offset")
}

func (l *consumer) Bounds(ctx context.Context, mine func(string) bool) (map[string]source.Bounds, error) {
	var names []string
	var routeErr error
	for _, topic := range l.Topics {
		r, err := l.client.route(ctx, topic)
		routeErr = cmp.Or(routeErr, err)
		for _, q := range r.readable {
			if mine(q.name()) {
				names = append(names, q.name())
			}
		}
	}
	bounds, err := eachQueue(names, func(q queue) (b source.Bounds, err error) {
		b.First, err = l.offset(ctx, q, getMinOffset, fields{})
		if err == nil {
			b.End, err = l.offset(ctx, q, getMaxOffset, fields{})
		}
		b.First = max(b.First, 0) // Older brokers return -1 for a queue that was never written.
		return b, err
	})
	return bounds, cmp.Or(routeErr, err)
}

func (l *consumer) OffsetsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error) {
	return eachQueue(names, func(q queue) (int64, error) { return l.offsetAt(ctx, q, t) })
}

// offsetAt finds the first message at or after t, by reading forward from the broker's answer. Up to version 5.1.0, the
// broker returns the message that is nearest in time, any one of those in the same millisecond, and never the end of
// the queue.
func (l *consumer) offsetAt(ctx context.Context, q queue, t time.Time) (int64, error) {
	offset, err := l.offset(ctx, q, searchOffset, fields{"timestamp": fmt.Sprint(t.UnixMilli() - 1)})
	for offset = max(offset, 0); err == nil; {
		var chunk source.Chunk
		chunk, err = l.pull(ctx, q, offset, 0, nil)
		if err != nil || chunk.Next.Offset <= offset {
			break
		}
		if i := slices.IndexFunc(chunk.Records, func(r source.Record) bool { return r.Time.UnixMilli() >= t.UnixMilli() }); i >= 0 {
			return chunk.Records[i].Offset, nil
		}
		offset = chunk.Next.Offset
	}
	return offset, err
}

// Committed treats every commit as this topology's own, because RocketMQ does not record who has made it.
func (l *consumer) Committed(ctx context.Context, names []string, _ bool) (map[string]source.Position, error) {
	positions, err := eachQueue(names, func(q queue) (source.Position, error) {
		offset, err := l.offset(ctx, q, getCommit, fields{"consumerGroup": l.Group, "setZeroIfNotFound": "false"})
		return source.Position{Offset: offset}, err
	})
	maps.DeleteFunc(positions, func(_ string, position source.Position) bool { return position.Offset < 0 })
	return positions, err
}

func (l *consumer) Commit(ctx context.Context, positions map[string]source.Position) error {
	_, err := eachQueue(slices.Collect(maps.Keys(positions)), func(q queue) (reply, error) {
		commit := fields{"consumerGroup": l.Group, "commitOffset": fmt.Sprint(positions[q.name()].Offset)}
		r, err := l.client.callMaster(ctx, q, setCommit, commit, nil)
		if r.Code != noSuchGroup {
			return r, err
		}
		// A broker that creates groups automatically does so at the first pull.
		if _, err := l.pull(ctx, q, positions[q.name()].Offset, 0, l.Tags); err != nil {
			return r, err
		}
		return l.client.callMaster(ctx, q, setCommit, commit, nil)
	})
	return err
}

func (l *consumer) Read(name string, from source.Position) {
	l.Drop(name)
	ctx, stop := context.WithCancel(l.client.task.Context())
	l.stops[name] = stop
	l.pullers.Go(func() { l.pullLoop(ctx, parseName(name), from.Offset) })
}

func (l *consumer) Drop(name string) {
	if stop := l.stops[name]; stop != nil {
		stop()
	}
}

func (l *consumer) pullLoop(ctx context.Context, q queue, position int64) {
	for ctx.Err() == nil {
		var p pulled
		chunk, err := l.pull(ctx, q, position, 5*time.Second, l.Tags)
		switch {
		case err != nil:
			p.err = fmt.Errorf("%s: %w", q.name(), err)
		case chunk.Next.Offset == position && !chunk.OutOfRange:
			backoff.Sleep(ctx, 10*time.Millisecond) // A broker may have long polling turned off.
			continue
		default:
			p.chunks, position = []source.Chunk{chunk}, chunk.Next.Offset
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case l.pulled <- p:
		case <-ctx.Done():
		}
		if chunk.OutOfRange || err != nil && !backoff.Sleep(ctx, time.Second) {
			return
		}
	}
}

func (l *consumer) pull(ctx context.Context, q queue, position int64, wait time.Duration, tags []string) (chunk source.Chunk, err error) {
	const mayWait, hasSubscription = 2, 4
	flags := hasSubscription
	if wait > 0 {
		flags |= mayWait
	}
	r, err := l.client.callMaster(ctx, q, pull, fields{
		"consumerGroup": l.Group, "queueOffset": fmt.Sprint(position), "maxMsgNums": "10000", "maxMsgBytes": strconv.Itoa(2 << 20),
		"sysFlag": strconv.Itoa(flags), "suspendTimeoutMillis": fmt.Sprint(wait.Milliseconds()), "commitOffset": "0",
		"subscription": cmp.Or(strings.Join(tags, "||"), "*"), "subVersion": "0", "expressionType": "TAG",
	}, nil)
	chunk.Partition = q.name()
	switch {
	case r.Code == offsetMoved:
		chunk.OutOfRange = true
		return chunk, nil
	case r.Code == noSuchGroup:
		return chunk, fmt.Errorf("the broker has no group %q; create it with mqadmin updateSubGroup", l.Group)
	case err != nil && r.Code != nothingNew && r.Code != nothingMatches:
		return chunk, err
	}
	chunk.Next.Offset, err = r.number("nextBeginOffset")
	if err != nil {
		return chunk, err
	}
	records, whole, err := decode(r.body, func(err error) { l.client.task.ReportError(fmt.Errorf("%s: %w", q.name(), err)) })
	chunk.Records = records
	if err == nil && !whole {
		chunk.Next.Offset = records[len(records)-1].Offset + 1
	}
	if len(tags) > 0 {
		// The broker filters only by the hashes of the tags, so it may return messages with other tags.
		chunk.Records = slices.DeleteFunc(chunk.Records, func(r source.Record) bool { return !slices.Contains(tags, r.Tag) })
	}
	return chunk, err
}

func (l *consumer) Poll(ctx context.Context) ([]source.Chunk, error) {
	select {
	case p := <-l.pulled:
		return p.chunks, p.err
	case <-ctx.Done():
		return nil, nil
	}
}

func (l *consumer) Close() {
	for name := range l.stops {
		l.Drop(name)
	}
	l.pullers.Wait()
	l.client.close()
}
