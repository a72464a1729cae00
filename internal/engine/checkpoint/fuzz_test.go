package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
)

// The test adds the checksum itself, since otherwise nearly every input would fail at that check.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"format":1,"id":3,"time":"2026-01-02T03:04:05Z","before":[2],"parts":[{"component":"a","tasks":1,"positions":{"p":"AQ=="},` +
		`"watermark":"5","chunks":[{"table":"t","file":"1-0","keys":1,"bytes":2,"crc32c":3}]}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		file := append(fmt.Appendf(nil, firstLine, checksum(body)), body...)
		m, err := decodeManifest(file)
		if err != nil {
			return
		}
		_ = m.CheckPositions()
		first, err := m.encode()
		if err != nil {
			return // JSON reads some times that it does not write.
		}
		m, err = decodeManifest(first)
		if err != nil {
			t.Fatal(err)
		}
		if second, _ := m.encode(); !bytes.Equal(first, second) {
			t.Fatalf("%s came back as %s", first, second)
		}
		file[len(file)/2] ^= 1
		if _, err := decodeManifest(file); !errors.Is(err, ErrDamaged) {
			t.Fatalf("with a flipped bit: %v", err)
		}
	})
}
