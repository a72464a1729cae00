package jstormwire

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/gale/gale/internal/java/javaser"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestNodesAreReadAsTheyWereWritten(t *testing.T) {
	assignment := Assignment{"dir", map[string]string{"n": "h"}, map[int32]int32{1: 2}, []Worker{{"n", "h", 6900, 1 << 40, []int32{1, 2}, "-Dx"}}, 7}
	for _, node := range []Node{
		Base{"风暴\x00😀" + strings.Repeat("x", 1<<16), 5, Status{"rebalancing", 1, 2, &Status{Type: "inactive"}}, true},
		Backup{map[string][]int32{"c": {1, 2}}, assignment},
		Tasks{1: {"a", "bolt"}, 2: {"b", "spout"}},
		Blacklist{"a", "b"},
	} {
		data, err := Encode(node)
		read := reflect.New(reflect.TypeOf(node))
		if err != nil || Decode(data, read.Interface()) != nil || !reflect.DeepEqual(read.Elem().Interface(), node) {
			t.Errorf("a %T comes back as %.300v, %v", node, read, err)
		}
	}
}

func TestEveryCutOfAStoredTopologyIsRefused(t *testing.T) {
	code := storm.StormTopology{Bolts: map[string]storm.Bolt{"b": {
		BoltObject: storm.ComponentObject{SerializedJava: []byte{1}},
		Common:     storm.ComponentCommon{Streams: map[string]storm.StreamInfo{"s": {OutputFields: []string{"f"}, Direct: true}}},
	}}}
	stored, err := EncodeThrift(code, Version)
	expanded, expandErr := Expand(stored)
	var read storm.StormTopology
	if err != nil || expandErr != nil || thrift.Unmarshal(expanded, &read) != nil || !read.Bolts["b"].Common.Streams["s"].Direct {
		t.Fatal(read, err, expandErr)
	}
	for size := range len(stored) {
		if _, err := Expand(stored[:size]); err == nil {
			t.Errorf("%d of %d bytes were read", size, len(stored))
		}
	}
}

func TestAListThatHoldsItselfIsRefused(t *testing.T) {
	data, err := javaser.Encode([]any{nil, nil})
	// The list has the second handle, after its class.
	self := "\x71\x00\x7e\x00\x01"
	data = append(bytes.TrimSuffix(data, []byte("\x70\x70\x78")), self+self+"\x78"...)
	if err != nil || !strings.Contains(Decode(data, new(any)).Error(), "nests deeper") {
		t.Error(err, Decode(data, new(any)))
	}
}
