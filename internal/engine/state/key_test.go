package state

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/value"
)

func TestAPackedKeyIsItsStoredForm(t *testing.T) {
	keys := []Key{TaskKey(0), TaskKey(70_000)}
	for _, n := range []int64{0, -1, -32, -33, 127, 128, 255, 256, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64, 0x0102030405060708} {
		keys = append(keys, FieldKey(value.Int64(n)), FieldKey(value.Int32(int32(n))))
	}
	for n := range maxPackedBytes {
		keys = append(keys, FieldKey(value.String("abcdefghijklmnop"[:n+1])), FieldKey(value.String("a"+strings.Repeat("\x00", n))))
	}
	for _, k := range keys {
		stored, want := k.append(nil), make([]byte, 1+maxPackedBytes)
		want[0] = byte(copy(want[1:], stored))
		if packed := (packedKey{le.Uint64(want), le.Uint64(want[8:])}); k.pack() != packed || packStored(stored) != packed {
			t.Errorf("%q is packed as %x and %x, want %x", stored, k.pack(), packStored(stored), packed)
		}
	}
	for _, k := range []Key{FieldKey(value.String("abcdefghijklmnop")), FieldKey(value.String("")), FieldKey(value.String("\x01")), FieldKey(value.Int64(1)).WithPart(1)} {
		if k.pack() != (packedKey{}) {
			t.Errorf("%q is packed as %x", k.append(nil), k.pack())
		}
	}
}

// Keys of every form and length share a table, and reuse each other's entries.
func TestKeysOfAllFormsStayApart(t *testing.T) {
	var keys []Key
	for n := range 30 {
		text, number := strings.Repeat("k", n), value.Int64(int64(n*n))
		keys = append(keys, FieldKey(value.String(text)), FieldKey(value.String(text+"\x00")), FieldKey(value.Text(value.KindBytes, text)),
			FieldKey(number), FieldKey(number).WithPart(1), FieldKey(value.Int32(int32(n*n))), TaskKey(n*n), FieldsKey(value.Select(nil, []value.Value{number}, []int{0})))
	}
	var store Store
	defer store.Close()
	table, err := NewTable[int](&store, "t", NoTimers, nil)
	if err != nil {
		t.Fatal(err)
	}
	random, want := rand.New(rand.NewPCG(1, 2)), map[int]int{}
	for range 20_000 {
		i := random.IntN(len(keys))
		switch e := table.Find(keys[i]); {
		case (e == nil) != (want[i] == 0) || e != nil && e.Value != want[i]:
			t.Fatalf("%q has %v, want %d", keys[i].append(nil), e, want[i])
		case e != nil && random.IntN(2) == 0:
			table.Remove(e)
			want[i] = 0
		default:
			want[i] += i + 1
			table.Edit(keys[i]).Value += i + 1
		}
	}
}

func TestAKeyThatWasStoredInSeveralFormsLosesNone(t *testing.T) {
	a, b := value.String("a"), value.String("b")
	mapKey := func(items ...value.Value) Key {
		return FieldKey(value.Collection(value.KindMap, len(items), func(i int) value.Value { return items[i] }))
	}
	sorted, nan := mapKey(a, a, b, b), FieldKey(value.Float64(math.NaN()))
	otherNaN := append(nan.append(nil)[:9], 1)
	var store Store
	defer store.Close()
	table, err := NewTable[int](&store, "t", NoTimers, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = store.Load("t", Share{Tasks: 1, Scheme: ByRange}, func(each func(*lsm.Record) error) (err error) {
		for i, key := range [][]byte{mapKey(b, b, a, a).append(nil), sorted.append(nil), otherNaN} {
			err = errors.Join(err, each(&lsm.Record{Key: key, Value: []byte{1 << i}}))
		}
		return err
	})
	sum := 0
	for _, n := range table.All {
		sum += n
	}
	if err != nil || sum != 7 || table.Edit(sorted).Value != 1 || table.Edit(nan).Value != 4 {
		t.Errorf("the values add up to %d, and the keys have %d and %d: %v", sum, table.Edit(sorted).Value, table.Edit(nan).Value, err)
	}
}
