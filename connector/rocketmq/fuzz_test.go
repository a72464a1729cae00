package rocketmq

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func FuzzFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x2f\x00\x00\x00\x27" + `{"flag":1,"extFields":{"offset":"123"}}` + "body"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := receive(data); err == nil && !bytes.Contains(data, r.body) {
			t.Errorf("the body is %q", r.body)
		}
	})
}

func FuzzRoute(f *testing.F) {
	f.Add(routeOf(3))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, _ := new(client).readRoute("t", data); max(len(r.readable), len(r.writable)) > maxQueues {
			t.Errorf("%d queues are read, and %d written", len(r.readable), len(r.writable))
		}
	})
}

// FuzzMessages also wraps its input as a body, since no mutation of one would pass its checksum.
func FuzzMessages(f *testing.F) {
	var inLZ4 bytes.Buffer
	w := lz4.NewWriter(&inLZ4)
	_, _ = w.Write([]byte("body"))
	_ = w.Close()
	f.Add(stored(0, []byte("body")), byte(0))
	f.Add(zeros(100), byte(0))
	f.Add(inLZ4.Bytes(), byte(lz4Codec))
	f.Add(zstd.EncodeTo(nil, []byte("body")), byte(zstdCodec))
	f.Fuzz(func(t *testing.T, data []byte, codec byte) {
		if records, whole, err := decode(data, func(error) {}); err == nil && !whole && len(records) == 0 {
			t.Error("a pull makes no progress")
		}
		reported := false
		records, _, err := decode(stored(compressed|uint32(codec)<<codecShift, data), func(error) { reported = true })
		if err != nil || len(records) != 1 || len(records[0].Value) > maxBody || reported && !bytes.Equal(records[0].Value, data) {
			t.Errorf("a body gives %d records: %v", len(records), err)
		}
	})
}
