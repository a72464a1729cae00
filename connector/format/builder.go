package format

import (
	"fmt"
	"slices"

	"github.com/gale/gale/topology"
)

// These are the limits of a tuple.
const (
	maxDepth = 100
	maxBytes = 32 << 20
)

type limitError string

func (e limitError) Error() string { return string(e) }

const (
	errTooDeep  limitError = "the payload nests deeper than the 100 levels that a tuple may have"
	errTooLarge limitError = "the payload holds more than the 32 MiB that a tuple may have"
)

// A builder builds the lists and maps of one payload, within the limits of a tuple. Its memory grows with the items
// that are really present, and never with a count that the payload declares.
type builder struct {
	items       []topology.Value
	depth, size int
}

func (b *builder) reset() {
	const keptItems = 4096
	b.drop(0)
	if cap(b.items) > keptItems {
		b.items = nil
	}
	b.depth, b.size = 0, 0
}

// begin starts a list or a map. Pass its result to endList, endMap or endObject.
func (b *builder) begin() (start int, err error) {
	b.depth++
	if b.depth > maxDepth {
		return 0, errTooDeep
	}
	return len(b.items), nil
}

func (b *builder) add(items ...topology.Value) error {
	b.items = append(b.items, items...)
	return b.countSize(items...)
}

// countSize adds items to the payload's size. The contents of a list or a map have already been counted.
func (b *builder) countSize(items ...topology.Value) error {
	for _, v := range items {
		if v.Kind() == topology.KindList || v.Kind() == topology.KindMap {
			v = topology.Value{}
		}
		b.size += v.Size()
	}
	if b.size > maxBytes {
		return errTooLarge
	}
	return nil
}

func (b *builder) endList(start int) topology.Value {
	defer b.drop(start)
	b.depth--
	return topology.List(b.items[start:]...)
}

func (b *builder) endMap(start int) topology.Value {
	defer b.drop(start)
	b.depth--
	return topology.Map(b.items[start:]...)
}

// endObject is endMap for string keys that may repeat. The last value counts, as in Java and Python.
func (b *builder) endObject(start int) topology.Value {
	const fewEntries = 16
	var indexes map[string]int
	if len(b.items)-start > 2*fewEntries {
		indexes = map[string]int{}
	}
	end := start
	for i := start; i < len(b.items); i += 2 {
		key := b.items[i].String()
		at, seen := indexes[key]
		for j := start; indexes == nil && j < end && !seen; j += 2 {
			at, seen = j, b.items[j].String() == key
		}
		if !seen {
			at, end = end, end+2
		}
		if indexes != nil {
			indexes[key] = at
		}
		b.items[at], b.items[at+1] = b.items[i], b.items[i+1]
	}
	b.drop(end)
	return b.endMap(start)
}

func (b *builder) drop(start int) { b.items = slices.Delete(b.items, start, len(b.items)) }

// inMember prefixes an error with the name of the member where it has occurred. A limit applies to the whole payload,
// so its error gets no prefix.
func inMember(name string, err error) error {
	if _, isLimit := err.(limitError); isLimit || err == nil { //nolint:errorlint // A limitError is never wrapped.
		return err
	}
	return fmt.Errorf("%.100s: %w", name, err)
}
