package shellwire

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/gale/gale/internal/engine/value"
)

func readBatched(codec Codec, data []byte) (m Message, err error) {
	r := codec.NewReader(bytes.NewReader(data), func([]byte) {})
	r.ExpectBatched()
	return m, r.Read(&m)
}

func TestShortFormsMeanTheirLongOnes(t *testing.T) {
	word, id := value.String("word"), value.String("12")
	describe := func(m Message) string {
		return fmt.Sprint(m.Command, m.Stream, m.Task, m.Anchors, string(m.ID), textOf(List(m.Tuple...)), m.Command == Emit && m.NeedTaskIDs)
	}
	for _, codec := range []Codec{JSON{}, MessagePack{}} {
		for _, c := range []struct {
			short value.Value
			long  Object
		}{
			{id, Object{"command": Ack, "id": id}},
			{List(id, word, word), Object{"command": Emit, "id": id, "anchors": List(id), "tuple": List(word, word), "need_task_ids": false}},
			{List(value.Value{}, word), Object{"command": Emit, "tuple": List(word), "need_task_ids": false}},
			{List(value.Value{}), Object{"command": Emit, "need_task_ids": false}},
		} {
			var got [2]Message
			for i, form := range []value.Value{c.short, ValueOf(c.long)} {
				data, err := codec.Append(nil, form)
				if err == nil {
					got[i], err = readBatched(codec, data)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			if describe(got[0]) != describe(got[1]) || got[0].Command == Ack && got[0].Input != 12 {
				t.Errorf("%T read %s as %+v, and its long form as %+v", codec, textOf(c.short), got[0], got[1])
			}
		}
	}
}

// To skip text could lose a short form that follows it.
func TestTheBatchedProtocolTakesNoStrayText(t *testing.T) {
	for _, text := range []string{"a print\n[null,1]", "[null,1] more", "[]", "7"} {
		if m, err := readBatched(JSON{}, []byte(text+terminator)); err == nil {
			t.Errorf("%q was read as %+v", text, m)
		}
	}
	if m, err := readBatched(MessagePack{}, []byte("print\x92\xc0\x01")); err == nil {
		t.Errorf("it was read as %+v", m)
	}
}

func FuzzBatched(f *testing.F) {
	f.Add([]byte(`["1",{"a":[2]}]` + terminator))
	f.Add([]byte("\x92\xa11\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, codec := range []Codec{JSON{}, MessagePack{}} {
			if m, err := readBatched(codec, data); err == nil && m.Stream == "" && !bytes.Contains(data, []byte("stream")) && !bytes.Contains(data, []byte(`\u`)) {
				t.Errorf("%T read a message without a stream", codec)
			}
		}
	})
}
