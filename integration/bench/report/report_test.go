package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/bench/nexmark"
	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
	"github.com/gale/gale/integration/internal/fixture"
)

func TestReportNeedsEveryRunAndKeepsTheProse(t *testing.T) {
	dir := t.TempDir()
	prose := fixture.WriteFile(t, filepath.Join(dir, "page.md"), "first\n<!-- rates -->\nstale\n<!-- /rates -->\n"+
		"<!-- java-rates -->\n<!-- /java-rates --><!-- java-costs -->\n<!-- /java-costs -->"+
		"<!-- costs -->\n<!-- /costs --><!-- modes -->\n<!-- /modes --><!-- guarantees -->\n<!-- /guarantees --><!-- kafka -->\n<!-- /kafka --><!-- python -->\n<!-- /python --><!-- settings -->\n<!-- /settings -->\nlast\n")
	results, chart := filepath.Join(dir, "results"), filepath.Join(dir, "chart.svg")
	rows := []string{"shell-acked", "pystorm-acked", "latency-acked", "latency-acked-2w", "idle", shapes.ExactlyOnce.Name()}
	for _, shape := range shapes.Throughput() {
		rows = append(rows, shape.Name())
	}
	add := func(system string, rate ...float64) {
		for _, row := range rows {
			fixture.Check(t, result.Append(results, result.Run{Row: row, System: system, Rate: rate}))
		}
	}
	add("gale", 44e6, 36e6, 40e6)
	add("gale-sync", 30e6)
	add(galeJava, 20e6)
	add("storm", 2e6)
	add("flink", 9e6)
	add("trident", 1e6)
	add("storm-default", 1e6)
	if err := report(results, prose, chart); err == nil || !strings.Contains(err.Error(), "chain on jstorm") {
		t.Errorf("without JStorm: %v", err)
	}
	add("jstorm", 8e6)
	for system, cores := range map[string]float64{"gale": 0.5, galeJava: 1, "storm": 2} {
		fixture.Check(t, result.Append(results, result.Run{Row: shapes.KafkaRow, System: system, Rate: result.Series{1e6}, Cores: result.Series{cores}}))
	}
	for system, rate := range map[string]float64{"gale": 600e3, "bytewax": 100e3, "quix": 200e3} {
		for _, row := range []string{shapes.PythonWordCountRow, shapes.PythonWindowsRow, shapes.PythonLatencyRow} {
			fixture.Check(t, result.Append(results, result.Run{Row: row, System: system, Rate: result.Series{rate}, Cores: result.Series{1}}))
		}
	}
	fixture.Check(t, report(results, prose, chart))

	page, err := os.ReadFile(prose)
	fixture.Check(t, err)
	for _, want := range []string{"first\n", "| chain | 40.0 ±10% | 2.00 ±0% | 8.00 ±0% | 9.00 ±0% | 5.00 |", "| chain-2w | 30.0 ±0% | 75% |",
		"| chain | 20.0 ±0% | 8.00 ±0% | 2.50 |", "| Trident word count | 20.0 ±0% | 1.00 ±0% | 20.0 |", "worker | 2.00 ±0% | 0.500 ±0% | 4.00 |", "windows | 600 | 100 | 200 | 3.00 |", "last\n"} {
		if !strings.Contains(string(page), want) || strings.Contains(string(page), "stale") {
			t.Fatalf("no %q in:\n%s", want, page)
		}
	}
	svg, err := os.ReadFile(chart)
	fixture.Check(t, err)
	var drawn struct {
		Bars []struct{} `xml:"g"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil || len(drawn.Bars) != 4*len(shapes.Throughput()) {
		t.Errorf("%d bars, %v", len(drawn.Bars), err)
	}
}

func TestNexmarkCountsFlinksFasterAPIForEachCPUSecond(t *testing.T) {
	var runs []result.Run
	for _, job := range nexmark.Jobs {
		add := func(api string, rate, cores float64) {
			runs = append(runs, result.Run{Row: nexmark.Row(job.Name, api), System: "gale", Rate: result.Series{8e6}, Cores: result.Series{1}},
				result.Run{Row: nexmark.Row(job.Name, api), System: "flink", Rate: result.Series{rate}, Cores: result.Series{cores}})
		}
		add(nexmark.DataStream, 4e6, 2)
		if job.Name == "q0" {
			add(nexmark.SQL, 8e6, 0.5)
		} else {
			add(nexmark.SQL, 1e6, 1)
		}
	}
	tables := index(runs).nexmarkTables()
	text := tables["nexmark"] + tables["large-state"]
	// Twelve ratios of 4 and one of 1/2 have the geometric mean 2^(23/13).
	for _, want := range []string{"| 16.0 | SQL | 2.00 | 0.500 | 1.00 |", "| 2.00 | DataStream | 1.00 | 4.00 | 2.00 |", "| 3.41 | 1.90 |", "memory | 8.00 | 2.00 | 4.00 |"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
