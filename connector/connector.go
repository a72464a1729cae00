// Package connector has the settings that all connectors share, and helpers that apply them.
//
// Each external system has a package below this one, such as kafka or postgres. Its AddSpout, AddSink or AddLookup
// function adds a component to a topology. Invalid settings are reported when the topology is run or submitted. The
// yaml tags of the settings are their names in a Flux file and in streamparse.
//
// To use a connector, start with that system's package. Its settings embed some of these types:
//
//   - [Secret], [TLS] and [Kerberos] for authentication and encryption
//   - [Reading] for where a spout starts and what it emits
//   - [Format] and [Times] for decoding and encoding payloads
//   - [Batching], [Deleting] and [Table] for sinks
//
// To write a connector, start with the packages source and sink. [Required], [Template], [Payload] and [AppendJSON]
// are helpers for that.
package connector

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/topology"
)

// DeadStream is the stream on which a connector emits the records that cannot be processed. If no bolt reads this
// stream, the records are stored as dead letters instead.
//
// On a spout, the stream has the same fields as the default stream. If the spout has a format, it has the raw fields
// "topic", "partition", "offset", "key" and "value". On a sink or a lookup, it has the fields "tuple", which is a map
// of the input's fields, and "error".
const DeadStream = "dead"

// Secret tells a worker where to find a password, which keeps the password out of the topology's configuration.
// It has one of these forms:
//
//   - "credential:KEY" is one of the topology's credentials, as set by gale upload-credentials.
//   - "env:NAME" is a variable in the worker's environment.
//   - "file:PATH" is the content of a file, without trailing line breaks. See [ResourcePath] for relative paths.
//   - "text:PASSWORD" is the password itself. This form is accepted only in Go code.
type Secret string

// String returns the reference, such as "env:NAME". If the secret contains the password itself, it returns asterisks.
func (s Secret) String() string {
	if s.isReference() || s == "" {
		return string(s)
	}
	return "*****"
}

// GoString returns the same text as String, so that the verb %#v does not print a password.
func (s Secret) GoString() string { return s.String() }

func (s Secret) isReference() bool {
	kind, _, _ := strings.Cut(string(s), ":")
	return kind == "credential" || kind == "env" || kind == "file"
}

// UnmarshalText accepts only the forms credential:, env: and file:. It refuses a literal password, because everyone who
// can see the topology's configuration could read it.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret(text)
	if !s.isReference() {
		return errors.New("a password here would show in the topology's configuration; write credential:KEY, env:NAME or file:PATH")
	}
	return nil
}

// TLS has the settings of an encrypted connection. The zero value trusts the system's certificates, and a nil *TLS
// means no encryption. The files are in PEM format, on the worker's host or among the topology's resources.
type TLS struct {
	// CA names a file with the certificates to trust. The default is to trust the system's certificates.
	CA string `yaml:"ca"`
	// Certificate and Key name the files that identify the client, if the server requires mutual TLS.
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
	// ServerName is the name to expect in the server's certificate. The default is the host in the server's address.
	ServerName string `yaml:"server_name"`
}

// Start says where the spout of a new topology begins to read. After a restart, the spout continues from its committed
// offsets or from its checkpoint instead.
type Start string

// These are the values of a [Start]. [At] returns one for a point in time.
const (
	// Committed starts at the committed offsets of the spout's group, and at the earliest record of any partition that
	// has none. It is the default.
	Committed Start = "committed"
	// Earliest starts at the oldest record that the queue still has.
	Earliest Start = "earliest"
	// Latest starts after the newest record, so that only new records are read.
	Latest Start = "latest"
)

// At starts at the first record whose time is t or later. In YAML, write the time in RFC 3339 format.
func At(t time.Time) Start { return Start(t.Format(time.RFC3339Nano)) }

// Reading has the settings that all spouts share: what part of the queue to read, and how to turn records into tuples.
type Reading struct {
	// From is where a new topology starts. The default is [Committed].
	From Start `yaml:"from"`
	// Until, if it is set, ends the input before this time. The spout then commits no offsets.
	Until time.Time `yaml:"until"`
	// Fields are the fields of the record to emit. Choose from "topic", "partition", "offset", "key", "value", "tag",
	// "headers", "tombstone", "timestamp" and "time", which is the timestamp in Unix milliseconds. The default is the
	// first five, as in storm-kafka-client.
	Fields []string `yaml:"fields"`
	// Format and KeyFormat decode the value and the key. The fields that they list are emitted before those of Fields.
	// If Format lists any, Fields is empty by default. If only KeyFormat does, Fields is "value" by default.
	Format    *Format `yaml:"format"`
	KeyFormat *Format `yaml:"key_format"`
	// Binary emits keys, values and header values as bytes instead of strings.
	Binary bool `yaml:"binary"`
	// EventTime extracts a record's event time from its key or value. If neither it nor TimePath is set, the event time
	// is the timestamp that the queue has given the record. A record for which it returns an error goes to the
	// [DeadStream].
	EventTime func(key, value []byte) (time.Time, error) `yaml:"-"`
	// TimePath is the path of the event time in a value that is JSON or has a Format, such as $.order.created or
	// $.events[0].at. It cannot be combined with EventTime.
	TimePath string `yaml:"time_path"`
	// TimeFormat and TimeZone say how to parse the value at TimePath. See [Times].
	TimeFormat string `yaml:"time_format"`
	TimeZone   string `yaml:"time_zone"`
	// Attempts is how often a record may fail before it goes to the [DeadStream]. The default is 10. Timeouts do not
	// count as failures.
	Attempts int `yaml:"attempts"`
	// MaxUncommitted is how many records a task may read beyond the oldest unacked record of each partition, summed
	// over its partitions. The default is a million.
	MaxUncommitted int `yaml:"max_uncommitted"`
}

// Batching limits how much a sink writes at once. Most sinks do not wait for a batch to fill: a batch grows only while
// the previous one is being written.
type Batching struct {
	// BatchSize is the most tuples in a batch. The default is 1,000, and 10,000 for Kafka.
	BatchSize int `yaml:"batch_size"`
	// BatchBytes is the approximate size at which a batch is full. The default is 4 MiB.
	BatchBytes int `yaml:"batch_bytes"`
}

// Deleting says which tuples delete their row, key or document instead of writing it, as a Kafka tombstone should. If
// both fields are set, a tuple that matches either one deletes.
type Deleting struct {
	// DeleteWhen names a boolean field, such as a spout's "tombstone". A tuple deletes if that field is true.
	DeleteWhen string `yaml:"delete_when"`
	// DeleteWhenNull names a field, such as a spout's "value". A tuple deletes if that field is null.
	DeleteWhenNull string `yaml:"delete_when_null"`
}

// Fields returns the two field names, for the Reads of a sink's options. A name that is not set is "".
func (d Deleting) Fields() []string { return []string{d.DeleteWhen, d.DeleteWhenNull} }

// Deletes reports whether the tuple deletes. It fails if the field of DeleteWhen is neither a boolean nor null.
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

// Required returns the error "NAME is not set" if given is false, and nil otherwise. It is for validating settings.
func Required(name string, given bool) error {
	if !given {
		return fmt.Errorf("%s is not set", name)
	}
	return nil
}

// ReplayPeriod reports whether the topology was submitted by gale replay. If so, from and to are the start and the
// exclusive end of the period whose results it is to write. The period does not include the replay's warm-up.
func ReplayPeriod(task *topology.Task) (from, to time.Time, replays bool) {
	first, last, replays := conf.ReplayWritePeriod(task.Conf())
	return time.UnixMilli(first), time.UnixMilli(last), replays
}
