package state

import (
	"github.com/gale/gale/internal/engine/keyhash"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/java/javahash"
)

// ByRange is the scheme of package keyhash.
const ByRange javahash.Scheme = "range"

// A Share is the keys that belong to one of a bolt's tasks.
type Share struct {
	Index, Tasks int
	Scheme       javahash.Scheme
}

// Has reports whether a key belongs to the task.
func (s Share) Has(k Key) bool {
	if s.Scheme != ByRange {
		return s.Scheme.Task(k.javaHash(), k.form == formField, s.Tasks) == s.Index
	} else if index, isTask := k.Task(); isTask {
		return index%s.Tasks == s.Index
	}
	return keyhash.Task(uint32(k.order(nil)>>32), s.Tasks) == s.Index
}

// MayBeIn reports whether a segment can have keys of the task.
func (s Share) MayBeIn(segment lsm.Segment) bool {
	first, last := keyhash.Range(s.Index, s.Tasks)
	from, to := uint32(segment.First>>32), uint32(segment.Last>>32)
	hasTaskKeys := from == 0
	return s.Scheme != ByRange || hasTaskKeys || from <= last && to >= first
}
