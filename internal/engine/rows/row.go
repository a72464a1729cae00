// Package rows stores tuples in keyed state, for joins and rankings. A [Row] is one stored tuple, and a [Buffer] has the
// rows of one key on both sides of a join.
//
// Rows are stored encoded. That copies their strings out of the batches that they came in, gives the collector nothing
// to scan, and makes a checkpoint of them a copy of bytes.
package rows

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// A Row is an encoded tuple. It is valid MessagePack, so that a dump of state can show it:
//
//	[time, length:32 schema:31 matched:1, [fields...]]
//
// The time is in Unix nanoseconds. Only the matched bit ever changes, so decoded strings can point into a row.
type Row []byte

const (
	timeAt, lengthAt, schemaAt, widthAt, headerBytes = 2, 11, 15, 20, 22

	mpArray3, mpInt64, mpArray16 = 0x93, 0xd3, 0xdc
)

var be = binary.BigEndian

// Append adds a row to buf.
func Append(buf []byte, at instant.T, schema Schema, values []value.Value) []byte {
	start := len(buf)
	buf = be.AppendUint64(append(buf, mpArray3, mpInt64), uint64(at^instant.Epoch))
	buf = be.AppendUint64(append(buf, mpInt64), uint64(schema)<<1)
	buf = valuewire.AppendAll(be.AppendUint16(append(buf, mpArray16), uint16(len(values))), values)
	be.PutUint32(buf[start+lengthAt:], uint32(len(buf)-start))
	return buf
}

// first returns the first of several rows.
func first(rows []byte) Row { return rows[:be.Uint32(rows[lengthAt:])] }

var errDamaged = errors.New("a stored row is damaged")

// Check returns an error unless data is one whole row.
func Check(data []byte) error {
	if len(data) < headerBytes || data[0] != mpArray3 || int(be.Uint32(data[lengthAt:])) != len(data) {
		return errDamaged
	}
	return nil
}

// Time returns the row's event time, or 0.
func (r Row) Time() instant.T { return instant.T(be.Uint64(r[timeAt:])) ^ instant.Epoch }

// Schema identifies the names of the row's fields.
func (r Row) Schema() Schema { return Schema(be.Uint32(r[schemaAt:]) >> 1) }

// Matched reports whether a join has found a partner for the row.
func (r Row) Matched() bool { return r[schemaAt+3]&1 != 0 }

// SetMatched must be called only on a row of an entry that is marked as changed.
func (r Row) SetMatched() { r[schemaAt+3] |= 1 }

// Fields has the values of a row or a tuple. It decodes a row only as far as it is read, since a ranking or a join often
// needs few of the fields.
type Fields struct {
	// Decoded has the first values.
	Decoded []value.Value
	row     Row
	width   int
	decoder valuewire.Decoder
	room    []value.Value
}

// SetValues makes f the fields of a tuple.
func (f *Fields) SetValues(values []value.Value) {
	f.Decoded, f.row, f.width = values, nil, len(values)
}

// SetRow makes f the fields of a row. If f has that row already, it keeps what it has decoded, and reports false.
func (f *Fields) SetRow(row Row) (changed bool) {
	if len(f.row) > 0 && &f.row[0] == &row[0] {
		return false
	}
	f.row, f.width = row, int(be.Uint16(row[widthAt:]))
	if cap(f.room) < f.width {
		f.room = make([]value.Value, f.width)
	}
	f.Decoded = f.room[:0]
	f.decoder.ResetShared(row[headerBytes:])
	return true
}

// Decode makes Decoded have the first n values, or all if there are fewer.
func (f *Fields) Decode(n int) error {
	from, to := len(f.Decoded), min(n, f.width)
	if to <= from {
		return nil
	}
	f.decoder.Values(f.Decoded[from:to])
	if f.decoder.ErrorText != "" || to == f.width && f.decoder.More() {
		return errDamaged
	}
	f.Decoded = f.Decoded[:to]
	return nil
}

// A Schema is a checksum of the names of a stream's fields. It keeps a row from being read under the wrong names after
// the code has changed.
type Schema uint32

// SchemaOf returns the schema of these fields.
func SchemaOf(fields []string) Schema {
	return Schema(crc32.ChecksumIEEE([]byte(strings.Join(fields, "\x00"))) >> 1)
}
