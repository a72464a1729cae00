package main

import "github.com/gale/gale/integration/bench/shapes"

func (r *results) kafka() string {
	gale, storm := r.need(shapes.KafkaRow, "gale"), r.need(shapes.KafkaRow, "storm")
	t := newTable("Kafka to Kafka, acked", "gale", "storm-kafka-client", "gale ÷ Storm")
	t.row("M records a second", millions(gale), millions(storm), number(gale.Rate.Median()/storm.Rate.Median()))
	gale.Rate, storm.Rate = gale.PerCPUSecond(), storm.PerCPUSecond()
	t.row("M records for each CPU second of the worker", millions(gale), millions(storm), number(gale.Rate.Median()/storm.Rate.Median()))
	return t.String() + "\nStorm's settings: " + pairsOf(storm.Settings) + "\n"
}
