// Package lsm is a log-structured merge tree whose files are also the files of incremental checkpoints. Start reading
// at [Tree].
//
// Records are sorted by a hash of their key, and not by the key. That is all that keyed state needs, and it has three
// gains over a general store. Sorting and merging compare integers. The index of a file is an array of integers. And
// each task owns a range of hashes, so after a rescale it reads only the files that overlap its range.
//
// A [Segment] is one immutable file of sorted records. A run is a list of segments whose ranges rise and do not
// overlap. A tree is a list of runs, and of two records with the same key, that of the later run counts.
package lsm

import (
	"encoding/binary"
	"errors"

	"github.com/gale/gale/internal/engine/instant"
)

// Record is one key's value, or its deletion. In a file it is:
//
//	order:8 head:uvarint key [due:8] length:uvarint value
//
// Integers are big-endian. The head is the key's length times four, plus the flags below.
type Record struct {
	// Order is what records are sorted by. Those with the same order are sorted by their keys.
	Order      uint64
	Key, Value []byte
	Due        instant.T
	Deleted    bool
}

const (
	flagDeleted = 1 << iota
	flagDue
	flagBits = iota
)

var be = binary.BigEndian

var errTruncated = errors.New("a record of keyed state is cut short")

// maxBytes bounds the size of the encoded record.
func (r *Record) maxBytes() int { return 2*8 + 2*binary.MaxVarintLen32 + len(r.Key) + len(r.Value) }

func (r *Record) append(buf []byte) []byte {
	head := uint64(len(r.Key)) << flagBits
	if r.Deleted {
		head |= flagDeleted
	}
	if r.Due != 0 {
		head |= flagDue
	}
	buf = append(binary.AppendUvarint(be.AppendUint64(buf, r.Order), head), r.Key...)
	if r.Due != 0 {
		buf = be.AppendUint64(buf, uint64(r.Due))
	}
	return append(binary.AppendUvarint(buf, uint64(len(r.Value))), r.Value...)
}

// parse reads the first record of data, and returns its length, or 0 if data ends within it. The record's slices point
// into data.
func (r *Record) parse(data []byte) int {
	const shortest = 10
	if len(data) < shortest {
		return 0
	}
	r.Order, r.Due = be.Uint64(data), 0
	head, rest := uvarint(data[8:])
	if head>>flagBits >= uint64(len(rest)) {
		return 0
	}
	r.Key, rest, r.Deleted = rest[:head>>flagBits], rest[head>>flagBits:], head&flagDeleted != 0
	if head&flagDue != 0 {
		if len(rest) <= 8 {
			return 0
		}
		r.Due, rest = instant.T(be.Uint64(rest)), rest[8:]
	}
	length, rest := uvarint(rest)
	if length > uint64(len(rest)) {
		return 0
	}
	r.Value = rest[:length]
	return len(data) - len(rest) + int(length)
}

// uvarint returns a number that fits no data if the number itself is cut short. data is not empty.
func uvarint(data []byte) (uint64, []byte) {
	if data[0] < 0x80 {
		return uint64(data[0]), data[1:]
	}
	n, size := binary.Uvarint(data)
	if size <= 0 {
		return ^uint64(0), nil
	}
	return n, data[size:]
}

// Records is a list of encoded records.
type Records []byte

// Add copies a record.
func (l *Records) Add(r *Record) { *l = r.append(*l) }

// All yields each record, which is valid until the next.
func (l Records) All(yield func(*Record) bool) {
	if len(l) == 0 {
		return
	}
	for r := new(Record); len(l) > 0; {
		l = l[r.parse(l):]
		if !yield(r) {
			return
		}
	}
}
