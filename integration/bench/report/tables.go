package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/integration/bench/result"
	"github.com/gale/gale/integration/bench/shapes"
)

// systems are the columns of the rates, with their names in the results.
var systems = []struct{ Key, Title, Colour string }{
	{"gale", "gale", "#0b7285"}, {"storm", "Storm", "#e8590c"}, {"jstorm", "JStorm", "#f2b134"}, {"flink", "Flink", "#868e96"},
}

type key struct{ row, system string }

// results has the last run of each shape on each system.
type results struct {
	runs map[key]result.Run
	// absent lists the runs that a table needs and the results lack.
	absent []string
}

func index(runs []result.Run) *results {
	r := &results{runs: map[key]result.Run{}}
	for _, run := range runs {
		r.runs[key{run.Row, run.System}] = run
	}
	return r
}

func (r *results) need(row, system string) result.Run {
	run, ok := r.runs[key{row, system}]
	if !ok {
		r.absent = append(r.absent, row+" on "+system)
	}
	return run
}

// table is a Markdown table with numbers in all columns but the first.
type table struct{ strings.Builder }

func newTable(titles ...string) *table {
	t := &table{}
	t.row(titles...)
	t.WriteString("|---" + strings.Repeat("|--:", len(titles)-1) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// number keeps three digits.
func number(x float64) string {
	if x <= 0 || math.IsInf(x, 0) || math.IsNaN(x) {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(x))), 0), 64)
}

func millions(run result.Run) string {
	if run.Rate.Median() == 0 {
		return "0"
	}
	cell := fmt.Sprintf("%s ±%.0f%%", number(run.Rate.Median()/1e6), 100*run.Rate.Spread())
	if lost := run.Missing + run.Failed; lost != 0 {
		cell += fmt.Sprintf(" (%d short)", lost)
	}
	return cell
}

// fastest returns the run with the highest rate among those of these systems.
func (r *results) fastest(row string, systems ...string) (best result.Run) {
	for i, system := range systems {
		if run := r.need(row, system); i == 0 || run.Rate.Median() > best.Rate.Median() {
			best = run
		}
	}
	return best
}

func (r *results) rates() string {
	t := newTable("Shape", "gale", "Storm", "JStorm", "Flink", "gale ÷ the faster of Storm and JStorm")
	for _, shape := range shapes.Throughput() {
		name := shape.Name()
		gale, storm, jstorm, flink := r.need(name, "gale"), r.need(name, "storm"), r.need(name, "jstorm"), ""
		if run, ok := r.runs[key{name, "flink"}]; ok {
			flink = millions(run)
		}
		t.row(name, millions(gale), millions(storm), millions(jstorm), flink, number(gale.Rate.Median()/r.fastest(name, "storm", "jstorm").Rate.Median()))
	}
	for _, name := range []string{"shell-acked", "pystorm-acked"} {
		gale, storm := r.need(name, "gale"), r.need(name, "storm-default")
		t.row(name, millions(gale), millions(storm), "", "", number(gale.Rate.Median()/storm.Rate.Median()))
	}
	return t.String()
}

// cost is a row of the tables in which less is better.
type cost struct {
	title, row string
	of         func(result.Run) float64
	goOnly     bool
}

var costs = []cost{
	{"Latency p50, µs", "latency-acked", func(r result.Run) float64 { return r.P50.Median() }, false},
	{"Latency p99, µs", "latency-acked", func(r result.Run) float64 { return r.P99.Median() }, false},
	{"Latency p50 on 2 workers, µs", "latency-acked-2w", func(r result.Run) float64 { return r.P50.Median() }, false},
	{"Latency p99 on 2 workers, µs", "latency-acked-2w", func(r result.Run) float64 { return r.P99.Median() }, false},
	{"Worker under wordcount-acked, MiB", "wordcount-acked", func(r result.Run) float64 { return r.WorkerMiB.Quantile(1) }, false},
	{"Worker under pystorm-acked, MiB", "pystorm-acked", func(r result.Run) float64 { return r.WorkerMiB.Quantile(1) }, true},
	{"Nimbus, MiB", "wordcount-acked", func(r result.Run) float64 { return r.NimbusMiB }, true},
	{"Supervisor, MiB", "wordcount-acked", func(r result.Run) float64 { return r.SupervisorMiB }, true},
	{"Nimbus without the pages of files, MiB", "wordcount-acked", func(r result.Run) float64 { return r.NimbusOwnMiB }, true},
	{"Supervisor without them, MiB", "wordcount-acked", func(r result.Run) float64 { return r.SupervisorOwnMiB }, true},
	{"Idle worker, % of a core", "idle", func(r result.Run) float64 { return 100 * r.Cores.Median() }, false},
	{"Submit to first tuple, s", "wordcount-acked", func(r result.Run) float64 { return r.FirstTuple }, false},
}

func (r *results) costs(system string) string {
	t := newTable("", "gale", "Storm", "Storm ÷ gale")
	for _, c := range costs {
		if system != galeJava || !c.goOnly {
			gale, storm := c.of(r.need(c.row, system)), c.of(r.need(c.row, "storm-default"))
			t.row(c.title, number(gale), number(storm), number(storm/gale))
		}
	}
	return t.String()
}

func (r *results) modes() string {
	t := newTable("Shape", "Sync mode, M tuples/s", "Share of async")
	for _, shape := range shapes.Throughput() {
		if name := shape.Name(); shape.Workers > 1 {
			async, sync := r.need(name, "gale"), r.need(name, "gale-sync")
			t.row(name, millions(sync), fmt.Sprintf("%.0f%%", 100*sync.Rate.Median()/async.Rate.Median()))
		}
	}
	return t.String()
}

func (r *results) guarantees() string {
	t := newTable("Word count", "M tuples/s", "gale exactly once ÷ this")
	own := r.need(shapes.ExactlyOnce.Name(), "gale").Rate.Median()
	for _, c := range [][3]string{
		{"gale, exactly once", shapes.ExactlyOnce.Name(), "gale"}, {"gale, unacked", shapes.WordCount, "gale"},
		{"Trident", shapes.ExactlyOnce.Name(), "trident"}, {"Flink, exactly once", shapes.ExactlyOnce.Name(), "flink"},
	} {
		run := r.need(c[1], c[2])
		t.row(c[0], millions(run), number(own/run.Rate.Median()))
	}
	return t.String()
}

func (r *results) settings() string {
	var list strings.Builder
	for _, s := range systems[1:] {
		fmt.Fprintf(&list, "- %s: %s\n", s.Title, pairsOf(r.need(shapes.Chain, s.Key).Settings))
	}
	return list.String()
}

func pairsOf(settings map[string]any) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		if n, ok := value.(float64); ok {
			value = strconv.FormatFloat(n, 'f', -1, 64)
		}
		pairs = append(pairs, fmt.Sprintf("`%s: %v`", name, value))
	}
	return strings.Join(pairs, ", ")
}
