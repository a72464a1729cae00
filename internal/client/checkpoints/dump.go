package checkpoints

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/engine/valuewire"
)

// Selection chooses what [Dump] writes. Its zero value is all of the last checkpoint.
type Selection struct {
	Checkpoint       int64
	Component, State string
}

func (s Selection) includes(component, state string) bool {
	return (s.Component == "" || s.Component == component) && (s.State == "" || s.State == state)
}

type dumpLine struct {
	Component string    `json:"component"`
	State     string    `json:"state"`
	Key       []any     `json:"key"`
	Part      uint32    `json:"part,omitempty"`
	Value     any       `json:"value"`
	Due       time.Time `json:"due,omitzero"`
}

// Dump writes a line of JSON for each selected key, spout position and transaction.
func Dump(ctx context.Context, log *checkpoint.Log, s Selection, to io.Writer) (err error) {
	var m *checkpoint.Manifest
	if s.Checkpoint == 0 {
		m, err = log.Newest(ctx)
	} else {
		m, err = log.Read(ctx, s.Checkpoint)
	}
	if err != nil {
		return err
	}
	if m.Claim || !slices.ContainsFunc(rowsOf(m), func(r Row) bool { return s.includes(r.Component, r.State) }) {
		return fmt.Errorf("checkpoint %d has no such state, or no key of it; gale state list shows what there is", m.ID)
	}
	buffered := bufio.NewWriter(to)
	d := dumper{s, json.NewEncoder(buffered)}
	d.out.SetEscapeHTML(false)
	for _, p := range m.Snapshots {
		if err := d.dumpSnapshot(p, func(c checkpoint.Chunk) ([]byte, error) { return log.ReadChunk(ctx, m.ID, c) }); err != nil {
			return errors.Join(err, buffered.Flush())
		}
	}
	return buffered.Flush()
}

type dumper struct {
	Selection
	out *json.Encoder
}

func (d dumper) write(l dumpLine, value []byte) (err error) {
	if !d.includes(l.Component, l.State) {
		return nil
	}
	l.Value, err = DecodeForJSON(value)
	if err != nil {
		return err
	}
	return d.out.Encode(l)
}

func (d dumper) dumpSnapshot(p checkpoint.TaskSnapshot, read func(checkpoint.Chunk) ([]byte, error)) (err error) {
	for _, name := range slices.Sorted(maps.Keys(p.Positions)) {
		err = errors.Join(err, d.write(dumpLine{Component: p.Component, State: positionsState, Key: []any{name}}, p.Positions[name]))
	}
	if p.Transaction != nil {
		err = errors.Join(err, d.write(dumpLine{Component: p.Component, State: transactionsState, Key: []any{p.Index}}, p.Transaction))
	}
	for _, table := range slices.Sorted(maps.Keys(p.Tables)) {
		if err == nil && d.includes(p.Component, table) {
			err = checkpoint.Scan(p.SortedChunks(table), read, func(r *lsm.Record) error {
				return d.dumpRecord(dumpLine{Component: p.Component, State: table}, state.Record{Key: r.Key, Value: r.Value, Due: r.Due})
			})
		}
	}
	for _, c := range p.Chunks {
		var records []byte
		if err == nil && !c.Sorted && d.includes(p.Component, c.Table) {
			records, err = read(c)
		}
		if err != nil {
			return err
		}
		err = state.EachRecord(records, func(r state.Record) error { return d.dumpRecord(dumpLine{Component: p.Component, State: c.Table}, r) })
	}
	return err
}

func (d dumper) dumpRecord(l dumpLine, r state.Record) error {
	key, err := state.ParseKey(r.Key)
	if err != nil {
		return err
	}
	l.Part = key.Part()
	l.Key, l.Due = make([]any, key.Len()), r.Due.Time()
	for i := range l.Key {
		l.Key[i], err = DecodeForJSON(valuewire.Append(nil, key.Field(i)))
		if err != nil {
			return err
		}
	}
	return d.write(l, r.Value)
}

// DecodeForJSON decodes MessagePack into a value that encoding/json can encode.
func DecodeForJSON(data []byte) (any, error) {
	return decodeValue(msgpack.NewDecoder(bytes.NewReader(data)), 0)
}

const maxDepth = 1000

// decodeValue reads one value. Map keys of any kind become strings, and so do NaN and the infinities, because JSON
// has neither.
func decodeValue(d *msgpack.Decoder, depth int) (any, error) {
	switch code, err := d.PeekCode(); {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, fmt.Errorf("a value nests deeper than %d levels", maxDepth)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, _ := d.DecodeArrayLen()
		return decodeItems(d, n, depth)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n, _ := d.DecodeMapLen()
		pairs, err := decodeItems(d, 2*n, depth)
		object := map[string]any{}
		for i := 0; err == nil && i < len(pairs); i += 2 {
			object[fmt.Sprint(pairs[i])] = pairs[i+1]
		}
		return object, err
	case code == msgpcode.Ext32:
		raw, _ := d.DecodeRaw()
		number, err := valuewire.Decode(raw)
		if number.Kind() == value.KindTimestamp {
			return number.Time(), err
		}
		return json.Number(number.Text()), err
	case msgpcode.IsBin(code):
		return d.DecodeBytes()
	}
	v, err := d.DecodeInterfaceLoose()
	// JSON would put U+FFFD in place of the bytes that are no UTF-8.
	if text, ok := v.(string); ok && !utf8.ValidString(text) {
		return map[string][]byte{"base64": []byte(text)}, err
	}
	if f, ok := v.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return fmt.Sprint(f), err
	} else if t, ok := v.(time.Time); ok {
		return t.UTC(), err
	}
	return v, err
}

func decodeItems(d *msgpack.Decoder, n, depth int) ([]any, error) {
	list := []any{}
	for range n {
		item, err := decodeValue(d, depth+1)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}
