package state

import (
	"fmt"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/internal/java/javahash"
)

// Key is what a tuple was grouped by. Its hash gives the task that it belongs to, at any parallelism.
type Key struct {
	value value.Value
	form  byte
}

// A stored key is a byte for its form, followed by its encoded value. A key of one string is stored bare, as just
// its text, unless it is empty or its first byte could be taken for a form.
const (
	formField byte = iota
	formFields
	formTask
)

// FieldKey is the key of a grouping by one field.
func FieldKey(v value.Value) Key { return Key{value: v} }

// FieldsKey is the key of a grouping by several fields.
func FieldsKey(list value.Value) Key { return Key{list, formFields} }

// TaskKey is the key of all tuples that reach the bolt's task with this index by any other grouping.
func TaskKey(index int) Key { return Key{value.Int32(int32(index)), formTask} }

// Task returns the index in a key from TaskKey.
func (k Key) Task() (index int, ok bool) { return int(k.value.Int()), k.form == formTask }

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

// hash is the hash by which a fields grouping routes the key.
func (k Key) hash() int32 {
	if k.form == formField {
		return 31 + javahash.Value(k.value)
	}
	return javahash.Value(k.value)
}

func isBare(text string) bool { return text != "" && text[0] > formTask }

func isSingleField(stored []byte) bool { return stored[0] != formFields && stored[0] != formTask }

func (k Key) bare() (string, bool) {
	if k.form != formField || !k.value.IsString() {
		return "", false
	}
	return k.value.Text(), isBare(k.value.Text())
}

func (k Key) append(buf []byte) []byte {
	if text, ok := k.bare(); ok {
		return append(buf, text...)
	}
	return valuewire.Append(append(buf, k.form), k.value)
}

// ParseKey reads a stored key.
func ParseKey(stored string) (Key, error) {
	if isBare(stored) || stored == "" {
		return FieldKey(value.String(stored)), nil
	}
	v, err := valuewire.Decode([]byte(stored[1:]))
	if err == nil && stored[0] == formFields && v.Kind() != value.KindList {
		err = fmt.Errorf("a key of several fields is a %v", v.Kind())
	}
	return Key{v, stored[0]}, err
}

func mustParseKey(stored string) Key {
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
