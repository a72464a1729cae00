// Command revenue joins orders with their payments, and sums each region's in each minute. It sets no key of gale's.
package main

import (
	"encoding/json"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	t := topology.New()
	for _, topic := range []string{"orders", "payments"} {
		kafka.AddSpout(t, topic, kafka.Spout{
			Cluster: kafka.Cluster{Brokers: []string{"127.0.0.1:9092"}}, Topics: []string{topic}, Group: "revenue",
			Reading: connector.Reading{Fields: []string{"key", "value"}, TimePath: "$.at"},
		}).Watermarks(5 * time.Second).Parallelism(2)
	}
	t.Bolt("join", func() topology.Bolt { return &join{} }).Parallelism(2).
		From("orders", topology.Fields("key")).From("payments", topology.Fields("key")).Emits("region", "cents")
	t.Bolt("sum", topology.Windowed(topology.EventTime.Tumbling(time.Minute), topology.Aggregate[int64]{Add: add, Emit: emit})).Parallelism(2).
		From("join", topology.Fields("region")).Emits("minute", "region", "orders", "cents")
	mysql.AddSink(t, "store", mysql.Sink{
		Server: mysql.Server{Address: "127.0.0.1:3306", Database: "shop", User: "gale", Password: "env:MYSQL_PASSWORD"}, Table: "revenue",
	}).From("sum", topology.Fields("region"))
	worker.Main(t)
}

// sale is an order, a payment, or both.
type sale struct {
	At     time.Time
	Region string
	Cents  int64
}

type join struct{ waiting *topology.State[sale] }

func (j *join) Open(task *topology.Task) error {
	j.waiting = topology.NewState[sale](task, "waiting")
	return nil
}

func (j *join) Execute(in topology.Tuple, out *topology.Collector) error {
	var half sale
	if err := json.Unmarshal([]byte(in.Field("value").String()), &half); err != nil {
		return err
	}
	other, ok := j.waiting.Get(in.Key())
	if !ok {
		*j.waiting.At(in.Key()) = half
		return nil
	}
	j.waiting.Delete(in.Key())
	if other.At.After(half.At) {
		out.SetTime(other.At)
	}
	out.Emit(topology.String(half.Region+other.Region), topology.Int64(half.Cents+other.Cents))
	return nil
}

func add(cents *int64, in topology.Tuple) error {
	*cents += in.Field("cents").Int64()
	return nil
}

func emit(w topology.Window, cents int64, out *topology.Collector) error {
	out.Emit(topology.Int64(w.Start.Unix()), w.Key.Value(0), topology.Int64(w.Count), topology.Int64(cents))
	return nil
}
