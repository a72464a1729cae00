package plugins

import (
	"bytes"
	"testing"
)

func FuzzReadReply(f *testing.F) {
	valid, err := encodeMessage(map[string]any{"id": 7, "result": map[string]string{"é": "😀"}})
	if err != nil {
		f.Fatal(err)
	}
	var result map[string]string
	if r, err := readReply(bytes.NewReader(valid)); err != nil || r.ID != 7 || r.decode(&result) != nil || result["é"] != "😀" {
		f.Fatalf("read %v, %v: %v", r, result, err)
	}
	f.Add(valid)
	f.Add(valid[:len(valid)/2])
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := readReply(bytes.NewReader(data)); err == nil && !bytes.HasPrefix(data[lengthBytes:], []byte("\x1f\x8b")) {
			t.Errorf("accepted %q", data)
		}
	})
}
