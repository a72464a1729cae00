package shellwire

import (
	"slices"

	"github.com/gale/gale/internal/engine/value"
)

// A child receives timestamps and decimals as text, and in JSON it receives bytes as a list of numbers. This file
// lets the parent restore their kinds when the child emits them again.

// LosesKind reports whether v is or holds bytes, a timestamp or a decimal.
func LosesKind(v value.Value) bool {
	switch v.Kind() {
	case value.KindBytes, value.KindTimestamp, value.KindDecimal:
		return true
	case value.KindList, value.KindMap:
		return slices.ContainsFunc(v.Items(), LosesKind)
	}
	return false
}

// SentKinds records the values that a child was sent in one place: a field, a member of a map, or the items of a
// list. Positions in lists do not count, since a child may filter or sort them.
type SentKinds struct {
	hasBytes, hasList bool
	// byText has the timestamps and decimals, and byContent the bytes.
	byText, byContent map[string]value.Value
	items             *SentKinds
	members           map[string]*SentKinds
}

func put[V any](m *map[string]V, key string, v V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = v
}

// Add records a value that was sent in this place.
func (k *SentKinds) Add(sent value.Value) {
	switch sent.Kind() {
	case value.KindBytes:
		k.hasBytes = true
		put(&k.byContent, sent.Text(), sent)
	case value.KindTimestamp, value.KindDecimal:
		put(&k.byText, textOf(sent), sent)
	case value.KindList:
		k.hasList = true
		if k.items == nil {
			k.items = new(SentKinds)
		}
		for _, item := range sent.Items() {
			k.items.Add(item)
		}
	case value.KindMap:
		for pair := range slices.Chunk(sent.Items(), 2) {
			name := textOf(pair[0])
			if k.members[name] == nil {
				put(&k.members, name, new(SentKinds))
			}
			k.members[name].Add(pair[1])
		}
	}
}

// Restore returns emitted with the kinds that were sent in the same places, wherever its content fits them.
func (k *SentKinds) Restore(emitted value.Value) value.Value {
	if k == nil {
		return emitted
	}
	switch emitted.Kind() {
	case value.KindString:
		if sent, ok := k.byText[emitted.Text()]; ok {
			return sent
		}
	case value.KindList:
		return k.restoreList(emitted)
	case value.KindMap:
		items := emitted.Items()
		return value.Collection(value.KindMap, len(items), func(i int) value.Value {
			if i%2 == 0 {
				return items[i]
			}
			return k.members[textOf(items[i-1])].Restore(items[i])
		})
	}
	return emitted
}

func (k *SentKinds) restoreList(emitted value.Value) value.Value {
	if k.hasBytes {
		bytes, fits := AsBytes(emitted)
		// If both bytes and lists were sent in this place, only the content can tell which this is.
		if _, wasSent := k.byContent[bytes.Text()]; fits && (wasSent || !k.hasList) {
			return bytes
		}
	}
	items := emitted.Items()
	return value.Collection(value.KindList, len(items), func(i int) value.Value { return k.items.Restore(items[i]) })
}

// AsBytes returns the bytes that a list of numbers from 0 to 255 stands for.
func AsBytes(list value.Value) (_ value.Value, ok bool) {
	if list.Kind() != value.KindList {
		return value.Value{}, false
	}
	var bytes []byte
	for _, item := range list.Items() {
		if item.Kind() != value.KindInt32 && item.Kind() != value.KindInt64 || uint64(item.Int()) > 255 {
			return value.Value{}, false
		}
		bytes = append(bytes, byte(item.Int()))
	}
	return value.Text(value.KindBytes, string(bytes)), true
}
