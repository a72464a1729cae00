package rocketmq

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/internal/blueprint"
	"github.com/gale/gale/topology"
)

// stored is a message at offset 7 and time 1000, from and on hosts with IPv6, in a topic with a long name.
func stored(flags uint32, body []byte) []byte {
	const properties = "TAGS\x01tag\x02KEYS\x01a b\x02"
	var m []byte
	for _, field := range []any{
		uint32(longTopicMark), crc32.ChecksumIEEE(body) & math.MaxInt32, [8]byte{}, int64(7), [8]byte{}, flags | bornOnIPv6 | storedOnIPv6,
		[8 + 20]byte{}, int64(1000), [20 + 12]byte{}, uint32(len(body)), body, uint16(300), [300]byte{}, uint16(len(properties)), []byte(properties),
	} {
		m, _ = binary.Append(m, binary.BigEndian, field)
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(4+len(m))), m...)
}

func TestABadBodyIsReportedAndBlocksNoOther(t *testing.T) {
	var bomb bytes.Buffer
	w, _ := zlib.NewWriterLevel(&bomb, zlib.BestSpeed)
	_, _ = w.Write(make([]byte, maxBody+1))
	_ = w.Close()
	flipped := bytes.Replace(stored(0, []byte("body")), []byte("body"), []byte("bady"), 1)
	var reports []error
	records, err := decode(slices.Concat(stored(compressed, []byte("no zlib")), stored(compressed, bomb.Bytes()), flipped, stored(0, []byte("good"))),
		func(err error) { reports = append(reports, err) })
	if err != nil || len(records) != 4 || len(reports) != 3 || string(records[0].Value) != "no zlib" || !bytes.Equal(records[1].Value, bomb.Bytes()) {
		t.Fatal(len(records), reports, err)
	}
	if r := records[3]; fmt.Sprintf("%d %d %s %s %s", r.Offset, r.Time.UnixMilli(), r.Key, r.Tag, r.Value) != "7 1000 a b tag good" {
		t.Errorf("%+v", r)
	}
}

func TestAMessageThatIsCutIsNoMessage(t *testing.T) {
	whole := stored(0, []byte("body"))
	for n := 1; n < len(whole); n++ {
		honest := slices.Clone(whole[:n])
		if n >= 4 {
			binary.BigEndian.PutUint32(honest, uint32(n))
		}
		for _, cut := range [][]byte{whole[:n], honest} {
			if records, err := decode(cut, func(error) {}); err == nil {
				t.Fatalf("%d bytes give %v", n, records)
			}
		}
	}
}

func TestAFrameIsBoundedBeforeItIsRead(t *testing.T) {
	for _, answer := range []string{"HTTP/1.1 400 Bad Request", "\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x08\x01\x00\x00\x04abcd"} {
		_, err := exchange(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(answer), io.Discard}, header{}, nil)
		if !strings.Contains(fmt.Sprint(err), "not RocketMQ's") {
			t.Errorf("%q: %v", answer, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	cluster := Cluster{NameServers: []string{"n"}}
	for why, s := range map[string]Spout{
		"name_servers is not set": {Topics: []string{"t"}, Group: "g"},
		`unlike "a/b"`:            {Cluster: cluster, Topics: []string{"a/b"}, Group: "g"},
		`cannot have "a || b"`:    {Cluster: cluster, Topics: []string{"t"}, Group: "g", Tags: []string{"a || b"}},
	} {
		top := topology.New()
		AddSpout(top, "in", s)
		if err := (*blueprint.Blueprint)(top).Mistake(); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("no %q in %v", why, err)
		}
	}
}
