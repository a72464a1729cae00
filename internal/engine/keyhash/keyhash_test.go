package keyhash

import (
	"fmt"
	"math"
	"testing"

	"github.com/gale/gale/internal/engine/value"
)

func collection(kind value.Kind, items ...value.Value) value.Value {
	return value.Collection(kind, len(items), func(i int) value.Value { return items[i] })
}

// Checkpoints store these hashes, so a change would send keys away from their state.
func TestHashesNeverChange(t *testing.T) {
	one, word := value.Int64(-1), value.String("word")
	var got []Hash
	for _, v := range []value.Value{
		one, value.Int32(-1), word, {}, value.Float64(0.5), collection(value.KindList, one, word),
		collection(value.KindMap, one, word, word, one), collection(value.KindMap, word, one, one, word),
	} {
		got = append(got, Seed.Add(v))
	}
	if want := "[91840f465e2d1c26 91840f465e2d1c26 a83195b89d4f02e cd9531b4a39a26 df463c19a4ab12d8 accb53c8a3f89ab4 e66d119083a4225a e66d119083a4225a]"; fmt.Sprintf("%x", got) != want || got[0] != got[1] || got[6] != got[7] {
		t.Errorf("got %x", got)
	}
}

func TestRangesCoverThePositionsOfTheirTasks(t *testing.T) {
	for _, tasks := range []int{1, 2, 3, 7, 800, 65536} {
		next := uint64(0)
		for index := range tasks {
			first, last := Range(index, tasks)
			if uint64(first) != next || Task(first, tasks) != index || Task(last, tasks) != index {
				t.Fatalf("task %d of %d has %d to %d", index, tasks, first, last)
			}
			next = uint64(last) + 1
		}
		if next != math.MaxUint32+1 {
			t.Errorf("%d tasks end at %d", tasks, next)
		}
	}
}
