package thrift_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/gale/gale/internal/thrift"
)

type point struct {
	X int32  `thrift:"1,required"`
	Y string `thrift:"2,optional"`
}

type everything struct {
	Flag     bool                         `thrift:"1"`
	Small    int8                         `thrift:"2"`
	Medium   int16                        `thrift:"3,optional"`
	Large    *int64                       `thrift:"4,optional"`
	Real     float64                      `thrift:"5,required"`
	Raw      []byte                       `thrift:"6"`
	Points   []point                      `thrift:"7"`
	Names    thrift.Set[string]           `thrift:"8"`
	ByStruct map[point]map[string]int64   `thrift:"9"`
	ByList   thrift.Pairs[[]int64, point] `thrift:"513"`
}

type choice struct {
	thrift.Union
	Words []string `thrift:"1"`
	Point *point   `thrift:"2"`
}

type nest struct {
	Inner *nest `thrift:"1"`
}

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[everything]().Draw(t, "value")
		data, err := thrift.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got everything
		if err := thrift.Unmarshal(data, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
		if again, _ := thrift.Marshal(got); !bytes.Equal(again, data) {
			t.Fatal("equal values gave different bytes")
		}
		cut := rapid.IntRange(0, len(data)-1).Draw(t, "cut")
		if thrift.Unmarshal(data[:cut], new(everything)) == nil {
			t.Fatalf("accepted %d of %d bytes", cut, len(data))
		}
	})
}

func TestBytesOnTheWire(t *testing.T) {
	for want, value := range map[string]any{
		"08 0001 00000007 00":                         point{X: 7},
		"0f 0001 0b 00000000 00":                      choice{Words: []string{}},
		"08 00000001 00000005":                        thrift.Set[int32]{5},
		"0f 02 00000001 03 00000002 01 02 01":         thrift.Pairs[[]int8, bool]{{Key: []int8{1, 2}, Value: true}},
		"0b 03 00000002 0000000161 01 00000001 62 02": map[string]int8{"b": 2, "a": 1},
	} {
		if got, err := thrift.Marshal(value); err != nil || !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("%#v gave %x, %v; want %s", value, got, err, want)
		}
	}
}

func TestReadsOtherWidthsAndSkipsUnknownFields(t *testing.T) {
	var got point
	data := unhex(t, "0c 0009 0b 0001 00000001 61 00"+"0a 0001 fffffffffffffffe 00")
	if err := thrift.Unmarshal(data, &got); err != nil || got.X != -2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusesBadInput(t *testing.T) {
	type wide struct {
		Ballast [1024]byte
	}
	for _, c := range []struct {
		data, want string
		into       any
	}{
		{"00", "lacks its required field X", new(point)},
		{"0a 0001 0000000100000000 00", "does not fit", new(point)},
		{"0b 0001 00000000 00", "got STRING, want I32", new(point)},
		{"0b 0002 7fffffff", "a string of 2147483647 bytes", new(point)},
		{"0b 0002 ffffffff", "a string of -1 bytes", new(point)},
		{"0f 0001 0b 7fffffff", "choice.Words", new(choice)},
		{"0f 0001 0b ffffffff", "choice.Words", new(choice)},
		{"00", "0 known fields", new(choice)},
		{"0f 0001 0b 00000000 0c 0002 08 0001 00000001 00 00", "2 known fields", new(choice)},
		{strings.Repeat("0c0001", 100), "nested deeper", new(nest)},
		{strings.Repeat("0c0002", 100), "Depth limit", new(nest)},
		{"0c 00001000" + strings.Repeat("00", 4096), "64 times its size", new([]wide)},
	} {
		if err := thrift.Unmarshal(unhex(t, c.data), c.into); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.data, err, c.want)
		}
	}
}

func TestRefusesBadValues(t *testing.T) {
	type twice struct {
		A int32 `thrift:"1"`
		B int32 `thrift:"1"`
	}
	for _, value := range []any{nil, uint(1), twice{}, choice{}, choice{Words: []string{}, Point: new(point)}, []*point{nil}} {
		if _, err := thrift.Marshal(value); err == nil {
			t.Errorf("%#v was encoded", value)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	seed, _ := thrift.Marshal(everything{Points: []point{{1, "a"}}, ByStruct: map[point]map[string]int64{{}: {"k": 1}}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var value everything
		if thrift.Unmarshal(data, &value) == nil {
			if _, err := thrift.Marshal(value); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAWidenedFieldIsWrittenAtBothWidths(t *testing.T) {
	type beat struct {
		Time thrift.Widened `thrift:"3,required"`
	}
	const narrow, wide, stop = "080003" + "00000007", "0a0003" + "0000000100000007", "00"
	if data, err := thrift.Marshal(beat{1<<32 + 7}); err != nil || hex.EncodeToString(data) != narrow+wide+stop {
		t.Errorf("got %x, %v", data, err)
	}
	for fields, want := range map[string]thrift.Widened{narrow: 7, wide: 1<<32 + 7, narrow + wide: 1<<32 + 7} {
		data, _ := hex.DecodeString(fields + stop)
		var got beat
		if err := thrift.Unmarshal(data, &got); err != nil || got.Time != want {
			t.Errorf("%s is read as %d, %v", fields, got.Time, err)
		}
	}
}
