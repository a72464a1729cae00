package shellwire

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/gale/gale/internal/engine/value"
)

func unpackOne(p MessagePack, data []byte) (m Message, stray string, err error) {
	err = p.NewReader(iotest.HalfReader(bytes.NewReader(data)), func(text []byte) { stray += string(text) }).Read(&m)
	return m, stray, err
}

// Another library reads what we write, and writes it again in its own choice of formats.
func TestTuplesSurviveMessagePackAndStrayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tuple := rapid.SliceOfN(values(1), 0, 20).Filter(func(vs []value.Value) bool {
			return !slices.ContainsFunc(vs, func(v value.Value) bool { return v.Kind() == value.KindMap })
		}).Draw(t, "tuple")
		noise := rapid.StringOf(rapid.SampledFrom([]rune("a{风😀"))).Draw(t, "noise")
		ours, err := MessagePack{}.AppendInput(nil, Input{ID: 7, Values: tuple})
		var message map[string]any
		if err != nil || msgpack.Unmarshal(ours, &message) != nil {
			t.Fatalf("%x is not MessagePack, %v", ours, err)
		}
		theirs := bytes.NewBufferString(noise)
		encoder := msgpack.NewEncoder(theirs)
		encoder.UseCompactInts(true)
		if err := encoder.Encode(message); err != nil {
			t.Fatal(err)
		}
		m, stray, err := unpackOne(MessagePack{}, theirs.Bytes())
		if err != nil || m.Input != 7 || stray != noise || !slices.EqualFunc(m.Tuple, tuple, value.Equal) {
			t.Fatalf("%s came back as %s after %q, %v", textOf(List(tuple...)), textOf(List(m.Tuple...)), stray, err)
		}
	})
}

func TestMessagePackSaysWhatJSONCannot(t *testing.T) {
	tuple := []value.Value{value.Float64(math.NaN()), value.Text(value.KindBytes, "\xff\x00"), value.Text(value.KindBigInt, "18446744073709551615")}
	for _, p := range []MessagePack{{}, {Pyleus: true}} {
		data, _ := p.AppendInput(nil, Input{Values: tuple})
		if m, _, err := unpackOne(p, data); err != nil || !slices.EqualFunc(m.Tuple, tuple, value.Equal) {
			t.Errorf("%+v: %v", p, err)
		}
	}
	if _, err := (MessagePack{}).Append(nil, value.Text(value.KindBigInt, "18446744073709551616")); err == nil {
		t.Error("2^64 was encoded")
	}
}

func TestBrokenMessagePackIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		"\x81\xa1a\xdb\xff\xff\xff\xff":             "more than 64 MiB",
		"\x81\xa1a\xdd\xff\xff\xff\xff":             "EOF",
		"\x81\xa1a\xd4\x01\x01":                     "extension",
		"\x81\xa5tuple\x01":                         "its tuple is a int32",
		"\x81\xa1a" + strings.Repeat("\x91", 1<<20): "nests too deeply",
	} {
		if _, _, err := unpackOne(MessagePack{}, []byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v, want %q", data, err, want)
		}
	}
}

func FuzzMessagePack(f *testing.F) {
	f.Add([]byte("x\x83\xa2id\xd1\xff\x00\xa7anchors\x91\xa11\xa5tuple\x92\xc4\x01a\x81\x01\xc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, _, err := unpackOne(MessagePack{}, data); err == nil && len(m.Tuple) > len(data) {
			t.Errorf("%d values came from %d bytes", len(m.Tuple), len(data))
		}
	})
}
