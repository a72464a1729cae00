package thrift

import (
	"bytes"
	"errors"
	"testing"

	apache "github.com/apache/thrift/lib/go/thrift"
)

func sampleMessage(t testing.TB) []byte {
	type inner struct {
		On bool    `thrift:"1"`
		N  float64 `thrift:"2"`
	}
	frame, err := encodeFrame(header{"call", apache.CALL, 7}, func(e encoder) error {
		return e.encode(&struct {
			Name  string            `thrift:"1"`
			Items map[int16][]inner `thrift:"2"`
			Seen  Set[int64]        `thrift:"3"`
		}{"x", map[int16][]inner{1: {{}, {}}}, Set[int64]{1, 2}})
	})
	if err != nil {
		t.Fatal(err)
	}
	return frame[frameHeaderSize:]
}

func TestAnUnframedMessageEndsWhereItShould(t *testing.T) {
	message := sampleMessage(t)
	read := func(input []byte, limit int) ([]byte, error) {
		return readUnframed(bytes.NewReader(input), func(string) int { return limit })
	}
	if got, err := read(bytes.Repeat(message, 2), len(message)); err != nil || !bytes.Equal(got, message) {
		t.Errorf("got %x, %v", got, err)
	}
	if _, err := read(message, len(message)-1); !errors.Is(err, errTooLong) {
		t.Errorf("one byte above the limit: %v", err)
	}
	for n := range message {
		if _, err := read(message[:n], len(message)); err == nil {
			t.Errorf("%d of %d bytes passed for a message", n, len(message))
		}
	}
}

func FuzzUnframed(f *testing.F) {
	f.Add(sampleMessage(f))
	f.Fuzz(func(t *testing.T, input []byte) {
		if got, _ := readUnframed(bytes.NewReader(input), func(string) int { return 300 }); len(got) > 300 || !bytes.HasPrefix(input, got) {
			t.Errorf("got %x", got)
		}
	})
}
