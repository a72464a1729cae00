package lsm

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Pairs of keys share an order. The values are large, so that a merge takes many steps.
func recordOf(key uint32, version byte) *Record {
	r := &Record{Order: uint64(key/2) * 0x9e3779b97f4a7c15, Key: be.AppendUint32(nil, key), Deleted: version == 0}
	if !r.Deleted {
		r.Value = bytes.Repeat([]byte{version}, 1+int(key%7)*4000)
	}
	return r
}

func TestTreeFollowsAModelThroughStepsOfMerges(t *testing.T) {
	const keys = 3000
	random, tree, model, midMerge := rand.New(rand.NewPCG(1, 2)), &Tree{Dir: Dir(t.TempDir())}, map[uint32]byte{}, 0
	for round := range 24 {
		changes := map[uint32]byte{}
		for range []int{keys, 10, 300, 500}[min(round, 1+random.IntN(3))] {
			changes[random.Uint32N(keys)] = byte(random.IntN(5))
		}
		maps.Copy(model, changes)
		maps.DeleteFunc(model, func(_ uint32, version byte) bool { return version == 0 })
		_, err := tree.Append(func(w *Writer) (err error) {
			byOrder := func(a, b uint32) int {
				return cmp.Or(cmp.Compare(recordOf(a, 0).Order, recordOf(b, 0).Order), cmp.Compare(a, b))
			}
			for _, key := range slices.SortedFunc(maps.Keys(changes), byOrder) {
				err = cmp.Or(err, w.Add(recordOf(key, changes[key])))
			}
			return err
		})
		check(t, cmp.Or(err, tree.Compact(0, len(model), true)))
		if len(tree.merges) > 0 {
			midMerge++
		}
		if len(tree.merges) > 0 && midMerge%2 == 0 {
			segments := tree.View().Segments()
			tree.Close()
			tree = &Tree{Dir: tree.Dir}
			tree.Adopt(segments)
		}
		var reader Reader
		for range 200 {
			key := random.Uint32N(keys)
			want := recordOf(key, model[key])
			if found, err := tree.Get(want.Order, want.Key, &reader); err != nil || found == want.Deleted || found && !bytes.Equal(reader.Value, want.Value) {
				t.Fatalf("round %d: key %d: %v, %v", round, key, found, err)
			}
		}
		view, scanned := tree.View(), map[uint32]byte{}
		check(t, view.Scan(func(r *Record) error {
			scanned[be.Uint32(r.Key)] += r.Value[0]
			return nil
		}))
		view.Release()
		if _, records := tree.Size(); !maps.Equal(scanned, model) || records > 4*keys {
			t.Fatalf("round %d: %d of %d keys, in %d records", round, len(scanned), len(model), records)
		}
	}
	tree.Close()
	if midMerge < 2 {
		t.Errorf("only %d rounds have ended within a merge", midMerge)
	}
}

func TestQueueGivesRecordsUpInOrder(t *testing.T) {
	random, q, waiting := rand.New(rand.NewPCG(3, 4)), &Queue{Dir: Dir(t.TempDir())}, []uint64{}
	for round := range 100 {
		var orders []uint64
		for range random.IntN(100) {
			orders = append(orders, random.Uint64N(500))
		}
		slices.Sort(orders)
		check(t, q.Push(func(w *Writer) (err error) {
			for i, order := range orders {
				err = cmp.Or(err, w.Add(&Record{Order: order, Key: []byte{byte(round), byte(i)}}))
			}
			return err
		}))
		waiting = slices.Sorted(slices.Values(append(waiting, orders...)))
		keep := len(waiting) * min(99-round, 9) / 10
		check(t, q.Pop(func(r *Record) bool {
			if r.Order != waiting[0] {
				t.Fatalf("got %d, want %d", r.Order, waiting[0])
			} else if len(waiting) == keep {
				return false
			}
			waiting = waiting[1:]
			return true
		}))
	}
	if left, _ := os.ReadDir(string(q.Dir)); len(waiting)+len(left) > 0 {
		t.Errorf("%d records and %d files are left", len(waiting), len(left))
	}
}

func TestAChangedFileIsNoticed(t *testing.T) {
	tree, r := &Tree{Dir: Dir(t.TempDir())}, recordOf(1, 1)
	defer tree.Close()
	_, err := tree.Append(func(w *Writer) error { return w.Add(r) })
	view := tree.View()
	data, readErr := tree.Dir.Read(view.Segments()[0], nil)
	data[len(data)-1]++
	check(t, cmp.Or(err, readErr, tree.Dir.Write(view.Segments()[0], data)))
	_, err = tree.Get(r.Order, r.Key, &Reader{})
	if scanErr := view.Scan(func(*Record) error { return nil }); err == nil || scanErr == nil {
		t.Errorf("got %v and %v", err, scanErr)
	}
}

func FuzzSegment(f *testing.F) {
	whole := (&Record{Order: 9, Key: []byte("b"), Due: 4, Value: []byte("value")}).append(recordOf(0, 0).append(nil))
	for n := range whole {
		f.Add(whole[:n+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		segment, values := Segment{Bytes: len(data), CRC: crc32.Checksum(data, castagnoli)}, ""
		err := Scan([]Segment{segment}, func(Segment) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, func(r *Record) error {
			values += string(r.Value)
			return nil
		})
		if bytes.HasPrefix(whole, data) && (err == nil && values == "value") != (len(data) == len(whole)) {
			t.Errorf("%d of %d bytes: %q, %v", len(data), len(whole), values, err)
		}
	})
}
