package connectors

import (
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/rocketmq"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

// Version 4 answers a search by time with the nearest message.
func TestConnectorRocketMQ4ReadsWholePeriods(t *testing.T) {
	fixture.Slow(t, "test-connectors")
	classes := fixture.RocketMQ4(t)
	fixture.Sandbox(t, func() {
		// A broker has a topic of its own name, with one queue.
		const topic = "broker-m"
		id, cluster := fixture.NewIdentity(t), rocketmq.Cluster{NameServers: []string{fixture.NameServerAddr}}
		fixture.StartNameServer(t, classes, id)
		fixture.StartRocketBroker(t, classes, id, topic, firstBroker)
		put := func(end int) {
			storeNumbers(t, numbers{end: end}, func(top *topology.Topology) *topology.BoltSpec {
				return rocketmq.AddSink(top, "store", rocketmq.Sink{Cluster: cluster, Topic: topic, Value: "n"})
			})
		}
		read := func(from connector.Start, until time.Time) (times []time.Time) {
			top := topology.New()
			rocketmq.AddSpout(top, "in", rocketmq.Spout{Cluster: cluster, Topics: []string{topic}, Group: "g",
				Reading: connector.Reading{From: from, Until: until, Fields: []string{"timestamp"}}})
			for _, tuple := range workertest.Run(t, top, workertest.Timeout(runTimeout)).Emitted("in") {
				times = append(times, tuple[0].Time())
			}
			return times
		}
		put(100)
		put(50)
		var all []time.Time
		fixture.Until(t, "the last message is read too", func() bool {
			all = read(connector.Earliest, time.Now())
			return len(all) == 150
		})
		// A batch's messages share their millisecond.
		for _, at := range slices.Compact(slices.Clone(all)) {
			first := slices.Index(all, at)
			want(t, "from a time on", len(read(connector.At(at), time.Now())), 150-first)
			want(t, "up to a time", len(read(connector.Earliest, at)), first)
		}
	})
}
