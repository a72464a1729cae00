package javacode

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

func jarOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for name, text := range files {
		entry, _ := w.Create(name)
		fmt.Fprint(entry, text)
	}
	jar := filepath.Join(t.TempDir(), "topology.jar")
	if err := w.Close(); err != nil || os.WriteFile(jar, packed.Bytes(), 0o644) != nil {
		t.Fatal("cannot write the jar")
	}
	return jar
}

func objectOf(class string) storm.ComponentObject {
	return storm.ComponentObject{SerializedJava: []byte("\xac\xed\x00\x05\x73\x72" + javaText(class))}
}

func TestAnUpdateWithAnotherTopologysJarIsRefused(t *testing.T) {
	code := &storm.StormTopology{
		Spouts: map[string]storm.SpoutSpec{"a": {SpoutObject: objectOf("my.Spout")}},
		Bolts:  map[string]storm.Bolt{"b": {BoltObject: objectOf("my.Bolt")}},
	}
	whole, part := jarOf(t, map[string]string{"my/Spout.class": "", "my/Bolt.class": ""}), jarOf(t, map[string]string{"my/Bolt.class": ""})
	other := jarOf(t, map[string]string{"other/Bolt.class": ""})
	if err := CheckReplacesJar(code, whole, other); !strings.Contains(fmt.Sprint(err), "such as my.Bolt") {
		t.Errorf("another jar: %v", err)
	}
	if err := errors.Join(CheckReplacesJar(code, whole, part), CheckReplacesJar(code, other, other)); err != nil {
		t.Errorf("classes may come from a library: %v", err)
	}
}

func TestWhatTheHostCannotRunIsNamed(t *testing.T) {
	jar := jarOf(t, map[string]string{"my/Plain.class": "org/apache/storm/task/IBolt", "my/Nosy.class": "org/apache/storm/executor/Executor"})
	for _, c := range []struct {
		id, class string
		cfg       conf.Config
		want      string
	}{
		{"a", "my.Plain", conf.Config{"topology.enable.classloader": false}, "<nil>"},
		{"a", "my.Nosy", nil, `"a" uses the inside of Storm's worker`},
		{"a", "com.alibaba.jstorm.transactional.spout.TransactionSpout", nil, `"a" uses JStorm's transactional topologies`},
		{"a", "my.Plain", conf.Config{"topology.enable.classloader": true}, "it sets topology.enable.classloader"},
		{"$mastercoord-bg0", "my.Plain", nil, "it uses Trident, which needs ZooKeeper"},
	} {
		err := UnwrapForHost(&storm.StormTopology{Spouts: map[string]storm.SpoutSpec{c.id: {SpoutObject: objectOf(c.class)}}}, c.cfg, jar, HostTraits{Release: "storm@2.8.3"})
		if !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.class, err, c.want)
		}
	}
}

func FuzzSerializedClassNames(f *testing.F) {
	f.Add([]byte("\x72" + javaText("my.Plain") + "\x72\x00\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, name := range serializedClassNames(stream) {
			if !bytes.Contains(stream, []byte(javaText(name))) || strings.Contains(name, "..") {
				t.Fatalf("%q is no class of the stream", name)
			}
		}
	})
}
