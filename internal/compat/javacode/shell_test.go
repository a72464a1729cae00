package javacode

import (
	"encoding/binary"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/thrift/storm"
)

// What a JVM writes is in the integration tests. These are the forms of other versions, and broken ones.

func javaText(s string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(s)))) + s }

// serialized returns an object of the class Mine, whose superclass has its command in this field.
func serialized(super, field string, command ...string) []byte {
	describe := func(name, fields string) string { return "\x72" + javaText(name) + "serialid\x02" + fields + "\x78" }
	stream := "\xac\xed\x00\x05\x73" + describe("Mine", "\x00\x00") + describe(super, "\x00\x01["+javaText(field)+"\x74"+javaText("[Ljava/lang/String;")) + "\x70" +
		"\x75" + describe("[Ljava.lang.String;", "\x00\x00") + "\x70" + string(binary.BigEndian.AppendUint32(nil, uint32(len(command))))
	for _, word := range command {
		stream += "\x74" + javaText(word)
	}
	return []byte(stream)
}

// class returns a class file with a long constant, and one method.
func class(method, flags string) string {
	return "\xca\xfe\xba\xbe\x00\x00\x00\x34\x00\x04\x05longlong\x01" + javaText(method) + strings.Repeat("\x00", 10) + "\x00\x01" + flags + "\x00\x03\x00\x00\x00\x00"
}

func TestWhichWrappersArePlain(t *testing.T) {
	const bolt, public, static = "org.apache.storm.task.ShellBolt", "\x00\x01", "\x00\x09"
	const unwrapped = `{"gale.shell.command":["sh","a b"],"own":1}`
	plain, usual := class("declareOutputFields", public), serialized(bolt, "command", "sh", "a b")
	type testCase struct {
		object      []byte
		class, want string
	}
	cases := []testCase{
		{usual, plain, unwrapped},
		{serialized("backtype.storm.spout.ShellSpout", "_command", "sh", "a b"), plain, unwrapped},
		{usual, class("execute", static), unwrapped},
		{usual, class("readObject", public), "Mine overrides readObject"},
		{usual, "", "Mine is not in the jar"},
		{serialized(bolt, "command"), plain, "command is empty"},
		{serialized("com.example.ShellBolt", "command", "sh"), plain, `{"own":1}`},
		{usual[:len(usual)-1], plain, `{"own":1}`},
	}
	for n := 1; n < len(plain); n++ {
		cases = append(cases, testCase{usual, plain[:n], "Mine cannot be read"})
	}
	for _, c := range cases {
		jar, common := fstest.MapFS{}, storm.ComponentCommon{JSONConf: `{"own":1}`}
		if c.class != "" {
			jar["Mine.class"] = &fstest.MapFile{Data: []byte(c.class)}
		}
		err := unwrap(storm.ComponentObject{SerializedJava: c.object}, &common, jar)
		if err == nil && common.JSONConf != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %s and %v, want %s", common.JSONConf, err, c.want)
		}
	}
}
