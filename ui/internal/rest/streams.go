package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// A node is a component with its inputs and its executors' statistics.
type node struct {
	id        string
	spout     bool
	inputs    map[storm.GlobalStreamID]storm.Grouping
	executors []storm.ExecutorSummary
	stats.Breakdown
}

func (a api) nodes(r *http.Request) (nodes []node, window string, _ error) {
	window, system, err := windowParams(r)
	if err != nil {
		return nil, "", err
	}
	info, err := a.info(r)
	if err != nil {
		return nil, "", err
	}
	code, err := storm.GetTopology.Call(r.Context(), a.nimbus, storm.IDArgs{ID: info.ID})
	executors := map[string][]storm.ExecutorSummary{}
	for _, e := range info.Executors {
		executors[e.ComponentID] = append(executors[e.ComponentID], e)
	}
	add := func(id string, spout bool, common storm.ComponentCommon) {
		if len(executors[id]) > 0 && (system || !stats.IsSystem(id)) {
			nodes = append(nodes, node{id, spout, common.Inputs, executors[id], stats.Sum(executors[id], window, system)})
		}
	}
	for id, spout := range code.Spouts {
		add(id, true, spout.Common)
	}
	for id, bolt := range code.Bolts {
		add(id, false, bolt.Common)
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.id, b.id) })
	return nodes, window, err
}

func boltMeans(t stats.Totals) *storm.BoltAggregateStats {
	return t.Aggregate(storm.BoltType).SpecificStats.Bolt
}

// metrics answers as Storm's documentation says, and as Storm 1.2 does. Storm 2.8 sends the topology's page instead.
func (a api) metrics(r *http.Request) (any, error) {
	nodes, window, err := a.nodes(r)
	spouts, bolts := []object{}, []object{}
	for _, n := range nodes {
		out := func(value func(stats.Totals) any) []object {
			return byKey(n.Outputs, func(stream string, t stats.Totals) object { return object{"stream_id": stream, "value": value(t)} })
		}
		in := func(value func(stats.Totals) any) []object {
			return byKey(n.Inputs, func(from storm.GlobalStreamID, t stats.Totals) object {
				return object{"component_id": from.ComponentID, "stream_id": from.StreamID, "value": value(t)}
			})
		}
		acked, failed := func(t stats.Totals) any { return t.Acked }, func(t stats.Totals) any { return t.Failed }
		row := object{"id": n.id, "emitted": out(func(t stats.Totals) any { return t.Emitted }), "transferred": out(func(t stats.Totals) any { return t.Transferred })}
		if n.spout {
			spouts = append(spouts, row.with(object{
				"acked": out(acked), "failed": out(failed), "complete_ms_avg": out(func(t stats.Totals) any { return formatDecimal(t.CompleteMs()) }),
			}))
			continue
		}
		bolts = append(bolts, row.with(object{
			"acked": in(acked), "failed": in(failed), "executed": in(func(t stats.Totals) any { return t.Executed }),
			"process_ms_avg":  in(func(t stats.Totals) any { return formatDecimal(boltMeans(t).ProcessLatencyMs) }),
			"executed_ms_avg": in(func(t stats.Totals) any { return formatDecimal(boltMeans(t).ExecuteLatencyMs) }),
		}))
	}
	return object{"window": window, "windowHint": windowHint(window), "window-hint": windowHint(window), "spouts": spouts, "bolts": bolts}, err
}

// sanitize turns a stream's name into one that is valid as the id of an HTML element.
func sanitize(stream string) string {
	sane := strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && unicode.IsLetter(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, stream)
	if first := []rune(stream + " ")[0]; !unicode.IsLetter(first) {
		return "_s" + sane
	}
	return sane
}

func groupingName(g storm.Grouping) string {
	for name, chosen := range map[string]bool{
		"fields": g.Fields != nil, "shuffle": g.Shuffle != nil, "all": g.All != nil, "none": g.None != nil, "direct": g.Direct != nil,
		"custom_object": g.CustomObject != nil, "local_or_shuffle": g.LocalOrShuffle != nil,
	} {
		if chosen {
			return name
		}
	}
	return "custom_serialized"
}

func executorTraffic(e storm.ExecutorSummary) object {
	transferred := object{}
	for window, streams := range orZero(e.Stats).Transferred {
		counts := map[string]int64{}
		for stream, n := range streams {
			counts[sanitize(stream)] += n
		}
		transferred[window] = counts
	}
	return object{":host": e.Host, ":port": e.Port, ":uptime_secs": e.UptimeSecs, ":transferred": transferred}
}

func (a api) visualization(r *http.Request) (any, error) {
	nodes, _, err := a.nodes(r)
	graph := object{}
	for _, n := range nodes {
		kind, latency := "bolt", boltMeans(n.Totals).ProcessLatencyMs
		if n.spout {
			kind, latency = "spout", n.CompleteMs()
		}
		graph[n.id] = object{
			":type": kind, ":latency": latency, ":capacity": stats.Capacity(n.executors), ":transferred": n.Transferred, ":stats": each(n.executors, executorTraffic),
			":link": fmt.Sprintf("/component.html?id=%s&topology_id=%s", url.QueryEscape(n.id), url.QueryEscape(r.PathValue("id"))),
			":inputs": byKey(n.inputs, func(from storm.GlobalStreamID, g storm.Grouping) object {
				return object{":component": from.ComponentID, ":stream": from.StreamID, ":sani-stream": sanitize(from.StreamID), ":grouping": groupingName(g)}
			}),
		}
	}
	return graph, err
}

func (a api) streamBoxes(r *http.Request) (any, error) {
	nodes, _, err := a.nodes(r)
	shown := map[string]bool{}
	for _, n := range nodes {
		for from := range n.inputs {
			shown[from.StreamID] = !stats.IsSystem(from.StreamID)
		}
	}
	boxes := byKey(shown, func(stream string, checked bool) object {
		return object{":stream": stream, ":sani-stream": sanitize(stream), ":checked": checked}
	})
	rows := each(slices.Collect(slices.Chunk(boxes, 4)), func(row []object) object { return object{":row": row} })
	return object{"visualizationTable": rows}, err
}

// lag reports each spout's lag in the form that Storm uses for a Kafka spout. A partition's name is split at its last
// slash into topic and number; without a slash, the topic is empty.
func (a api) lag(r *http.Request) (any, error) {
	info, err := a.info(r)
	if err != nil {
		return nil, err
	}
	reports, err := gale.GetWorkers.Call(r.Context(), a.nimbus, gale.GetWorkersArgs{Name: info.Name})
	if err != nil && !nimbusclient.IsUnknown(err) {
		return nil, err
	}
	spouts := object{}
	bySpout := map[string]map[string]object{}
	for _, report := range reports {
		for _, task := range orZero(report.Stats).Tasks {
			for _, p := range orZero(task.Source).Partitions {
				if bySpout[task.Component] == nil {
					bySpout[task.Component] = map[string]object{}
					spouts[task.Component] = object{"spoutId": task.Component, "spoutType": "KAFKA", "spoutLagResult": bySpout[task.Component]}
				}
				cut := strings.LastIndex(p.Name, "/")
				topics, topic := bySpout[task.Component], p.Name[:max(cut, 0)]
				topics[topic] = object{}.with(topics[topic]).with(object{
					p.Name[cut+1:]: object{"consumerCommittedOffset": p.Done, "logHeadOffset": p.End, "lag": max(p.End-p.Done, 0)},
				})
			}
		}
	}
	return spouts, nil
}
