package main

import "github.com/gale/gale/integration/bench/shapes"

func (r *results) python() string {
	t := newTable("Thousands for each CPU second", "gale", "Bytewax", "Quix Streams", "gale ÷ the faster")
	rate := func(row, system string) float64 { return r.need(row, system).PerCPUSecond().Median() / 1e3 }
	own, bytewax := rate(shapes.PythonWordCountRow, "gale"), rate(shapes.PythonWordCountRow, "bytewax")
	t.row("Words counted", number(own), number(bytewax), "", number(own/bytewax))
	own, bytewax = rate(shapes.PythonWindowsRow, "gale"), rate(shapes.PythonWindowsRow, "bytewax")
	quix := rate(shapes.PythonWindowsRow, "quix")
	t.row("Records from Kafka into windows", number(own), number(bytewax), number(quix), number(own/max(bytewax, quix)))
	lone := r.need(shapes.PythonLatencyRow, "gale")
	return t.String() + "\nA lone tuple takes " + number(lone.P50.Median()) + " µs (p99: " + number(lone.P99.Median()) + " µs) from a Python spout, through a Python bolt, into another.\n"
}
