package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/payload"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/internal/java/javahash"
	"github.com/gale/gale/topology"
)

// Sink has the settings of [AddSink].
type Sink struct {
	Cluster `yaml:",inline"`
	// Topic is the topic to write to. It is required.
	Topic string `yaml:"topic"`
	// Key names the field that holds the message's key. Messages with the same key go to the same queue, for as long as
	// the topic's queues do not change.
	Key string `yaml:"key"`
	// Value names the field that holds the message's body. The default is the whole tuple, as a JSON object.
	Value string `yaml:"value"`
	// Format encodes the field that Value names, or else the whole tuple.
	Format *connector.Format `yaml:"format"`
	// Tag is the message's tag. It may refer to fields as ${name}.
	Tag                string `yaml:"tag"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that sends each tuple as a message. After a failure, a message may be sent twice, even in an
// exactly-once topology.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(connector.Required("topic", s.Topic != ""), s.validate(s.Topic), payload.Validate("format", s.Format))}
	o.Reads = slices.Concat(connector.ParseTemplate(s.Tag).Fields(), payload.Reads(s.Value, s.Format), []string{s.Key})
	return sink.Add(t, id, o, func(task *topology.Task) (_ sink.Store[message], err error) {
		p := &producer{Sink: s, tag: connector.ParseTemplate(s.Tag), roundRobin: task.Index()}
		p.body, err = payload.NewEncoder(task, s.Value, s.Format, s.Topic+"-value")
		if err != nil {
			return nil, fmt.Errorf("format: %w", err)
		}
		p.client, err = s.client(task)
		if err != nil {
			p.body.Close()
		}
		return p, err
	})
}

const (
	routeTTL = 5 * time.Second
	// A broker applies its size limit for one message to a whole request, including what it adds to each message.
	maxRequest, messageOverhead = 1 << 20, 256
	maxRequestsAtOnce           = 8
)

type message struct {
	key     string
	encoded []byte
}

type producer struct {
	Sink
	client *client
	body   payload.Encoder
	tag    connector.Template
	queues []queue
	routed time.Time
	// roundRobin selects the queue for the messages of a batch that have no key.
	roundRobin int
}

func (p *producer) Encode(in topology.Tuple) (m message, _ int, err error) {
	var key []byte
	body, err := p.body.Encode(in)
	if p.Key != "" && err == nil {
		key, err = connector.Payload(in.Field(p.Key))
	}
	tag, tagErr := p.tag.Fill(in)
	if err = cmp.Or(err, tagErr); err == nil {
		m.key = string(key)
		m.encoded, err = encode(m.key, tag, body)
	}
	return m, len(m.encoded), err
}

// findQueues refreshes the list of writable queues. It keeps the old list while the name servers are down.
func (p *producer) findQueues(ctx context.Context) error {
	if len(p.queues) > 0 && time.Since(p.routed) < routeTTL {
		return nil
	}
	r, err := p.client.route(ctx, p.Topic)
	p.routed = time.Now()
	if err == nil {
		p.queues = r.writable
	}
	if len(p.queues) == 0 {
		return cmp.Or(err, fmt.Errorf("the topic %q has no queue that may be written", p.Topic))
	}
	return nil
}

func (p *producer) Write(ctx context.Context, messages []message, errs []error) error {
	if err := p.findQueues(ctx); err != nil {
		return err
	}
	p.roundRobin++
	byQueue := map[int][]int{}
	for i, m := range messages {
		choice := p.roundRobin % len(p.queues)
		if m.key != "" {
			choice = int(javahash.String(m.key)) % len(p.queues) // as Java's SelectMessageQueueByHash
			choice = max(choice, -choice)
		}
		byQueue[choice] = append(byQueue[choice], i)
	}
	var requests errgroup.Group
	requests.SetLimit(maxRequestsAtOnce)
	for choice, chosen := range byQueue {
		requests.Go(func() error {
			p.sendInOrder(ctx, p.queues[choice], messages, chosen, errs)
			return nil
		})
	}
	return requests.Wait()
}

// sendInOrder sends the chosen messages to one queue. It stops at an outage, so that no message overtakes one that must
// be sent again.
func (p *producer) sendInOrder(ctx context.Context, q queue, messages []message, chosen []int, errs []error) {
	for most := len(chosen); len(chosen) > 0; {
		body, n := append([]byte{}, messages[chosen[0]].encoded...), 1
		for ; n < min(most, len(chosen)) && len(body)+len(messages[chosen[n]].encoded)+n*messageOverhead < maxRequest; n++ {
			body = append(body, messages[chosen[n]].encoded...)
		}
		r, err := p.client.callMaster(ctx, q, send, fields{
			"producerGroup": "gale", "batch": "true", "bornTimestamp": fmt.Sprint(time.Now().UnixMilli()), "sysFlag": "0", "flag": "0",
			"defaultTopic": "TBW102", "defaultTopicQueueNums": "4", "properties": "WAIT" + afterName + "true" + afterValue,
		}, body)
		// A batch that is too large comes back as an exception.
		refused := r.Code == illegalMessage || r.Code == systemError && strings.Contains(r.Remark, "size exceeded")
		switch {
		case refused && n > 1:
			most = n / 2
			continue
		case refused:
			errs[chosen[0]], most = sink.Rejected(err), len(chosen)
		case err != nil:
			for _, i := range chosen {
				errs[i] = err
			}
			return
		}
		chosen = chosen[n:]
	}
}

func (p *producer) Close() error {
	p.client.close()
	p.body.Close()
	return nil
}
