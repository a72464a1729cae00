package deadletter

import (
	"slices"
	"testing"
	"time"
)

func FuzzEachLetter(f *testing.F) {
	letter := Letter{ID: "id", Time: time.Unix(1, 0), Kind: "late", Record: []byte{1}, Sources: []Source{{"in", "offset 1"}}, Roots: []uint64{1}}
	f.Add(slices.Concat([]byte(header), letter.Encode(), letter.Encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = eachLetter(data, func(l *Letter) error {
			again := 0
			err := eachLetter(append([]byte(header), l.Encode()...), func(same *Letter) error {
				if same.ID == l.ID && same.Reason == l.Reason {
					again++
				}
				return nil
			})
			if err != nil || again != 1 {
				t.Errorf("%+v does not come back: %v", l, err)
			}
			return nil
		})
	})
}
