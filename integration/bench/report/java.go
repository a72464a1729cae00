package main

import (
	"github.com/gale/gale/integration/bench/shapes"
)

// galeJava is gale with the jar that Storm gets.
const galeJava = "gale-java"

func (r *results) javaRates() string {
	t := newTable("Shape", "The jar on gale", "The faster of Storm and JStorm", "Ratio")
	row := func(title, row string, peers ...string) {
		own, best := r.need(row, galeJava), r.fastest(row, peers...)
		t.row(title, millions(own), millions(best), number(own.Rate.Median()/best.Rate.Median()))
	}
	for _, shape := range shapes.Throughput() {
		row(shape.Name(), shape.Name(), "storm", "jstorm")
	}
	row("Trident word count", shapes.ExactlyOnce.Name(), "trident")
	row("Kafka to Kafka", shapes.KafkaRow, "storm")
	return t.String()
}
