// Package connector holds the settings that connectors share, and the means to apply them.
//
// Each outside system has a package below this one, whose functions add a spout
// or a bolt to a topology. A mistake in their settings is reported when the
// topology is run or submitted. The yaml tags are the names in a Flux file.
package connector

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
)

// DeadStream is where a connector diverts the records that cannot be worked off, if a bolt reads it.
// Otherwise they become dead letters.
//
// A spout's has the fields of its default stream, or with a format the five raw ones. A sink's or a look-up's has
// "tuple", a map of the input's fields, and "error".
const DeadStream = "dead"

// Secret says where a worker finds a password, which so stays out of the topology's configuration:
//
//   - "credential:KEY" is one of the topology's credentials, from gale upload-credentials
//   - "env:NAME" is a variable of the worker's environment
//   - "file:PATH" is a file on the worker's host, without its last line break
//   - "text:PASSWORD" is the password itself. Only Go code may say that.
type Secret string

// String hides a password that the secret holds itself.
func (s Secret) String() string {
	if s.isReference() || s == "" {
		return string(s)
	}
	return "*****"
}

// GoString is String.
func (s Secret) GoString() string { return s.String() }

func (s Secret) isReference() bool {
	kind, _, _ := strings.Cut(string(s), ":")
	return kind == "credential" || kind == "env" || kind == "file"
}

// UnmarshalText refuses a password, since all who can see the topology could read it.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret(text)
	if !s.isReference() {
		return errors.New("a password here would show in the topology's configuration; write credential:KEY, env:NAME or file:PATH")
	}
	return nil
}

// TLS encrypts a connection. Its files are PEM, on the worker's host or among the topology's resources.
type TLS struct {
	// CA holds the certificates to trust. Without it, they are the system's.
	CA string `yaml:"ca"`
	// Certificate and Key identify the client, if the server asks for that.
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
	// ServerName is the name in the server's certificate, if that is not its address.
	ServerName string `yaml:"server_name"`
}

// Start is where a spout begins, when its topology is new. After a restart it goes on where it was.
type Start string

// The starts, besides [At].
const (
	// Committed is the position of the spout's group, or else the earliest. It is the default.
	Committed Start = "committed"
	Earliest  Start = "earliest"
	Latest    Start = "latest"
)

// At starts with the records of this time and later. As text it is in the format of RFC 3339.
func At(t time.Time) Start { return Start(t.Format(time.RFC3339Nano)) }

// Reading is how a spout reads a queue.
type Reading struct {
	From Start `yaml:"from"`
	// Until, if set, ends the input before this time. The spout then commits nothing.
	Until time.Time `yaml:"until"`
	// Fields are those that the spout emits, out of "topic", "partition", "offset", "key", "value", "tag", "headers",
	// "tombstone", "timestamp", and "time", which is that in Unix milliseconds. The default is the first five, as in storm-kafka-client.
	Fields []string `yaml:"fields"`
	// Format and KeyFormat decode the value and the key. The fields that they name are emitted first, and Fields then has no default.
	Format    *Format `yaml:"format"`
	KeyFormat *Format `yaml:"key_format"`
	// Binary emits keys, values and those of headers as bytes, and not as strings.
	Binary bool `yaml:"binary"`
	// EventTime finds a record's time in its key or its value. Without it or TimePath, the time is the queue's.
	// A record for which it returns an error goes to the [DeadStream].
	EventTime func(key, value []byte) (time.Time, error) `yaml:"-"`
	// TimePath finds the time in a value that is JSON or has a format, such as $.order.created or $.events[0].at.
	TimePath string `yaml:"time_path"`
	// TimeFormat and TimeZone are for TimePath, and as in [Times].
	TimeFormat string `yaml:"time_format"`
	TimeZone   string `yaml:"time_zone"`
	// Attempts is how often a record may fail before it goes to the [DeadStream]. The default is 10. Time-outs do not count.
	Attempts int `yaml:"attempts"`
	// MaxUncommitted is how many records a task may read past one that is not acked. The default is a million.
	MaxUncommitted int `yaml:"max_uncommitted"`
}

// Batching bounds what a sink writes at once. A batch fills only while the one before is being written.
type Batching struct {
	// BatchSize is in tuples. The default is 1,000.
	BatchSize int `yaml:"batch_size"`
	// BatchBytes is about their size. The default is 4 MiB.
	BatchBytes int `yaml:"batch_bytes"`
}

// Deleting says which tuples delete their row, key or document, as a tombstone should.
type Deleting struct {
	// DeleteWhen names a field that is true in such a tuple, like a spout's "tombstone".
	DeleteWhen string `yaml:"delete_when"`
	// DeleteWhenNull names a field that is null in such a tuple, like a spout's "value".
	DeleteWhenNull string `yaml:"delete_when_null"`
}

// Fields returns the names that are set, and "" for the others.
func (d Deleting) Fields() []string { return []string{d.DeleteWhen, d.DeleteWhenNull} }

// Deletes reports whether a tuple is one that deletes.
func (d Deleting) Deletes(in topology.Tuple) (bool, error) {
	if d.DeleteWhenNull != "" && in.Field(d.DeleteWhenNull).IsNull() {
		return true, nil
	} else if d.DeleteWhen == "" {
		return false, nil
	}
	switch flag := in.Field(d.DeleteWhen); flag.Kind() {
	case topology.KindNull:
		return false, nil
	case topology.KindBool:
		return flag.Bool(), nil
	default:
		return false, fmt.Errorf("delete_when needs a boolean in the field %q, not the %v %.100q", d.DeleteWhen, flag.Kind(), flag)
	}
}

// Required returns an error that names a setting, unless it is given.
func Required(name string, given bool) error {
	if !given {
		return fmt.Errorf("%s is not set", name)
	}
	return nil
}

// ReplayPeriod returns the period whose results gale replay has submitted the topology to write, if it has.
func ReplayPeriod(task *topology.Task) (from, to time.Time, replays bool) {
	first, last, replays := conf.ReplayWritePeriod(task.Conf())
	return time.UnixMilli(first), time.UnixMilli(last), replays
}
