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
