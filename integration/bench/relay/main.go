// Command relay is the benchmark's topology from Kafka to Kafka. Its argument is a broker.
package main

import (
	"os"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t, cluster := topology.New(), kafka.Cluster{Brokers: os.Args[1:]}
	kafka.AddSpout(t, "spout", kafka.Spout{Cluster: cluster, Topics: []string{"in"}, Group: "relay", Reading: connector.Reading{Fields: []string{"key", "value"}}})
	kafka.AddSink(t, "sink", kafka.Sink{Cluster: cluster, Topic: "out", Key: "key", Value: "value"}).From("spout", topology.Shuffle())
	worker.Main(t)
}
