package conf

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestClassifyKeysSaysWhoHonoursAKey(t *testing.T) {
	for option, want := range map[string]string{
		"topology.kryo.register=a.B":       "Storm's workers and JStorm's workers",
		"pacemaker.servers=a":              "daemons and Storm's workers",
		"pacemaker.max.threads=1":          "",
		"task.msg.batch.size=5":            "JStorm's workers",
		"spout.single.thread=true":         "native workers and JStorm's workers",
		"gale.exactly.once=true":           "native workers",
		"worker.gc.childopts=-XX:+UseG1GC": "Storm's workers and JStorm's workers",
		"worker.childopts=-Xmx1g":          "all workers",
		"nimbus.task.timeout.secs=5":       "daemons",
		"nimbus.seeds=a":                   "daemons, clients and all workers",
	} {
		reports, err := ClassifyKeys(Sources{File: write(t, t.TempDir()+"/empty.yaml", ""), Options: []string{option}})
		if err != nil || reports[0].ReadBy.String() != want || (reports[0].Status == Honoured) != (want != "") {
			t.Errorf("%s: got %+v, %v; want %s", option, reports, err, want)
		}
	}
}

func TestMisplacedKeys(t *testing.T) {
	cluster := Merge(Defaults(), Config{"topology.stats.sample.rate": 1.0})
	whole := Merge(Defaults(), Config{"storm.local.dir": "/mine", "topology.kryo.factory": "a.B", "gale.alerts.interval.secs": 5, "gale.exactly.onec": true})
	for _, c := range []struct {
		own     Config
		runtime string
		want    string
	}{
		{Config{"gale.max.rate": 5}, "native", `"gale.max.rate" has no effect: it counts only in the configuration of a spout or a bolt`},
		{Config{"nimbus.task.timeout.secs": 5}, "storm@2.8.3", "only daemons read it"},
		{Config{"topology.kryo.register": []any{"a.B"}}, "native", "it is for Storm's workers and JStorm's workers, and not for native workers"},
		{Config{"topology.kryo.register": []any{"a.B"}}, "jstorm@2.2.1", ""},
		{Config{"gale.autoscale.max.tasks": 5}, "storm", "it is for native workers"},
		{Config{"gale.checkpoint.timeout.sec": 5}, "native", "did you mean gale.checkpoint.timeout.secs?"},
		{Config{"topology.max.spout.pendng": 5}, "native", "did you mean topology.max.spout.pending?"},
		{Config{"gale.turbo": true}, "native", "gale has no such key"},
		{Config{"topology.stats.sample.rate": 1, "topology.kryo.register": nil}, "native", ""},
		{Config{"my.metrics.threads": 1, "ui.colour": "red", "topology.python.path": "x", "topology.workers": 2, "nimbus.seeds": []any{"a"},
			"storm.zookeeper.topology.auth.scheme": "digest", "storm.zookeeper.topology.auth.payload": "a:b"}, "native", ""},
		{whole, "native", "did you mean gale.exactly.once?"},
	} {
		got := MisplacedInTopology(c.own, cluster, WorkersOf(c.runtime))
		if len(got) != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%.200s on %s: got %q, want %s", fmt.Sprint(c.own), c.runtime, got, c.want)
		}
	}
	if got := MisplacedInComponent(Config{"gale.max.rate": 5, "gale.max.rat": 5}, NativeWorkers); len(got) != 1 {
		t.Errorf("on a component: %q", got)
	}
}

func TestIgnoredPlugins(t *testing.T) {
	c := Config{
		"nimbus.blobstore.class": "org.apache.storm.blobstore.LocalFsBlobStore", "nimbus.credential.renewers.classes": []any{},
		"storm.daemon.metrics.reporter.plugins":   []any{"a.Jmx"},
		"storm.cluster.metrics.consumer.register": []any{map[string]any{"class": "a.Graphite", "argument": "secret"}},
	}
	want := []Plugin{{"storm.daemon.metrics.reporter.plugins", "a.Jmx"}, {"storm.cluster.metrics.consumer.register", "a.Graphite"}}
	if got := IgnoredPlugins(c, "nimbus"); !slices.Equal(got, want) || !slices.Equal(IgnoredPlugins(c, "ui"), want[:1]) {
		t.Errorf("got %v", got)
	}
}
