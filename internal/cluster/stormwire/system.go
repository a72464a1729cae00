package stormwire

import (
	"fmt"
	"maps"
	"strings"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	systemID      = "__system"
	metricsStream = "__metrics"
)

// AddSystem gives a stored topology the components and streams that Storm
// derives from it. Where Storm has a serialized bolt, this names its class.
func AddSystem(t *storm.StormTopology, tasks []model.ComponentTasks) {
	counts := map[string]int32{}
	for _, run := range tasks {
		counts[run.Component] = run.Last - run.First + 1
	}
	// The maps of a component are shared with its copies.
	spouts, bolts := map[string]storm.ComponentCommon{}, map[string]storm.ComponentCommon{}
	for id, spout := range t.Spouts {
		spout.Common = writable(spout.Common)
		t.Spouts[id], spouts[id] = spout, spout.Common
	}
	t.Bolts = maps.Collect(maps.All(t.Bolts))
	for id, bolt := range t.Bolts {
		bolt.Common = writable(bolt.Common)
		t.Bolts[id], bolts[id] = bolt, bolt.Common
	}
	all := maps.Collect(maps.All(spouts))
	maps.Copy(all, bolts)
	newBolt := func(id, class string) storm.ComponentCommon {
		common := writable(storm.ComponentCommon{ParallelismHint: new(counts[id]), JSONConf: fmt.Sprintf(`{"topology.tasks":%d}`, counts[id])})
		t.Bolts[id] = storm.Bolt{BoltObject: storm.ComponentObject{JavaObject: &storm.JavaObject{FullClassName: "org.apache.storm." + class}}, Common: common}
		return common
	}

	acker := newBolt(model.AckerID, "daemon.Acker")
	byID := storm.Grouping{Fields: []string{"id"}}
	connect(spouts, acker, "__ack_init", byID, "id", "init-val", "spout-task")
	for stream, fields := range map[string][]string{"__ack_ack": {"id", "ack-val"}, "__ack_fail": {"id"}, "__ack_reset_timeout": {"id"}} {
		connect(bolts, acker, stream, byID, fields...)
		acker.Streams[stream] = storm.StreamInfo{OutputFields: []string{"id", "time-delta-ms"}, Direct: true}
		for _, spout := range spouts {
			spout.Inputs[storm.GlobalStreamID{ComponentID: model.AckerID, StreamID: stream}] = storm.Grouping{Direct: new(storm.NullStruct)}
		}
	}
	all[model.AckerID] = acker

	if counts[model.EventLoggerID] > 0 {
		logger := newBolt(model.EventLoggerID, "metric.EventLoggerBolt")
		connect(all, logger, "__eventlog", storm.Grouping{Fields: []string{"component-id"}}, "component-id", "message-id", "ts", "values")
		all[model.EventLoggerID] = logger
	}

	system := newBolt(systemID, "metric.SystemBolt")
	system.Streams["__tick"] = storm.StreamInfo{OutputFields: []string{"rate_secs"}}
	system.Streams["__flush"] = storm.StreamInfo{}
	system.Streams["__metrics_tick"] = storm.StreamInfo{OutputFields: []string{"interval"}}
	all[systemID] = system

	consumers := map[string]storm.ComponentCommon{}
	for id := range counts {
		if strings.HasPrefix(id, model.MetricsPrefix) {
			consumers[id] = newBolt(id, "metric.MetricsConsumerBolt")
			connect(all, consumers[id], metricsStream, storm.Grouping{Shuffle: new(storm.NullStruct)})
		}
	}
	maps.Copy(all, consumers)
	for _, common := range all {
		common.Streams[metricsStream] = storm.StreamInfo{OutputFields: []string{"task-info", "data-points"}}
		common.Streams[systemID] = storm.StreamInfo{OutputFields: []string{"event"}}
	}
}

func writable(common storm.ComponentCommon) storm.ComponentCommon {
	common.Inputs, common.Streams = maps.Collect(maps.All(common.Inputs)), maps.Collect(maps.All(common.Streams))
	return common
}

func connect(sources map[string]storm.ComponentCommon, sink storm.ComponentCommon, stream string, grouping storm.Grouping, fields ...string) {
	for id, source := range sources {
		source.Streams[stream] = storm.StreamInfo{OutputFields: fields}
		sink.Inputs[storm.GlobalStreamID{ComponentID: id, StreamID: stream}] = grouping
	}
}
