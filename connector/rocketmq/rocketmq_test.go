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

	"github.com/gale/gale/internal/engine/blueprint"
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

// zeros returns n zero bytes, compressed.
func zeros(n int) []byte {
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, _ = w.Write(make([]byte, n))
	_ = w.Close()
	return packed.Bytes()
}

func TestAPullEndsWhenEnoughIsUnpacked(t *testing.T) {
	records, whole, err := decode(bytes.Repeat(stored(compressed, zeros(maxBody/4)), 100), func(err error) { t.Error(err) })
	if len(records) != 4 || whole || err != nil {
		t.Error(len(records), whole, err)
	}
}

// routeOf returns a route of two brokers with this many queues each. The second has no master.
func routeOf(queues int) []byte {
	return fmt.Appendf(nil, `{"brokerDatas":[{"brokerName":"b","brokerAddrs":{0:"b:1"}},{"brokerName":"a","brokerAddrs":{1:"a:1"}}],"queueDatas":[`+
		`{"brokerName":"b","perm":6,"readQueueNums":%d,"writeQueueNums":1},{"brokerName":"a","perm":6,"readQueueNums":%[1]d,"writeQueueNums":1}]}`, queues)
}

func TestARouteIsBounded(t *testing.T) {
	if r, err := new(client).readRoute("t", routeOf(1)); fmt.Sprint(r, err) != "{[{t a 0} {t b 0}] [{t b 0}]} <nil>" {
		t.Error(r, err)
	}
	if _, err := new(client).readRoute("t", routeOf(maxQueues/2+1)); !strings.Contains(fmt.Sprint(err), "more than 65536 queues") {
		t.Error(err)
	}
}

func TestABadBodyIsReportedAndBlocksNoOther(t *testing.T) {
	bomb := zeros(maxBody + 1)
	flipped := bytes.Replace(stored(0, []byte("body")), []byte("body"), []byte("bady"), 1)
	var reports []error
	records, _, err := decode(slices.Concat(stored(compressed, []byte("no zlib")), stored(compressed, bomb), flipped, stored(0, []byte("good"))),
		func(err error) { reports = append(reports, err) })
	if err != nil || len(records) != 4 || len(reports) != 3 || string(records[0].Value) != "no zlib" || !bytes.Equal(records[1].Value, bomb) {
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
			if records, _, err := decode(cut, func(error) {}); err == nil {
				t.Fatalf("%d bytes give %v", n, records)
			}
		}
	}
}

func receive(answer []byte) (reply, error) {
	return exchange(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(answer), io.Discard}, header{}, nil)
}

func TestAFrameIsBoundedBeforeItIsRead(t *testing.T) {
	for _, answer := range []string{"HTTP/1.1 400 Bad Request", "\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x08\x01\x00\x00\x04abcd"} {
		if _, err := receive([]byte(answer)); !strings.Contains(fmt.Sprint(err), "not RocketMQ's") {
			t.Errorf("%q: %v", answer, err)
		}
	}
}

func TestErrorsInSettingsAreNamed(t *testing.T) {
	cluster := Cluster{NameServers: []string{"n"}}
	for why, s := range map[string]Spout{
		"name_servers is not set": {Topics: []string{"t"}, Group: "g"},
		`unlike "a/b"`:            {Cluster: cluster, Topics: []string{"a/b"}, Group: "g"},
		`cannot have "a || b"`:    {Cluster: cluster, Topics: []string{"t"}, Group: "g", Tags: []string{"a || b"}},
	} {
		top := topology.New()
		AddSpout(top, "in", s)
		if err := (*blueprint.Blueprint)(top).Err(); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("no %q in %v", why, err)
		}
	}
}
