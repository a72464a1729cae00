package main

import (
	"fmt"
	"maps"
	"math"

	"github.com/gale/gale/integration/bench/nexmark"
	"github.com/gale/gale/integration/bench/result"
)

func (r *results) nexmarkTables() map[string]string {
	return map[string]string{"nexmark": r.queries(), "large-state": r.counts(), "nexmark-settings": r.flinkSettings()}
}

func perCPUSecond(run result.Run) float64 { return run.PerCPUSecond().Median() }

// pair is both systems on the same events.
type pair struct {
	api         string
	gale, flink result.Run
}

func (r *results) pair(job, api string) pair {
	return pair{api, r.need(nexmark.Row(job, api), "gale"), r.need(nexmark.Row(job, api), "flink")}
}

func (p pair) ratio() float64 { return perCPUSecond(p.gale) / perCPUSecond(p.flink) }

func (p pair) wallRatio() float64 { return p.gale.Rate.Median() / p.flink.Rate.Median() }

func (r *results) queries() string {
	t := newTable("Query", "M events", "gale", "Flink", "Flink's API", "Its other API", "gale ÷ Flink", "The same by the wall clock")
	var logs, wallLogs float64
	for _, q := range nexmark.Queries {
		best, other := r.pair(q.Name, nexmark.SQL), r.pair(q.Name, nexmark.DataStream)
		if perCPUSecond(other.flink) > perCPUSecond(best.flink) {
			best, other = other, best
		}
		wall := min(best.wallRatio(), other.wallRatio())
		logs, wallLogs = logs+math.Log(best.ratio()), wallLogs+math.Log(wall)
		t.row(q.Name+", "+q.Title, number(float64(best.gale.Events)/1e6), number(perCPUSecond(best.gale)/1e6), number(perCPUSecond(best.flink)/1e6),
			best.api, number(perCPUSecond(other.flink)/1e6), number(best.ratio()), number(wall))
	}
	n := float64(len(nexmark.Queries))
	t.row("Geometric mean", "", "", "", "", "", number(math.Exp(logs/n)), number(math.Exp(wallLogs/n)))
	return t.String()
}

func (r *results) counts() string {
	t := newTable("Count", "gale, M events for each CPU second", "Flink", "gale ÷ Flink", "gale, peak MiB", "Flink", "gale, checkpoints", "Flink")
	for _, c := range nexmark.Counts {
		p := r.pair(c.Name, nexmark.DataStream)
		gale, flink := p.gale, p.flink
		t.row(c.Title, number(perCPUSecond(gale)/1e6), number(perCPUSecond(flink)/1e6), number(p.ratio()),
			number(gale.WorkerMiB.Median()), number(flink.WorkerMiB.Median()), fmt.Sprint(gale.Checkpoints), fmt.Sprint(flink.Checkpoints))
	}
	return t.String()
}

// flinkSettings lists those of the first query, and then what each other job changes.
func (r *results) flinkSettings() string {
	common := r.pair(nexmark.Queries[0].Name, nexmark.DataStream).flink.Settings
	list := "- All jobs: " + pairsOf(common) + "\n"
	for _, job := range nexmark.Jobs {
		for _, api := range job.FlinkAPIs() {
			own := maps.Clone(r.pair(job.Name, api).flink.Settings)
			maps.DeleteFunc(own, func(key string, value any) bool { return common[key] == value })
			if len(own) > 0 {
				list += fmt.Sprintf("- %s on %s: %s\n", job.Name, api, pairsOf(own))
			}
		}
	}
	return list
}
