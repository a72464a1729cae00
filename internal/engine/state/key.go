package state

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/gale/gale/internal/engine/keyhash"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/internal/java/javahash"
)

// Key is what a tuple was grouped by. Its hash gives the task that it belongs to, at any parallelism.
type Key struct {
	value value.Value
	form  byte
	// part tells apart the entries over which a large value is spread. It is 0 for the key's own entry.
	part uint32
}

// A stored key is a byte for its form, followed by its encoded value. A key of one string is stored bare, as just
// its text, unless it is empty or its first byte could be taken for a form. A part has partPrefix and its number in
// four bytes ahead of that.
const (
	formField byte = iota
	formFields
	formTask

	// partPrefix is formFields and a byte that MessagePack never uses.
	partPrefix = "\x01\xc1"
)

// FieldKey is the key of a grouping by one field.
func FieldKey(v value.Value) Key { return Key{value: v} }

// FieldsKey is the key of a grouping by several fields.
func FieldsKey(list value.Value) Key { return Key{value: list, form: formFields} }

// TaskKey is the key of all tuples that reach the bolt's task with this index by any other grouping.
func TaskKey(index int) Key { return Key{value: value.Int32(int32(index)), form: formTask} }

// Task returns the index in a key from TaskKey.
func (k Key) Task() (index int, ok bool) { return int(k.value.Int()), k.form == formTask }

// WithPart returns the key of one of the further entries that belong to this key. They all have the same task.
func (k Key) WithPart(part uint32) Key {
	k.part = part
	return k
}

// Part returns the number from WithPart.
func (k Key) Part() uint32 { return k.part }

// Widened returns the key with an Int64 in place of each field that is an Int32.
func (k Key) Widened() Key {
	widen := func(i int) value.Value {
		if field := k.Field(i); field.Kind() == value.KindInt32 {
			return value.Int64(field.Int())
		}
		return k.Field(i)
	}
	if k.form == formField {
		return FieldKey(widen(0))
	}
	return FieldsKey(value.Collection(value.KindList, k.Len(), widen))
}

// Len is the number of fields.
func (k Key) Len() int {
	if k.form == formField {
		return 1
	}
	return len(k.fields())
}

// Field returns one of the key's fields.
func (k Key) Field(i int) value.Value {
	if k.form == formField && i == 0 {
		return k.value
	}
	if uint(i) >= uint(k.Len()) {
		panic(fmt.Sprintf("there is no field %d in a key of %d fields; a key has those of the bolt's fields grouping", i, k.Len()))
	}
	return k.fields()[i]
}

func (k Key) fields() []value.Value {
	if k.form == formTask {
		return nil
	}
	return k.value.Items()
}

// javaHash is the hash by which Storm's fields grouping routes the key.
func (k Key) javaHash() int32 {
	if k.form == formField {
		return 31 + javahash.Value(k.value)
	}
	return javahash.Value(k.value)
}

// order returns the number by which files sort the key, whose stored form is given too. Its high half is the key's
// range hash, or 0 for a task's key, and the low half tells keys apart that share that.
func (k Key) order(stored []byte) uint64 {
	hash := keyhash.Seed
	switch k.form {
	case formField:
		hash = hash.Add(k.value)
	case formFields:
		for _, field := range k.value.Items() {
			hash = hash.Add(field)
		}
	default:
		return xxhash.Sum64(stored) >> 32
	}
	return uint64(hash.Position())<<32 | uint64(uint32(hash)+k.part*0x9e3779b9)
}

func isBare(first byte) bool { return first > formTask }

func (k Key) append(buf []byte) []byte {
	if k.part != 0 {
		buf = be.AppendUint32(append(buf, partPrefix...), k.part)
	}
	if k.form == formField && k.value.IsString() {
		if text := k.value.Text(); text != "" && isBare(text[0]) {
			return append(buf, text...)
		}
	}
	return valuewire.Append(append(buf, k.form), k.value)
}

// ParseKey reads a stored key. The result shares no memory with it.
func ParseKey(stored []byte) (Key, error) {
	var part uint32
	if isPart(stored) {
		part, stored = be.Uint32(stored[len(partPrefix):]), stored[len(partPrefix)+4:]
	}
	if len(stored) == 0 || isBare(stored[0]) {
		return FieldKey(value.String(string(stored))).WithPart(part), nil
	}
	v, err := valuewire.Decode(stored[1:])
	if err == nil && stored[0] == formFields && v.Kind() != value.KindList {
		err = fmt.Errorf("a key of several fields is a %v", v.Kind())
	}
	return Key{v, stored[0], part}, err
}

func isPart(stored []byte) bool {
	return len(stored) > len(partPrefix)+4 && string(stored[:len(partPrefix)]) == partPrefix
}

func mustParseKey(stored []byte) Key {
	k, err := ParseKey(stored)
	check(err)
	return k
}

// check crashes the task on an error, since its state cannot be trusted afterwards.
func check(err error) {
	if err != nil {
		panic(fmt.Errorf("keyed state: %w", err))
	}
}
