package state

import (
	"fmt"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/internal/java/javahash"
)

// Key is what a tuple was grouped by. It knows which task that leads to, at any parallelism.
type Key struct {
	value value.Value
	form  byte
}

// A stored key is its form and its value. One string is stored bare, unless it begins like a form.
const (
	formField byte = iota
	formFields
	formTask
)

// FieldKey is the key of a grouping by one field.
func FieldKey(v value.Value) Key { return Key{value: v} }

// FieldsKey is the key of a grouping by several.
func FieldsKey(list value.Value) Key { return Key{list, formFields} }

// TaskKey is the key of all that reaches a bolt's task with this index by another grouping.
func TaskKey(index int) Key { return Key{value.Int32(int32(index)), formTask} }

// Len is the number of fields.
func (k Key) Len() int {
	if k.form == formField {
		return 1
	}
	return len(k.fields())
}

// Field returns one of them.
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

// hash leads to the key's task, modulo the number of tasks.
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

// check crashes the task. Its state is of no use after an error.
func check(err error) {
	if err != nil {
		panic(fmt.Errorf("keyed state: %w", err))
	}
}
