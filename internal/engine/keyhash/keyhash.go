// Package keyhash has the hash by which a fields grouping reaches a bolt with keyed state.
//
// Storm takes Java's hash modulo the number of tasks, so a change of that number scatters each task's keys over all
// others. Here each task has one range of the hash, as it has a range of key groups in Flink. State is stored in the
// order of the hash, so a task restores only the files of its own range.
//
// Checkpoints store these hashes, so they must never change.
package keyhash

import (
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Hash is the hash of a key's first fields.
type Hash uint64

// Seed is the hash of no fields.
const Seed Hash = 0x243f6a8885a308d3

// Add returns the hash with one more field. An Int32 counts as the equal Int64, so that a join gets both at one task.
func (h Hash) Add(field value.Value) Hash {
	switch kind := field.Kind(); kind {
	case value.KindString:
		return h.mix(xxhash.Sum64String(field.Text()))
	case value.KindInt32, value.KindInt64:
		return h.mix(uint64(field.Int()))
	case value.KindList:
		for _, item := range field.Items() {
			h = h.Add(item)
		}
		return h.mix(uint64(kind))
	case value.KindMap:
		// The order of the entries does not count, as in Java.
		var sum Hash
		for items := field.Items(); len(items) > 0; items = items[2:] {
			sum += Seed.Add(items[0]).Add(items[1])
		}
		return h.mix(uint64(sum))
	default:
		var room [32]byte
		return h.mix(xxhash.Sum64(valuewire.Append(room[:0], field)))
	}
}

// mix is the finalizer of SplitMix64.
func (h Hash) mix(n uint64) Hash {
	x := bits.RotateLeft64(uint64(h), 27) ^ n
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return Hash(x ^ x>>31)
}

// Position is the part of the hash that decides the task. It is never 0, which is left for state that has no key.
func (h Hash) Position() uint32 { return max(uint32(h>>32), 1) }

// Task returns the index of the task whose range has a position.
func Task(position uint32, tasks int) int { return int(uint64(position) * uint64(tasks) >> 32) }

// Range returns the first and the last position of a task.
func Range(index, tasks int) (first, last uint32) {
	start := func(index int) uint64 { return (uint64(index)<<32 + uint64(tasks) - 1) / uint64(tasks) }
	return uint32(start(index)), uint32(min(start(index+1)-1, math.MaxUint32))
}
