package managed

import (
	"slices"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// keyCodec converts between keys and their form in a child: the value of a single field, or else a list of the fields.
//
// A key's kinds decide its task, and a child cannot tell an Int32 from an Int64, or a list from several fields. So the
// codec remembers each key that it could not rebuild, for as long as that key may have state.
type keyCodec struct {
	info *taskinfo.Info
	// aliases has those keys, by the typed JSON of their form. touched names those that were used since the last save.
	aliases map[string]state.Key
	touched map[string]bool
	// keyFields are the fields of the grouping of stream.
	stream    *flow.Stream
	keyFields []int
	scratch   []byte
	index     int
}

func newKeyCodec(info *taskinfo.Info) *keyCodec {
	index := (*topology.Task)(taskinfo.NewTask(info)).Index()
	return &keyCodec{info: info, index: index, aliases: map[string]state.Key{}, touched: map[string]bool{}}
}

// isPlain reports whether a field of a key comes back from a child as it is.
func isPlain(v value.Value) bool {
	kind := v.Kind()
	return kind == value.KindString || kind == value.KindInt64 || kind == value.KindBytes || kind == value.KindBool || kind == value.KindNull
}

// noteInput is called for each tuple that goes to the child.
func (k *keyCodec) noteInput(t flow.InFlightTuple) {
	if t.Stream != k.stream {
		k.stream, k.keyFields = t.Stream, t.Stream.KeyFields(k.info.Component.ID)
	}
	switch {
	case len(k.keyFields) == 1:
		if field := t.Values[k.keyFields[0]]; !field.IsString() && !isPlain(field) {
			k.encode(state.FieldKey(field))
		}
	case slices.ContainsFunc(k.keyFields, func(i int) bool { return !isPlain(t.Values[i]) }):
		k.encode(state.FieldsKey(value.Collection(value.KindList, len(k.keyFields), func(i int) value.Value { return t.Values[k.keyFields[i]] })))
	}
}

// encode returns a key's form in the child, and remembers the key if it must.
func (k *keyCodec) encode(key state.Key) value.Value {
	form := value.Collection(value.KindList, key.Len(), key.Field)
	plain := !slices.ContainsFunc(form.Items(), func(v value.Value) bool { return !isPlain(v) })
	if index, isTask := key.Task(); isTask && index != k.index {
		// This is the state of a task that a rescale has removed.
		form, plain = shellwire.List(value.String("task"), value.Int64(int64(index))), false
	} else if key.Len() == 1 {
		form = key.Field(0)
	}
	if !plain {
		k.scratch = shellwire.AppendTyped(k.scratch[:0], form)
		k.remember(key)
	}
	return form
}

// remember makes key the alias of the form in scratch, unless that has one.
func (k *keyCodec) remember(key state.Key) {
	if k.touched[string(k.scratch)] {
		return
	}
	text := string(k.scratch)
	k.touched[text] = true
	if _, known := k.aliases[text]; !known {
		k.aliases[text] = key
	}
}

// decode returns the key of a form. If that is an alias, plain is the key that the form would otherwise stand for.
func (k *keyCodec) decode(form value.Value) (key, plain state.Key, aliased bool) {
	switch {
	case form.Kind() != value.KindList:
		plain = state.FieldKey(widen(form))
	case len(form.Items()) == 0:
		plain = state.TaskKey(k.index)
	default:
		plain = state.FieldsKey(value.Collection(value.KindList, len(form.Items()), func(i int) value.Value { return widen(form.Items()[i]) }))
	}
	if len(k.aliases) == 0 {
		return plain, plain, false
	}
	k.scratch = shellwire.AppendTyped(k.scratch[:0], form)
	key, aliased = k.aliases[string(k.scratch)]
	if !aliased {
		return plain, plain, false
	}
	k.remember(key)
	return key, plain, true
}

func widen(v value.Value) value.Value {
	if v.Kind() == value.KindInt32 {
		return value.Int64(v.Int())
	}
	return v
}

// forgetUnused drops the aliases of the keys that have no state.
func (k *keyCodec) forgetUnused(hasState func(state.Key) bool) {
	for text := range k.touched {
		if !hasState(k.aliases[text]) {
			delete(k.aliases, text)
		}
	}
	clear(k.touched)
}
