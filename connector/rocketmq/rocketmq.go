// Package rocketmq has a spout and a sink for Apache RocketMQ. Start with [AddSpout] and [AddSink].
//
// It implements the brokers' protocol itself, because rocketmq-client-go accepts any certificate, does not learn
// whether a commit has arrived, and decompresses only zlib. docs/connectors/rocketmq.md is the guide.
package rocketmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/connector"
)

// Cluster says how to reach RocketMQ, and how to authenticate.
type Cluster struct {
	// NameServers lists the name servers, as host:port. At least one is required.
	NameServers []string `yaml:"name_servers"`
	// TLS, if it is set, encrypts the connections to the name servers and the brokers.
	TLS *connector.TLS `yaml:"tls"`
	// User and Password are the access key and the secret key.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
}

var validName = regexp.MustCompile(`^[\w%|-]+$`)

// validate checks the cluster's settings, and the given names of topics and groups.
func (c Cluster) validate(names ...string) error {
	for _, name := range names {
		if !validName.MatchString(name) {
			return fmt.Errorf("the name of a topic or a group has only letters, digits and _ - %% |, unlike %q", name)
		}
	}
	return connector.Required("name_servers", len(c.NameServers) > 0)
}

// queue is RocketMQ's equivalent of a partition. Each broker numbers its own queues.
type queue struct {
	topic, broker string
	id            int
}

// name returns the queue's name as a partition. Checkpoints store it, so its form must not change.
func (q queue) name() string { return fmt.Sprintf("%s/%s/%d", q.topic, q.broker, q.id) }

func parseName(name string) (q queue) {
	topic, rest, _ := strings.Cut(name, "/")
	last := strings.LastIndex(rest, "/")
	id, _ := strconv.Atoi(rest[last+1:])
	return queue{topic, rest[:max(last, 0)], id}
}

func (q queue) rank() uint32 {
	return crc32.ChecksumIEEE([]byte(q.topic+"/"+q.broker))>>1 + uint32(q.id)
}

// route lists a topic's queues, in the same order as Java's client.
type route struct{ readable, writable []queue }

// maxQueues limits the number of queues in one topic.
const maxQueues = 1 << 16

// bareKey matches the numeric map keys that name servers write without quotes, which is not valid JSON.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

// fetchRoute asks the name servers in turn for a topic's route, because one that has just started knows no topic yet.
func (c *client) fetchRoute(ctx context.Context, topic string) (_ []byte, errs error) {
	for range c.NameServers {
		index := c.nameServerIndex.Load()
		call, cancel := context.WithTimeout(ctx, nameServerTimeout)
		answer, err := c.call(call, c.NameServers[int(index)%len(c.NameServers)], getRoute, fields{"topic": topic}, nil)
		cancel()
		if err == nil {
			return answer.body, nil
		} else if answer.Code == noSuchTopic {
			err = fmt.Errorf("no broker that is up has the topic %q; if it is new, create it with mqadmin updateTopic", topic)
		}
		errs = errors.Join(errs, err)
		c.nameServerIndex.Store(index + 1)
	}
	return nil, errs
}

func (c *client) route(ctx context.Context, topic string) (route, error) {
	answer, err := c.fetchRoute(ctx, topic)
	if err != nil {
		return route{}, err
	}
	return c.readRoute(topic, answer)
}

// readRoute parses a route, and records the addresses of the masters in it.
func (c *client) readRoute(topic string, answer []byte) (r route, _ error) {
	type queues struct {
		BrokerName                          string
		Perm, ReadQueueNums, WriteQueueNums int
	}
	var table struct {
		QueueDatas  []queues
		BrokerDatas []struct {
			BrokerName  string
			BrokerAddrs map[string]string
		}
	}
	if err := json.Unmarshal(bareKey.ReplaceAll(answer, []byte(`$1"$2":`)), &table); err != nil {
		return r, fmt.Errorf("the route of the topic %q: %w", topic, err)
	}
	const master, mayWrite, mayRead = "0", 2, 4
	hasMaster := map[string]bool{}
	for _, b := range table.BrokerDatas {
		if address, ok := b.BrokerAddrs[master]; ok {
			hasMaster[b.BrokerName] = true
			c.masters.Store(b.BrokerName, address)
		}
	}
	slices.SortFunc(table.QueueDatas, func(a, b queues) int { return cmp.Compare(a.BrokerName, b.BrokerName) })
	room := maxQueues
	for _, d := range table.QueueDatas {
		count := max(d.ReadQueueNums, d.WriteQueueNums, 0)
		room -= count
		if room < 0 {
			return route{}, fmt.Errorf("the topic %q has more than %d queues; give it fewer with mqadmin updateTopic", topic, maxQueues)
		}
		for id := range count {
			if id < d.ReadQueueNums && d.Perm&mayRead != 0 {
				r.readable = append(r.readable, queue{topic, d.BrokerName, id})
			}
			if id < d.WriteQueueNums && d.Perm&mayWrite != 0 && hasMaster[d.BrokerName] {
				r.writable = append(r.writable, queue{topic, d.BrokerName, id})
			}
		}
	}
	return r, nil
}

// callMaster sends a request to a queue's master, at the address from the latest route. It never uses a slave, which
// may lag and would then deny offsets that exist.
func (c *client) callMaster(ctx context.Context, q queue, code int, f fields, body []byte) (reply, error) {
	address, ok := c.masters.Load(q.broker)
	if !ok {
		return reply{}, fmt.Errorf("the broker %q has no master", q.broker)
	}
	f["topic"], f["queueId"] = q.topic, strconv.Itoa(q.id)
	return c.call(ctx, address.(string), code, f, body)
}
