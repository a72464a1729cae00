// Package source is the kit for writing a spout that reads a partitioned queue, such as Kafka. The records of each
// partition must have rising offsets, and it must be possible to read them again from an offset.
//
// A connector implements [Log] and calls [Add]. The kit assigns the partitions to the tasks, decodes payloads, retries
// failed records, and commits offsets. It also saves positions in checkpoints, keeps a watermark for each partition,
// reports the lag, and supports gale replay.
//
// docs/writing-connectors.md is the guide, and examples/ownconnector has a complete spout. To read the implementation,
// start with "Offsets and acks" in spout.go.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/topology"
)

// Log is one task's client of a queue. It identifies each partition by a name of its own choice. Checkpoints store
// those names, so their spelling must never change.
//
// Poll is called on a goroutine of its own, concurrently with the other methods. Those are called one at a time.
// Describe, Read and Drop must not block.
type Log interface {
	// Describe returns the values of the fields "topic" and "partition" for a partition, and its rank. The partition is
	// read by the task whose index is the rank modulo the number of tasks, so the rank must depend on the name alone.
	// Consecutive ranks for the partitions of a topic spread them evenly.
	Describe(name string) (topic string, partition topology.Value, rank uint32)
	// Bounds lists the partitions for which mine returns true, with the range of offsets that each has. It is called
	// about once a second. If it fails for some partitions, it may return the others together with the error.
	Bounds(ctx context.Context, mine func(name string) bool) (map[string]Bounds, error)
	// OffsetsAt returns, for each partition, the offset of the first record whose time is t or later. If there is no
	// such record, it returns the partition's end offset.
	OffsetsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error)
	// Committed returns the committed positions of the spout's group, and leaves out the partitions that have none. If
	// own is true, only commits made by this topology count. A queue that cannot tell may ignore own.
	Committed(ctx context.Context, names []string, own bool) (map[string]Position, error)
	// Commit stores the positions for the spout's group.
	Commit(ctx context.Context, positions map[string]Position) error
	// Read makes Poll return a partition's records from this position on, in place of any earlier position.
	Read(name string, from Position)
	// Drop makes Poll stop returning a partition's records.
	Drop(name string)
	// Poll blocks until there are records to return, or ctx ends. If it fails for some partitions, it may return the
	// chunks of the others together with the error.
	Poll(ctx context.Context) ([]Chunk, error)
	// Close releases the connections. It is called after all other calls have returned.
	Close()
}

// Position says where to continue reading a partition.
type Position struct {
	// Offset is the offset of the next record to read.
	Offset int64
	// LeaderEpoch is the leader epoch of the record before that offset.
	LeaderEpoch LeaderEpoch
}

// LeaderEpoch distinguishes two records that have had the same offset, before and after a partition's log was
// truncated. It is 0 if it is unknown, and always for a queue that has nothing like Kafka's leader epochs.
type LeaderEpoch int32

// Bounds describes the records that a partition has at present.
type Bounds struct {
	// First is the offset of the oldest record, and End is the offset after the newest.
	First, End int64
	// ID is optional. If the queue has an id that changes when the partition is deleted and recreated, the kit uses it
	// to detect that, and reads the new partition from its start.
	ID string
}

// Chunk is a series of records from one partition, in the order of their offsets.
type Chunk struct {
	// Partition is the partition's name.
	Partition string
	Records   []Record
	// Next is the position after the records, and after any that were left out, such as transaction markers. All
	// records of a chunk must have the leader epoch of Next.
	Next Position
	// OutOfRange reports that the requested offset does not exist. Truncated reports that the queue has lost its
	// records from Next on. After either, Poll must return nothing more of the partition until Read is called again.
	OutOfRange, Truncated bool

	// generation is the value that the partition's generation had when the chunk was fetched.
	generation int
}

// Record is one message of a queue. A nil key or value is emitted as null, and a nil value marks a tombstone. The kit
// keeps the record until it is acked, so the log must not reuse its slices.
type Record struct {
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    []Header
	Tag        string

	// decoded is nil if the spout has no format.
	decoded *decoded
}

// Header is a header of a record. Several headers may have the same key.
type Header struct {
	Key   string
	Value []byte
}

func (r *Record) size() int {
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return bytes
}

// Add adds a spout with this id to the topology, and declares its default stream and its [connector.DeadStream]. Each
// task calls open when it starts, and again after each restart or rollback.
//
// invalid is an error in the connector's own settings, or nil. It is reported when the topology is run or submitted.
func Add(t *topology.Topology, id string, reading connector.Reading, invalid error, open func(*topology.Task) (Log, error)) *topology.SpoutSpec {
	fields, deadFields, fieldsErr := streamFields(reading)
	_, startErr := startTime(reading.From)
	findTime, timeErr := timeFinderOf(reading)
	if reading.Attempts < 0 || reading.MaxUncommitted < 0 {
		invalid = errors.New("attempts and max_uncommitted cannot be negative")
	}
	(*blueprint.Blueprint)(t).AddConnectorError(id, cmp.Or(invalid, fieldsErr, startErr, timeErr))
	spec := t.Spout(id, func() topology.Spout { return &spout{settings: reading, findTime: findTime, open: open} })
	component := (*blueprint.Blueprint)(t).Component(id)
	component.Source.Partitioned = true
	component.PayloadTime, component.Decodes = findTime != nil, hasFormat(reading)
	return spec.
		Emits(fields...).Stream(connector.DeadStream, deadFields...).Set(conf.SpoutReadsPeriods.Name, true)
}

// startTime returns the time that a start names. It returns the zero time for committed, earliest and latest.
func startTime(s connector.Start) (t time.Time, err error) {
	if !slices.Contains([]connector.Start{"", connector.Committed, connector.Earliest, connector.Latest}, s) {
		t, err = time.Parse(time.RFC3339, string(s))
		if err != nil {
			return t, fmt.Errorf("from must be committed, earliest, latest or a time such as 2026-01-31T12:00:00Z, not %q", s)
		}
	}
	return t, nil
}
