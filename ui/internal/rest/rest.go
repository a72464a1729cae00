// Package rest serves Storm's REST API, /api/v1, by calling Nimbus for each request. [Route] lists the routes. Where
// Storm 1.2 and 2.8 name a field differently, a reply has both names.
package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/observe/stats"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

type api struct {
	nimbus thrift.Caller
	cfg    conf.Config
}

// Route adds the API to mux.
func Route(mux web.Mux, nimbus thrift.Caller, cfg conf.Config) {
	a := api{nimbus, cfg}
	for route, view := range map[string]web.JSON{
		"cluster/configuration":               a.configuration,
		"cluster/summary":                     a.clusterSummary,
		"nimbus/summary":                      a.nimbusSummary,
		"history/summary":                     a.history,
		"owner-resources":                     a.owners,
		"owner-resources/{owner}":             a.owner,
		"supervisor/summary":                  a.supervisorSummary,
		"supervisor":                          a.supervisor,
		"topology/summary":                    a.topologySummary,
		"topology-workers/{id}":               a.topologyWorkers,
		"topology/{id}":                       a.topology,
		"topology/{id}/component/{component}": a.component,
		"topology/{id}/metrics":               a.metrics,
		"topology/{id}/lag":                   a.lag,
		"topology/{id}/visualization":         a.visualization,
		"topology/{id}/visualization-init":    a.streamBoxes,
		"topology/{id}/logconfig":             a.logConfig,
	} {
		mux.Handle("GET /api/v1/"+route, view)
	}
	a.routeActions(mux)
	mux.Handle("/api/", web.JSON(func(r *http.Request) (any, error) {
		return nil, web.Errorf(http.StatusNotFound, "the API has no %s %.300s", r.Method, r.URL.Path)
	}))
}

// object is a JSON object of a reply.
type object map[string]any

func (o object) with(more object) object {
	maps.Copy(o, more)
	return o
}

// each converts a list, and never returns nil, which JSON would show as null.
func each[T any](items []T, convert func(T) object) []object {
	objects := make([]object, len(items))
	for i, item := range items {
		objects[i] = convert(item)
	}
	return objects
}

// byKey converts a map to a list, sorted by the text of its keys.
func byKey[K comparable, V any](entries map[K]V, convert func(K, V) object) []object {
	keys := slices.SortedFunc(maps.Keys(entries), func(a, b K) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return each(keys, func(key K) object { return convert(key, entries[key]) })
}

// byWindow converts a map whose keys are Storm's statistics windows, in order from the shortest to all time.
func byWindow[V any](entries map[string]V, convert func(string, V) object) []object {
	windows := slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return each(windows, func(w string) object {
		return convert(w, entries[w]).with(object{"window": w, "windowPretty": windowHint(w)})
	})
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func formatDecimal(v float64) string { return strconv.FormatFloat(v, 'f', 3, 64) }

// formatUptime writes seconds as "1d 0h 3m 4s".
func formatUptime(secs int32) string {
	text := fmt.Sprintf("%dd %dh %dm %ds", secs/86400, secs/3600%24, secs/60%60, secs%60)
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(text, "0d 0h 0m "), "0d 0h "), "0d ")
}

func uptime(secs int32) object { return object{"uptime": formatUptime(secs), "uptimeSeconds": secs} }

func windowHint(window string) string {
	if secs, err := strconv.Atoi(window); err == nil {
		return formatUptime(int32(secs))
	}
	return "All time"
}

// windowParams parses Storm's parameters window and sys: the period of the statistics, and whether to include system
// components.
func windowParams(r *http.Request) (window string, system bool, err error) {
	query := r.URL.Query()
	window = cmp.Or(query.Get("window"), storm.AllTime)
	if !slices.Contains(stats.Windows(), window) {
		err = web.Errorf(http.StatusBadRequest, "%.100q is no window; use one of %s", window, strings.Join(stats.Windows(), ", "))
	}
	system, _ = strconv.ParseBool(query.Get("sys")) // anything else is false
	return window, system, err
}

// formatGenericResources writes the resources other than CPU and memory as "a=1.0 b=2.5".
func formatGenericResources(resources map[string]float64) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		if !slices.Contains([]string{cluster.CPU, cluster.Memory, cluster.HeapMemory, cluster.OffHeapMemory, conf.SupervisorCPUCapacity.Name, conf.SupervisorMemoryCapacityMB.Name}, name) {
			amount := strconv.FormatFloat(resources[name], 'f', -1, 64)
			if !strings.Contains(amount, ".") {
				amount += ".0"
			}
			words = append(words, name+"="+amount)
		}
	}
	return strings.Join(words, " ")
}

func (a api) logviewer(host, route string) string {
	return logview.BaseURL(conf.HTTPSettingsOf(a.cfg, "logviewer"), host).String() + "/api/v1/" + route
}

func (a api) workerFile(host string, port int32, topologyID, name string) string {
	return a.logviewer(host, "log?file="+url.QueryEscape(fmt.Sprint(topologyID, "/", port, "/", name)))
}

func (a api) workerLog(host string, port int32, topologyID string) string {
	return a.workerFile(host, port, topologyID, artifacts.Stderr)
}

func (a api) dumps(host string, port int64, topologyID string) string {
	return a.logviewer(host, fmt.Sprintf("dumps/%s/%s:%d", url.PathEscape(topologyID), url.PathEscape(host), port))
}

func (a api) logviewerInfo() object {
	viewer := conf.HTTPSettingsOf(a.cfg, "logviewer")
	return object{"logviewerPort": viewer.Port, "logviewerScheme": logview.BaseURL(viewer, "").Scheme}
}

func (a api) displayResource() object {
	return object{"schedulerDisplayResource": a.cfg["scheduler.display.resource"] == true}
}

func (a api) siteLinks(r *http.Request) object {
	return object{"user": orNull(auth.CallerOf(r.Context()).Principal), "bugtracker-url": a.cfg["ui.project.bugtracker.url"], "central-log-url": a.cfg["ui.central.logging.url"]}
}
