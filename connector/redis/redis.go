// Package redis writes to Redis or Valkey, and looks values up there.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	client "github.com/redis/go-redis/v9"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Server says how to reach Redis.
type Server struct {
	// Addresses are one server, some nodes of a cluster, or the sentinels of Master, as host:port.
	Addresses []string         `yaml:"addresses"`
	Master    string           `yaml:"master"`
	Database  int              `yaml:"database"`
	User      string           `yaml:"user"`
	Password  connector.Secret `yaml:"password"`
	TLS       *connector.TLS   `yaml:"tls"`
}

// Sink is the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	// Command is the words of a command, such as HSET, user:${id}, name, ${name}. A field never becomes more than its one word.
	Command            []string `yaml:"command"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that sends a command for each tuple, in pipelines. After a failure it may be sent twice:
// that does no harm to SET, HSET, SADD or ZADD, but does to INCR or RPUSH.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	o := sink.Options{Batching: s.Batching, Invalid: s.validate(s.Command)}
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*call], error) { return s.open(task, s.Command) })
}

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Command is as in [Sink], such as GET or HGETALL.
	Command []string `yaml:"command"`
	// Fields are those that the bolt emits: "reply", and any of the input.
	Fields []string `yaml:"fields"`
}

// AddLookup adds a bolt that sends a command for each tuple, and emits one with the reply. That is null for a missing key.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	return sink.Add(t, id, sink.Options{Emits: l.Fields, Invalid: l.validate(l.Command)}, func(task *topology.Task) (sink.Store[*call], error) {
		p, err := l.open(task, l.Command)
		return asker{p}, err
	})
}

func (s Server) validate(command []string) error {
	if len(command) > 0 && strings.Contains(command[0], "${") {
		return errors.New("a field cannot be the command's name")
	}
	return cmp.Or(connector.Required("addresses", len(s.Addresses) > 0), connector.Required("command", len(command) > 0))
}

func (s Server) open(task *topology.Task, command []string) (*pipeliner, error) {
	p := &pipeliner{}
	for _, word := range command {
		p.words = append(p.words, connector.ParseTemplate(word))
		if err := sink.RequireFields(task, p.words[len(p.words)-1].Fields()...); err != nil {
			return nil, err
		}
	}
	secure, err := s.TLS.Config(task)
	if err != nil {
		return nil, err
	}
	p.client = client.NewUniversalClient(&client.UniversalOptions{
		Addrs: s.Addresses, MasterName: s.Master, DB: s.Database, TLSConfig: secure,
		ReadTimeout: 30 * time.Second, ContextTimeoutEnabled: true, MaxRetries: -1, DisableIdentity: true,
		CredentialsProviderContext: func(context.Context) (string, string, error) {
			password, err := s.Password.Reveal(task)
			return s.User, password, err
		},
	})
	return p, nil
}

type call struct {
	words []any
	reply any
}

type pipeliner struct {
	client client.UniversalClient
	words  []connector.Template
}

func (p *pipeliner) Encode(in topology.Tuple) (c *call, bytes int, _ error) {
	c = &call{}
	for _, template := range p.words {
		word, err := template.Fill(in)
		if err != nil {
			return nil, 0, err
		}
		c.words, bytes = append(c.words, word), bytes+len(word)
	}
	return c, bytes, nil
}

func (p *pipeliner) Write(ctx context.Context, calls []*call, faults []error) error {
	pipeline, commands := p.client.Pipeline(), make([]*client.Cmd, len(calls))
	for i, c := range calls {
		commands[i] = pipeline.Do(ctx, c.words...)
	}
	_, err := pipeline.Exec(ctx)
	// A connection that could not be had leaves the commands without errors of their own.
	if err != nil && !slices.ContainsFunc(commands, func(c *client.Cmd) bool { return c.Err() != nil }) {
		return err
	}
	for i, command := range commands {
		if calls[i].reply, faults[i] = command.Result(); errors.Is(faults[i], client.Nil) {
			faults[i] = nil
		} else if blamesData(faults[i]) {
			faults[i] = sink.Rejected(faults[i])
		}
	}
	return nil
}

// blamesData knows the replies that depend on a key or a value. Any other may pass, or be mended by an operator.
func blamesData(err error) bool {
	return err != nil && slices.ContainsFunc([]string{
		"WRONGTYPE", "CROSSSLOT", "ERR value is", "ERR hash value is", "ERR increment", "ERR decrement", "ERR invalid expire", "ERR invalid longitude",
		"ERR string exceeds", "ERR offset is", "ERR bit ", "ERR index out", "ERR no such key", "ERR min or max", "ERR resulting score", "ERR The ID specified", "ERR Invalid stream ID",
	}, func(start string) bool { return strings.HasPrefix(err.Error(), start) })
}

func (p *pipeliner) Close() error { return p.client.Close() }

type asker struct{ *pipeliner }

func (asker) Answer(c *call, field string) (topology.Value, bool) {
	if field != "reply" {
		return topology.Value{}, false
	}
	return valueOf(c.reply), true
}

func valueOf(reply any) topology.Value {
	var items []topology.Value
	switch reply := reply.(type) {
	case nil:
		return topology.Value{}
	case int64:
		return topology.Int64(reply)
	case float64:
		return topology.Float64(reply)
	case bool:
		return topology.Bool(reply)
	case []any:
		for _, item := range reply {
			items = append(items, valueOf(item))
		}
		return topology.List(items...)
	case map[any]any:
		for _, key := range slices.SortedFunc(maps.Keys(reply), func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
			items = append(items, valueOf(key), valueOf(reply[key]))
		}
		return topology.Map(items...)
	}
	return topology.String(fmt.Sprint(reply))
}
