package shellwire

import (
	"slices"

	"github.com/gale/gale/internal/value"
)

// A child sees timestamps and decimals as text, and in JSON bytes as a list of numbers. The
// functions here let its parent give them back their kinds when the child passes them on.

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

// Restore returns emitted with the kinds that sent has in the same places, wherever its content fits them.
func Restore(emitted, sent value.Value) value.Value {
	switch kinds := [2]value.Kind{sent.Kind(), emitted.Kind()}; kinds {
	case [2]value.Kind{value.KindBytes, value.KindList}:
		if bytes, ok := AsBytes(emitted); ok {
			return bytes
		}
	case [2]value.Kind{value.KindTimestamp, value.KindString}, [2]value.Kind{value.KindDecimal, value.KindString}:
		if emitted.Text() == textOf(sent) {
			return sent
		}
	case [2]value.Kind{value.KindList, value.KindList}:
		if items := emitted.Items(); len(items) == len(sent.Items()) {
			return value.Collection(value.KindList, len(items), func(i int) value.Value { return Restore(items[i], sent.Items()[i]) })
		}
	case [2]value.Kind{value.KindMap, value.KindMap}:
		return restoreMap(emitted.Items(), sent)
	}
	return emitted
}

func restoreMap(items []value.Value, sent value.Value) value.Value {
	sentItems := sent.Items()
	return value.Collection(value.KindMap, len(items), func(i int) value.Value {
		if i%2 == 0 {
			return items[i]
		}
		// Most children keep the order, which spares a search for each key.
		if i < len(sentItems) && value.Equal(items[i-1], sentItems[i-1]) {
			return Restore(items[i], sentItems[i])
		}
		before, _ := value.Lookup(sent, items[i-1])
		return Restore(items[i], before)
	})
}

// AsBytes returns the bytes that a list of numbers from 0 to 255 stands for.
func AsBytes(list value.Value) (_ value.Value, ok bool) {
	if list.Kind() != value.KindList {
		return value.Value{}, false
	}
	var bytes []byte
	for _, item := range list.Items() {
		if item.Kind() != value.KindInt32 || uint64(item.Int()) > 255 {
			return value.Value{}, false
		}
		bytes = append(bytes, byte(item.Int()))
	}
	return value.Text(value.KindBytes, string(bytes)), true
}
