package conf

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const convertible = `
topology.max.spout.pending: "500"
topology.debug: "false"
topology.stats.sample.rate: "0.5"
topology.kryo.register: a.B
topology.bolt.wait.park.microsec:
topology.max.error.report.per.interval: 0
storm.network.topography.plugin: com.x.Rack
own: "1"
`

func TestStormGetsConvertedValues(t *testing.T) {
	s := Sources{File: write(t, t.TempDir()+"/storm.yaml", convertible), Options: []string{"topology.debug=yes", "nimbus.seeds=a", "own=yes", "topology.max.spout.pending=0"}}
	want := Config{"topology.max.spout.pending": int64(500), "topology.debug": false, "topology.stats.sample.rate": 0.5, "topology.kryo.register": []any{"a.B"}, "own": "1"}
	file, options, err := ForStockClient(s)
	if diff := cmp.Diff(want, file); err != nil || diff != "" || fmt.Sprint(options) != `[topology.debug=true nimbus.seeds=["a"] own=yes topology.max.spout.pending=null]` {
		t.Errorf("the client gets %v, %v, and %s", options, err, diff)
	}
	s.Options = nil
	cfg, err := Load(s)
	if err != nil {
		t.Fatal(err)
	}
	for _, got := range []Config{ForWorkers(cfg), ForTopologies(cfg)} {
		_, hasNull := got["topology.bolt.wait.park.microsec"]
		if got["topology.debug"] != false || got["storm.network.topography.plugin"] != nil || hasNull {
			t.Errorf("the workers get %v", got)
		}
	}
	if file, _, err := ForStockClient(Sources{File: write(t, s.File, "topology.debug: false")}); file != nil || err != nil {
		t.Errorf("a sound file is replaced by %v, %v", file, err)
	}
}

func TestSpoiltValuesAreRefusedButStoredOnesOpen(t *testing.T) {
	for line, want := range map[string]string{
		"topology.stats.sample.rate: 5":                      "refused: want a number above 0 and up to 1",
		"topology.stats.sample.rate: 0":                      "refused: want a number above 0",
		"topology.backpressure.enable: 1":                    "refused: want true or false",
		"topology.transfer.buffer.size: lots":                "refused: want a whole number",
		"topology.kryo.register: 5":                          "refused: item 1: want a class",
		"storm.network.topography.plugin: com.x.Rack":        "without effect: gale runs this plug-in only",
		`nimbus.seeds: "127.0.0.1,127.0.0.2"`:                `refused: "127.0.0.1,127.0.0.2" is not one host`,
		`nimbus.seeds: ["a:6627"]`:                           "refused: want a host without a port",
		`storm.zookeeper.servers: ["a:2181, b:2181"]`:        "is not one host",
		"ui.host: not a host":                                "refused: want a host's name",
		"storm.local.dir: “/data”":                           "refused: the value is in curly quotes",
		"nimbus.admins: [‘ann’]":                             "refused: the value is in curly quotes",
		"own: “x”":                                           "without effect",
		`nimbus.seeds: [a_1.example., "::1"]`:                "honoured",
		`storm.zookeeper.servers: [a:1, "[::1]:2", "[::1]"]`: "honoured",
	} {
		s := Sources{File: write(t, t.TempDir()+"/storm.yaml", line)}
		reports, err := ClassifyKeys(s)
		if err != nil || !strings.Contains(fmt.Sprint(reports[0].Status, ": ", reports[0].Note), want) {
			t.Fatalf("%s: got %+v, %v; want %s", line, reports, err, want)
		}
		if _, err := Load(s); (err != nil) != (reports[0].Status == Refused) {
			t.Errorf("%s: a daemon gets %v", line, err)
		}
		stored, _ := readDocument(s.File)
		if _, err := Check(stored.values); err != nil {
			t.Errorf("%s: a stored topology fails with %v", line, err)
		}
	}
}
