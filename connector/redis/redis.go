// Package redis has a sink and a lookup for Redis and Valkey. Both send any command that you configure. Start with
// [AddSink] and [AddLookup]. docs/connectors/stores.md is the guide.
package redis

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Server says how to reach Redis, and how to authenticate.
type Server struct {
	// Addresses lists one server, one or more nodes of a cluster, or the sentinels of Master, each as host:port.
	Addresses []string `yaml:"addresses"`
	// Master is the name by which the sentinels know the master. Set it only if Addresses are sentinels.
	Master string `yaml:"master"`
	// Database is the number of the database. A cluster has only database 0.
	Database int              `yaml:"database"`
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// SentinelUser and SentinelPassword are for sentinels that require authentication. User and Password are for the
	// master.
	SentinelUser     string           `yaml:"sentinel_user"`
	SentinelPassword connector.Secret `yaml:"sentinel_password"`
	TLS              *connector.TLS   `yaml:"tls"`
}

// Sink has the settings of [AddSink].
type Sink struct {
	Server `yaml:",inline"`
	// Command lists the words of a command, such as HSET, user:${id}, name, ${name}. A field's value always stays
	// within its word, even if it has spaces. Redis has no null, so a tuple with a null in its command is rejected.
	Command            []string `yaml:"command"`
	connector.Deleting `yaml:",inline"`
	// DeleteCommand is sent instead of Command for the tuples that delete. The default removes what Command writes: DEL
	// for SET, HDEL for HSET, SREM for SADD, ZREM for ZADD, and so on.
	DeleteCommand      []string `yaml:"delete_command"`
	connector.Batching `yaml:",inline"`
}

// AddSink adds a bolt that sends a command for each tuple, in pipelines. After a failure, a command may be sent twice.
// That is harmless for SET, HSET, SADD and ZADD, but not for INCR or RPUSH.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	deletion, err := s.deletion()
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(s.validate(s.Command), err, checkName(deletion))}
	o.Reads = slices.Concat(parseCommand(s.Command).fields(), parseCommand(deletion).fields(), s.Fields())
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*call], error) {
		w := &writer{write: parseCommand(s.Command), delete: parseCommand(deletion), deleting: s.Deleting}
		var err error
		w.connection, err = s.open(task)
		return w, err
	})
}

// deletion returns the command for the tuples that delete, or nil if the sink never deletes.
func (s Sink) deletion() ([]string, error) {
	switch deletes := s.Deleting != (connector.Deleting{}); {
	case !deletes && len(s.DeleteCommand) > 0:
		return nil, errors.New("delete_command needs delete_when or delete_when_null")
	case !deletes || len(s.DeleteCommand) > 0:
		return s.DeleteCommand, nil
	}
	if deletion := inverseOf(s.Command); deletion != nil {
		return deletion, nil
	}
	return nil, errors.New("it is not clear what deletes the writes of this command; set delete_command")
}

// Lookup has the settings of [AddLookup].
type Lookup struct {
	Server `yaml:",inline"`
	// Command lists the words of a command as for a [Sink], such as GET, user:${id}.
	Command []string `yaml:"command"`
	// Fields lists the fields that the bolt emits. Each is "reply", or else a field of the input.
	Fields []string `yaml:"fields"`
	// Binary emits the reply's values as bytes instead of strings. The keys of a map stay strings.
	Binary bool `yaml:"binary"`
}

// AddLookup adds a bolt that sends a command for each tuple, and emits a tuple with the reply. The reply is null if
// Redis returns nil, as GET does for a missing key, and for a tuple with a null in its command.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	o := sink.Options{Reads: parseCommand(l.Command).fields(), Emits: l.Fields, Invalid: l.validate(l.Command)}
	return sink.Add(t, id, o, func(task *topology.Task) (_ sink.Store[*call], err error) {
		r := &reader{command: parseCommand(l.Command), binary: l.Binary}
		r.connection, err = l.open(task)
		return r, err
	})
}

func (s Server) validate(command []string) error {
	switch {
	case s.Master == "" && (s.SentinelUser != "" || s.SentinelPassword != ""):
		return errors.New("sentinel_user and sentinel_password need master, the name by which the sentinels know the server")
	case s.Master == "" && len(s.Addresses) > 1 && s.Database != 0:
		return errClusterDatabase
	}
	return cmp.Or(connector.Required("addresses", len(s.Addresses) > 0), connector.Required("command", len(command) > 0), checkName(command))
}

func checkName(command []string) error {
	if len(command) > 0 && strings.Contains(command[0], "${") {
		return errors.New("a field cannot be the command's name")
	}
	return nil
}
