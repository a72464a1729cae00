package state

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/value"
)

func TestOnlyLargeTablesSpillNearTheMemoryLimit(t *testing.T) {
	const limit, keys, valueBytes = 48 << 20, 100_000, 1000
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	s := &Store{Dir: lsm.Dir(t.TempDir())}
	defer s.Close()
	large, _ := NewTable[string](s, "large", NoTimers, nil)
	small, _ := NewTable[int](s, "small", NoTimers, nil)
	for i := range int64(keys) {
		large.Edit(FieldKey(value.Int64(i))).Value = strings.Repeat(string(rune('a'+i%26)), valueBytes)
		small.Edit(FieldKey(value.Int64(i%10))).Value++
		s.EvictIfFull()
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	if stats.HeapAlloc > 3*limit/2 || small.spilled {
		t.Errorf("the heap has %d MiB, and the small table's spilled is %v", stats.HeapAlloc>>20, small.spilled)
	}
	for i := int64(0); i < keys; i += 97 {
		if e := large.Find(FieldKey(value.Int64(i))); e == nil || len(e.Value) != valueBytes || e.Value[0] != byte('a'+i%26) {
			t.Fatalf("key %d has lost its value", i)
		}
	}
}

func TestARescaleReadsEachByteAboutOnce(t *testing.T) {
	s := &Store{Dir: lsm.Dir(t.TempDir())}
	defer s.Close()
	table, _ := NewTable[string](s, "t", NoTimers, nil)
	padding := strings.Repeat("x", 4000)
	for i := range int64(20_000) {
		table.Edit(FieldKey(value.Int64(i))).Value = padding
	}
	const tasks = 5
	total, read := 0, 0
	for _, segment := range snapshotOf(t, s).Segments {
		total += segment.Bytes
		for index := range tasks {
			if (Share{index, tasks, ByRange}).MayBeIn(segment) {
				read += segment.Bytes
			}
		}
	}
	if read < total || read > 3*total/2 {
		t.Errorf("%d tasks read %d of %d bytes", tasks, read, total)
	}
}

func TestAPointerToAValueOutlivesAScanOfSpilledState(t *testing.T) {
	const keys = 5000
	s := &Store{Dir: lsm.Dir(t.TempDir()), MaxBytes: 64 << 10}
	defer s.Close()
	scanned, _ := NewTable[int](s, "scanned", NoTimers, nil)
	other, _ := NewTable[int](s, "other", NoTimers, nil)
	tables, total := []*Table[int]{scanned, other}, FieldKey(value.Int64(0))
	for i := range int64(keys) {
		for _, table := range tables {
			table.Edit(FieldKey(value.Int64(i)))
		}
		s.EvictIfFull()
	}
	totals := []*int{&scanned.Edit(total).Value, &other.Edit(total).Value}
	for key := range scanned.All {
		for i, table := range tables {
			*totals[i]++
			own := &table.Edit(key).Value
			if key.Field(0).Int()%1000 == 1 {
				for range other.All {
				}
			}
			*own++
			if table.used > keys/4 {
				t.Fatalf("the loop has brought %d keys into memory", table.used)
			}
		}
	}
	for i, table := range tables {
		*totals[i]++
		table.evict()
		sum := 0
		for _, n := range table.All {
			sum += n
		}
		if got := table.Find(total).Value; got != keys+2 || sum != 2*keys+1 {
			t.Errorf("%s has the total %d, and the sum %d", table.name, got, sum)
		}
	}
}

func TestALoopOverAKeysPartsLeavesMostOnTheDisk(t *testing.T) {
	const parts, changed, removed = 2000, 1000, 1001
	s := &Store{Dir: lsm.Dir(t.TempDir())}
	defer s.Close()
	table, _ := NewTable[int](s, "t", NoTimers, nil)
	key, want := FieldKey(value.String("hot")), make([]int, parts+1)
	for n := range parts {
		table.Edit(key.WithPart(uint32(n))).Value, want[n] = n, n
	}
	table.evict()
	table.Edit(key.WithPart(changed)).Value, want[changed] = -1, -1
	table.Remove(table.Find(key.WithPart(removed)))
	want[removed] = 0
	for n := range want {
		if got := table.ReadPart(key.WithPart(uint32(n)), n); got != want[n] {
			t.Fatalf("part %d is %d, want %d", n, got, want[n])
		}
	}
	if table.index.len > cachedParts+2 {
		t.Errorf("%d parts are in memory", table.index.len)
	}
}
