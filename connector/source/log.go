// Package source is the kit for a spout that reads a queue of numbered records in partitions.
//
// The kit shares the partitions among the tasks, decodes, retries, commits, takes part in checkpoints, and keeps
// watermarks. A connector implements [Log] and calls [Add]. docs/writing-connectors.md is the guide.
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

// Log is a client of one queue. Poll is called on one goroutine, and the other methods, one at a time, on others.
// Describe, Read and Drop must not block.
type Log interface {
	// Describe returns what a partition's name stands for. Rank decides which task reads it,
	// so it depends on the name alone. Neighbours should have consecutive ranks.
	Describe(name string) (topic string, partition topology.Value, rank uint32)
	// Bounds lists the partitions that pass the filter. With an error it may still return some.
	Bounds(ctx context.Context, mine func(name string) bool) (map[string]Bounds, error)
	// OffsetsAt returns, for each partition, that of its first record from this time on, or else its end.
	OffsetsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error)
	// Committed leaves out partitions without a commit. With own, only those of this very topology count.
	Committed(ctx context.Context, names []string, own bool) (map[string]Position, error)
	Commit(ctx context.Context, positions map[string]Position) error
	// Read makes Poll return a partition's records from this position on. Drop ends that.
	Read(name string, from Position)
	Drop(name string)
	// Poll waits until there is something to return, or ctx ends. With an error it may still return some.
	Poll(ctx context.Context) ([]Chunk, error)
	Close()
}

// Position is where to go on in a partition.
type Position struct {
	// Offset is that of the next record to read.
	Offset int64
	// LeaderEpoch is that of the record before.
	LeaderEpoch LeaderEpoch
}

// LeaderEpoch tells apart records that have had the same offset, before and after a queue has lost its last ones.
// It is 0 if unknown, as in any queue without the like of Kafka's leader epochs.
type LeaderEpoch int32

// Bounds are the offset of a partition's first record, and that after its last.
type Bounds struct {
	First, End int64
	// ID, if the queue has one, changes when the partition is deleted and made anew. That is then read from its start.
	ID string
}

// Chunk is a run of one partition's records.
type Chunk struct {
	Partition string
	Records   []Record
	// Next is the position after them, and after any that are not meant for readers. Its epoch is that of them all.
	Next Position
	// OutOfRange says instead that the position does not exist, and Truncated that the queue has
	// lost its records from Next on. In either case the partition is not read on until the next Read.
	OutOfRange, Truncated bool

	// generation is the partition's at the time of the fetch.
	generation int
}

// Record is one message. A nil key or value is emitted as null, and a nil value is a tombstone.
type Record struct {
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    []Header
	Tag        string

	// decoded is nil without a format.
	decoded *decoded
}

// Header is one of a record's. Keys may repeat.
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

// Add adds a spout, whose tasks each open a log. invalid is what is wrong with the log's own settings, or nil.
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

// startTime is zero for a start that is no time.
func startTime(s connector.Start) (t time.Time, err error) {
	if !slices.Contains([]connector.Start{"", connector.Committed, connector.Earliest, connector.Latest}, s) {
		t, err = time.Parse(time.RFC3339, string(s))
		if err != nil {
			return t, fmt.Errorf("from must be committed, earliest, latest or a time such as 2026-01-31T12:00:00Z, not %q", s)
		}
	}
	return t, nil
}
