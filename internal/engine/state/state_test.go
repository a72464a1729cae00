package state_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
)

func TestTypesThatWouldLoseDataAreRefused(t *testing.T) {
	type hidden struct{ Shown, hidden int }
	type tree struct {
		Children []*tree
		At       time.Time
		Cache    func() `msgpack:"-"`
	}
	s := &state.Store{}
	_, unexported := state.NewTable[map[string][]hidden](s, "a", state.NoTimers, nil)
	_, boxed := state.NewTable[[]any](s, "b", state.NoTimers, nil)
	_, fine := state.NewTable[tree](s, "c", state.NoTimers, nil)
	_, twice := state.NewTable[int](s, "c", state.NoTimers, nil)
	s.EndDeclarations()
	_, late := state.NewTable[int](s, "d", state.NoTimers, nil)
	for want, err := range map[string]error{"field hidden": unexported, "interface {}": boxed, "<nil>": fine, "twice": twice, "in Open": late} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return []byte("text"), nil }

type readOnly int

func (*readOnly) UnmarshalText([]byte) error { return nil }

func declare[V any]() error {
	_, err := state.NewTable[V](&state.Store{}, "t", state.NoTimers, nil)
	return err
}

func TestEncodingsThatWouldNotComeBackAreRefused(t *testing.T) {
	type stamped struct {
		time.Time
		Count int
	}
	for want, err := range map[string]error{
		"but is no encoding.TextUnmarshaler": declare[writeOnly](), "but is no encoding.TextMarshaler": declare[[]readOnly](),
		"embeds time.Time": declare[*stamped](), "<nil>": declare[struct{ time.Time }](),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKeysThatLookAlikeStayApart(t *testing.T) {
	one := value.Collection(value.KindList, 1, func(int) value.Value { return value.Int64(1) })
	keys := []state.Key{state.TaskKey(1), state.FieldsKey(one), state.FieldKey(one), state.FieldKey(value.String("1")).WithPart(1)}
	for _, v := range []value.Value{
		{}, value.Int32(1), value.Int64(1), value.String(""), value.String("\x00\x01"), value.String("\x01"), value.String("\x01\xc1\x00\x00\x00\x011"), value.String("1"), value.Text(value.KindBytes, "1"),
	} {
		keys = append(keys, state.FieldKey(v))
	}
	table, _ := state.NewTable[int](&state.Store{}, "t", state.NoTimers, nil)
	for i, k := range keys {
		table.Edit(k).Value = i
	}
	seen := map[int]bool{}
	for k, i := range table.All {
		seen[i] = k.Part() == keys[i].Part() && k.Len() == keys[i].Len() && (k.Len() == 0 || value.Equal(k.Field(0), keys[i].Field(0)))
	}
	if len(seen) != len(keys) || slices.Contains(slices.Collect(maps.Values(seen)), false) {
		t.Error(seen)
	}
}

func TestAccessDoesNotAllocate(t *testing.T) {
	table, _ := state.NewTable[int](&state.Store{}, "t", state.NoTimers, nil)
	if n := testing.AllocsPerRun(100, func() {
		table.Edit(state.FieldKey(value.String("word"))).Value++
		table.Edit(state.FieldKey(value.Int64(1<<40))).Value++
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzRecords(f *testing.F) {
	var whole []byte
	_ = state.WriteRecords("t", func(yield func(state.Key, []byte) bool) {
		yield(state.FieldKey(value.Int64(rand.New(rand.NewPCG(1, 1)).Int64())).WithPart(2), []byte("\x91\xa1a"))
	}, func(_ string, records []byte, _ int) error { whole = slices.Clone(records); return nil })
	for n := range whole {
		f.Add(whole[:n+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := state.EachRecord(data, func(r state.Record) error {
			_, err := state.ParseKey(r.Key)
			return err
		})
		if len(data) > 0 && strings.HasPrefix(string(whole), string(data)) && (err == nil) != (len(data) == len(whole)) {
			t.Errorf("%d of %d bytes: %v", len(data), len(whole), err)
		}
	})
}
