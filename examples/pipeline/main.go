// Command pipeline counts the visits of each page in each minute, from Kafka into MySQL and a Hive table, exactly once.
//
//	pipeline [-kafka HOST:PORT] [-mysql HOST:PORT] DIR
//
// The topic visits has records such as {"page": "/about", "agent": "Firefox", "client": "192.0.2.7"}. Each record of the
// topic blocked is a client's address, whose visits in that minute do not count. The database shop needs
//
//	CREATE TABLE visits (minute BIGINT, page VARCHAR(200), visits BIGINT, PRIMARY KEY (minute, page))
//
// and the user gale, whose password is in the workers' MYSQL_PASSWORD. When a crawler
// turns out to have been counted, this corrects an hour in both stores:
//
//	gale replay pipeline --from 2026-01-31T12:00:00Z --to 2026-01-31T13:00:00Z -c pipeline.crawler=SomeBot
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/files"
	"github.com/gale/gale/connector/kafka"
	"github.com/gale/gale/connector/mysql"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker"
)

func main() {
	broker := flag.String("kafka", "localhost:9092", "a broker")
	database := flag.String("mysql", "localhost:3306", "the database server")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: pipeline [-kafka HOST:PORT] [-mysql HOST:PORT] DIR")
	}

	t := topology.New().ExactlyOnce()
	// The watermark allows records to be ten seconds out of order.
	for _, topic := range []string{"visits", "blocked"} {
		kafka.AddSpout(t, topic, kafka.Spout{
			Cluster: kafka.Cluster{Brokers: []string{*broker}}, Topics: []string{topic}, Group: "pipeline",
		}).Watermarks(10 * time.Second).Parallelism(2)
	}
	minutes := topology.EventTime.Tumbling(time.Minute)
	t.Bolt("parse", func() topology.Bolt { return &parse{} }).
		From("visits", topology.LocalOrShuffle()).Emits("client", "page", "human").Parallelism(2)
	t.Bolt("check", topology.WindowJoin(minutes, topology.Join{Left: "parse", Right: "blocked", Kind: topology.LeftOuter, Emit: check})).
		From("parse", topology.Fields("client")).From("blocked", topology.Fields("value")).Emits("page", "human").Parallelism(2)
	t.Bolt("count", topology.Windowed(minutes, topology.Aggregate[int64]{Add: add, Emit: emit})).
		From("check", topology.Fields("page")).Emits("minute", "page", "visits").Parallelism(2)
	// Both sinks get every result. Since the topology is exactly-once, a crash makes neither lose or repeat a row.
	mysql.AddSink(t, "mysql", mysql.Sink{
		Server: mysql.Server{Address: *database, Database: "shop", User: "gale", Password: "env:MYSQL_PASSWORD"}, Table: "visits",
	}).From("count", topology.Shuffle())
	files.AddSink(t, "files", files.Sink{Table: connector.Table{
		Dir: flag.Arg(0), Format: "parquet", Partition: "hour", Columns: []string{"minute timestamp", "page string", "visits bigint"},
	}}).From("count", topology.Shuffle())
	worker.Main(t)
}

// parse decodes each Kafka record, and marks whether a human has made the visit.
type parse struct {
	task    *topology.Task
	crawler string
}

// Open reads a setting of the topology's own, which -c can give at a submit or a replay.
func (p *parse) Open(task *topology.Task) error {
	p.task = task
	p.crawler, _ = task.Conf()["pipeline.crawler"].(string)
	return nil
}

// Execute emits a crawler's visits too, marked as not human. A page that only the crawler has visited then gets a
// count of 0 in a replay, which overwrites the wrong count.
func (p *parse) Execute(in topology.Tuple, out *topology.Collector) error {
	var visit struct{ Client, Page, Agent string }
	if err := json.Unmarshal([]byte(in.Field("value").String()), &visit); err != nil {
		// Under exactly once, returning the error would roll the topology back and bring the same record again.
		p.task.ReportError(fmt.Errorf("offset %v is left out: %w", in.Field("offset"), err))
		return nil
	}
	out.Emit(topology.String(visit.Client), topology.String(visit.Page), topology.Bool(p.crawler == "" || visit.Agent != p.crawler))
	return nil
}

// check is called for each visit with each record that blocks its client, or with a missing one if there is none.
func check(j topology.Joined, out *topology.Collector) error {
	out.Emit(j.Left.Field("page"), topology.Bool(j.Left.Field("human").Bool() && j.Right.IsMissing()))
	return nil
}

// add is called for each tuple, with the count of its page in its window.
func add(visits *int64, in topology.Tuple) error {
	if in.Field("human").Bool() {
		*visits++
	}
	return nil
}

// emit is called for each page when the watermark has passed the end of its window.
func emit(w topology.Window, visits int64, out *topology.Collector) error {
	out.Emit(topology.Int64(w.Start.UnixMilli()), w.Key.Value(0), topology.Int64(visits))
	return nil
}
