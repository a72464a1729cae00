package transport

import (
	"bufio"
	"bytes"
	"testing"
)

// Frames must come back as they were written, whether or not they fit the reader's buffer.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01a\x00\x00\x00\x00\x00\x00\x00\x14longer than a buffer\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 1000
		frames := &framer{reader: bufio.NewReaderSize(bytes.NewReader(stream), 16)}
		for rest := stream; ; {
			frame, err := frames.read(limit)
			whole := len(rest) >= 4 && int(be.Uint32(rest)) <= min(limit, len(rest)-4)
			if whole != (err == nil) {
				t.Fatalf("%q gave %v", rest, err)
			} else if !whole {
				return
			}
			if want := rest[4:][:be.Uint32(rest)]; !bytes.Equal(frame, want) {
				t.Fatalf("got %q, want %q", frame, want)
			}
			rest = rest[4+len(frame):]
		}
	})
}
