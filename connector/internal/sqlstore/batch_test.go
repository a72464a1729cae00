package sqlstore

import (
	"bytes"
	"math/big"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

func everyKind() batch {
	b := batch{Target: Target{"t", []string{"v"}, []string{"v"}, []string{"v"}, true, connector.Times{TimeFormat: "unix_seconds", TimeZone: "Asia/Shanghai"}}}
	for i, v := range []topology.Value{
		{}, topology.Bool(true), topology.Int32(1), topology.Int64(1 << 40), topology.Float32(0.1), topology.Float64(0.1), topology.BigInt(big.NewInt(5)),
		topology.String("\xff"), topology.Bytes(nil), topology.List(topology.Value{}), topology.Map(topology.Int(1), topology.String("")),
		topology.Timestamp(time.Unix(1, 1)), topology.Decimal(big.NewInt(1250), 2),
	} {
		b.Rows = append(b.Rows, row{Delete: i == 1, Values: []topology.Value{v}})
	}
	return b
}

func sameRow(a, b row) bool {
	return a.Delete == b.Delete && slices.EqualFunc(a.Values, b.Values, topology.Value.Equal)
}

// Every release must open the sample, so never change it.
func TestAStoredBatchKeepsEveryKind(t *testing.T) {
	want := everyKind()
	content, _ := want.encode()
	sample, err := os.ReadFile("testdata/batch-2.msgpack")
	if err != nil {
		t.Fatal(err)
	}
	for _, stored := range [][]byte{sample, content} {
		if got, err := decodeBatch(stored); err != nil || !reflect.DeepEqual(got.Target, want.Target) || !slices.EqualFunc(got.Rows, want.Rows, sameRow) {
			t.Errorf("got %v, %v", got, err)
		}
	}
	if msgpack.Unmarshal(content, new(firstFormat)) == nil {
		t.Error("the release of format 1 would take it for a batch without rows, and delete it")
	}
}

func firstFormatSample() []byte {
	content, _ := msgpack.Marshal(firstFormat{"t", []string{"a", "b", "c", "d", "e", "f"}, nil, [][]any{{nil, true, int64(5), 1.5, []byte{0xff}, "\xff"}}})
	return content
}

func TestFormat1Opens(t *testing.T) {
	got, err := decodeBatch(firstFormatSample())
	want := row{Values: []topology.Value{{}, topology.Bool(true), topology.Int(5), topology.Float64(1.5), topology.Bytes([]byte{0xff}), topology.String("\xff")}}
	if err != nil || len(got.Rows) != 1 || !sameRow(got.Rows[0], want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzBatch(f *testing.F) {
	content, _ := everyKind().encode()
	f.Add(content)
	f.Add(firstFormatSample())
	f.Add(bytes.Replace(content, []byte("Rows\x9d"), []byte("Rows\xdd\x7f\xff\xff\xff"), 1))
	f.Fuzz(func(t *testing.T, content []byte) {
		b, err := decodeBatch(content)
		if err != nil {
			return
		}
		content, _ = b.encode()
		if again, err := decodeBatch(content); err != nil || len(again.Rows) != len(b.Rows) {
			t.Errorf("%v comes back as %v, %v", b, again, err)
		}
	})
}
