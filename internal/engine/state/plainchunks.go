package state

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/gale/gale/internal/engine/instant"
)

// Record is one entry of a plain chunk. Such a chunk holds tuples in flight or dead letters, and in format 1 it also held
// keyed state. A record is:
//
//	hash:4 due:8 length:uvarint key length:uvarint value
//
// Integers are big-endian, and the value is MessagePack.
type Record struct {
	// Hash is Java's hash of the key.
	Hash       int32
	Due        instant.T
	Key, Value []byte
}

var be = binary.BigEndian

// EachRecord calls each for the records of a chunk. Their slices point into data.
func EachRecord(data []byte, each func(Record) error) error {
	truncated := false
	field := func() (f []byte) {
		size, n := binary.Uvarint(data)
		truncated = truncated || n <= 0 || size > uint64(len(data)-n)
		if !truncated {
			f, data = data[n:][:size], data[n:][size:]
		}
		return f
	}
	for len(data) >= 12 {
		r := Record{Hash: int32(be.Uint32(data)), Due: instant.T(be.Uint64(data[4:]))}
		data = data[12:]
		r.Key, r.Value = field(), field()
		if truncated || len(r.Key) == 0 {
			return errTruncated
		}
		if err := each(r); err != nil {
			return err
		}
	}
	if len(data) > 0 {
		return errTruncated
	}
	return nil
}

var errTruncated = errors.New("a record of keyed state is cut short")

// ChunkWriter takes a table's encoded records, a few megabytes at a time. It must not keep the slice.
type ChunkWriter func(table string, records []byte, keys int) error

const chunkBytes = 4 << 20

// chunk collects records for one call of a ChunkWriter.
type chunk struct {
	records []byte
	keys    int
}

func (c *chunk) add(k Key, value []byte) {
	key := k.append(nil)
	c.records = be.AppendUint64(be.AppendUint32(c.records, uint32(k.javaHash())), 0)
	c.records = append(binary.AppendUvarint(c.records, uint64(len(key))), key...)
	c.records = append(binary.AppendUvarint(c.records, uint64(len(value))), value...)
	c.keys++
}

// WriteRecords writes records that belong to no Store as if they were the content of a table. Keys may repeat.
func WriteRecords(table string, records iter.Seq2[Key, []byte], write ChunkWriter) error {
	var c chunk
	for key, value := range records {
		c.add(key, value)
		if len(c.records) >= chunkBytes {
			if err := write(table, c.records, c.keys); err != nil {
				return err
			}
			c = chunk{records: c.records[:0]}
		}
	}
	if c.keys == 0 {
		return nil
	}
	return write(table, c.records, c.keys)
}
