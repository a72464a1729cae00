package compressed

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// streamed compresses as Storm does: as a stream, whose header has a window and no content size.
func streamed(t testing.TB, content string, window int) []byte {
	var stored bytes.Buffer
	var w interface {
		io.WriteCloser
		Flush() error
	} = gzip.NewWriter(&stored)
	if window > 0 {
		w, _ = zstd.NewWriter(&stored, zstd.WithWindowSize(window))
	}
	if _, err := io.WriteString(w, content); err != nil || w.Flush() != nil || w.Close() != nil {
		t.Fatal("cannot compress", err)
	}
	return stored.Bytes()
}

func TestBothFormsExpandWithinTheLimit(t *testing.T) {
	content := strings.Repeat("storm", 1000)
	for _, window := range []int{0, 2 << 20, maxWindow} {
		stored := streamed(t, content, window)
		if _, err := Expand(stored, len(content)-1); err == nil || !strings.Contains(err.Error(), "more than 4999 bytes") {
			t.Errorf("window %d: above the limit, got %v", window, err)
		}
		if _, err := Expand(stored[:len(stored)-5], len(content)); err == nil {
			t.Errorf("window %d: a value that is cut short was read", window)
		}
		if got, err := Expand(stored, len(content)); err != nil || string(got) != content {
			t.Errorf("window %d: got %d bytes, %v", window, len(got), err)
		}
	}
	for _, stored := range [][]byte{nil, []byte(content), streamed(t, content, 2*maxWindow)} {
		if _, err := Expand(stored, len(content)); err == nil {
			t.Errorf("%.20q was read", stored)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add(streamed(f, "storm", 0))
	f.Add(streamed(f, "storm", 1<<20))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if got, _ := Expand(stored, 100); len(got) > 100 {
			t.Errorf("got %d bytes", len(got))
		}
	})
}
