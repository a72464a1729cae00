// Package source is the spout for any queue of numbered records in partitions.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/blueprint"
	"github.com/gale/gale/topology"
)

// Log is a client of one queue. A position is the offset of the next record to read.
// Poll is called on one goroutine, and the other methods on a second.
type Log interface {
	// Describe returns what a partition's name stands for. Rank decides which task reads it,
	// so it depends on the name alone. Neighbours should have consecutive ranks.
	Describe(name string) (topic string, partition topology.Value, rank uint32)
	// Bounds lists the partitions that pass the filter. With an error it may still return some.
	Bounds(ctx context.Context, mine func(name string) bool) (map[string]Bounds, error)
	// PositionsAt returns, for each partition, that of its first record from this time on, or else its end.
	PositionsAt(ctx context.Context, names []string, t time.Time) (map[string]int64, error)
	// Committed leaves out partitions without a commit. With own, only those of this very topology count.
	Committed(ctx context.Context, names []string, own bool) (map[string]int64, error)
	Commit(ctx context.Context, positions map[string]int64) error
	// Read makes Poll return a partition's records from this position on. Drop ends that.
	Read(name string, position int64)
	Drop(name string)
	// Poll waits until there is something to return, or ctx ends. With an error it may still return some.
	Poll(ctx context.Context) ([]Chunk, error)
	Close()
}

// Bounds are the first and the last position of a partition.
type Bounds struct{ First, End int64 }

// Chunk is a run of one partition's records.
type Chunk struct {
	Partition string
	Records   []Record
	// Next is the position after them, and after any that are not meant for readers.
	Next int64
	// OutOfRange says instead that the position does not exist. The partition is not read on until the next Read.
	OutOfRange bool
}

// Record is one message. A nil key or value is emitted as null.
type Record struct {
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Tag        string
}

var allFields = []string{"topic", "partition", "offset", "key", "value", "tag", "time"}

// Add adds a spout, whose tasks each open a log. invalid is what is wrong with the log's own settings.
func Add(t *topology.Topology, id string, reading connector.Reading, invalid error, open func(*topology.Task) (Log, error)) *topology.SpoutSpec {
	fields := reading.Fields
	if len(fields) == 0 {
		fields = allFields[:5]
	}
	_, fieldsErr := columnsOf(fields)
	_, startErr := startTime(reading.From)
	findTime, timeErr := timeFinderOf(reading)
	if reading.Attempts < 0 || reading.MaxUncommitted < 0 {
		invalid = errors.New("attempts and max_uncommitted cannot be negative")
	}
	(*blueprint.Blueprint)(t).RefuseConnector(id, cmp.Or(invalid, fieldsErr, startErr, timeErr))
	spec := t.Spout(id, func() topology.Spout { return &spout{reading: reading, findTime: findTime, open: open} })
	(*blueprint.Blueprint)(t).Component(id).PayloadTime = findTime != nil
	return spec.
		Emits(fields...).Stream(connector.DeadStream, fields...).Set(conf.SpoutReadsPeriods.Name, true).Set(conf.SpoutPartitioned.Name, true)
}

// columnsOf finds fields in allFields.
func columnsOf(fields []string) (columns []int, _ error) {
	for _, field := range fields {
		if columns = append(columns, slices.Index(allFields, field)); !slices.Contains(allFields, field) {
			return nil, fmt.Errorf("a record has no field %q, only %q", field, allFields)
		}
	}
	return columns, nil
}

// startTime is zero for a start that is no time.
func startTime(s connector.Start) (t time.Time, err error) {
	if !slices.Contains([]connector.Start{"", connector.Committed, connector.Earliest, connector.Latest}, s) {
		if t, err = time.Parse(time.RFC3339, string(s)); err != nil {
			return t, fmt.Errorf("from must be committed, earliest, latest or a time such as 2026-01-31T12:00:00Z, not %q", s)
		}
	}
	return t, nil
}
