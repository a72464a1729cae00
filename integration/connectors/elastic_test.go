package connectors

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/elastic"
	"github.com/gale/gale/topology"
)

// openSearch makes a request of the server.
type openSearch func(method, path, body string) (status int, answer string)

func (call openSearch) must(t *testing.T, method, path, body string) string {
	t.Helper()
	status, answer := call(method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (call openSearch) wantCount(t *testing.T, index string, count int) {
	t.Helper()
	call.must(t, http.MethodPost, "/"+index+"/_refresh", "")
	wantMatch(t, call.must(t, http.MethodGet, "/"+index+"/_count", ""), fmt.Sprintf(`"count":%d,`, count))
}

func elasticSink(s elastic.Sink) func(*topology.Topology) *topology.BoltSpec {
	s.URLs = []string{"http://127.0.0.1:9200"}
	return func(top *topology.Topology) *topology.BoltSpec { return elastic.AddSink(top, "store", s) }
}

// openSearchFaults breaks one index at a time, while another takes its documents.
func openSearchFaults(t *testing.T, call openSearch) {
	do := func(method, path, body string) func() { return func() { call.must(t, method, path, body) } }
	put := func(path, body string) func() { return do(http.MethodPut, path, body) }
	put("/sound", "")()
	put("/left", `{"aliases": {"both": {}}}`)()
	for _, c := range []struct {
		index, why  string
		spoil, mend func()
	}{
		{"crowded", "this action would add", put("/_cluster/settings", `{"persistent": {"cluster.max_shards_per_node": 1}}`),
			put("/_cluster/settings", `{"persistent": {"cluster.max_shards_per_node": null}}`)},
		{"both", "no write index", put("/right", `{"aliases": {"both": {}}}`), put("/right/_alias/both", `{"is_write_index": true}`)},
		{"piped", `pipeline with id \[later\] does not exist`, put("/piped", `{"settings": {"default_pipeline": "later"}}`),
			put("/_ingest/pipeline/later", `{"processors": [{"fail": {"if": "ctx.index == 'piped' && ctx.n == 40", "message": "not this one"}}]}`)},
		{"blocked", "cluster_block_exception", put("/blocked", `{"settings": {"blocks.write": true}}`), put("/blocked/_settings", `{"blocks.write": false}`)},
		{"blocked", "index_closed_exception", do(http.MethodPost, "/blocked/_close", ""), do(http.MethodPost, "/blocked/_open", "")},
	} {
		documents := feedOf("index")
		for range 10 {
			documents.add(c.index).add("sound")
		}
		c.spoil()
		documents.throughOutage(t, c.why, c.mend, elasticSink(elastic.Sink{Index: "${index}", ID: "${n}"}))
		call.wantCount(t, c.index, 10)
	}

	// The sink cannot tell whether a processor's failure is caused by the document or by the cluster.
	documents := feedOf("index")
	for range 50 {
		documents.add("piped")
	}
	wantDead(t, documents.into(t, elasticSink(elastic.Sink{Index: "piped", ID: "${n}"})), "not this one", 40)
	call.wantCount(t, "piped", 49)
}

func openSearchDocuments(t *testing.T, call openSearch) {
	call.must(t, http.MethodPut, "/_index_template/logs", `{"index_patterns": ["logs-*"], "data_stream": {}}`)
	events := feedOf("@timestamp", "price")
	for n := range 10 {
		events.add(topology.Timestamp(noon.Add(time.Duration(n))), decimalOf(t, "12345678901234567890.50"))
	}
	r := events.into(t, elasticSink(elastic.Sink{Index: "logs-plain"}))
	want(t, "errors", len(r.Errors), 0)
	call.wantCount(t, "logs-plain", 10)
	for _, duplicates := range []float64{0, 10} {
		r = events.into(t, elasticSink(elastic.Sink{Index: "logs-named", ID: "${n}"}))
		wantDead(t, r, "")
		want(t, "duplicates", r.Metric("store", "duplicates"), duplicates)
		call.wantCount(t, "logs-named", 10)
	}
	wantMatch(t, call.must(t, http.MethodGet, "/logs-named/_search?q=_id:7", ""), `"@timestamp":"2026-01-31T12:00:00.000000007Z","price":12345678901234567890.50}`)

	s := elastic.Sink{Index: "${index}", ID: "${key}", Document: "value", Deleting: connector.Deleting{DeleteWhenNull: "value"}}
	changes := feedOf("index", "key", "value").
		add("users", "a", `{"v": 1}`).add("users", "b", `{"v": 2}`).add("users", "a", nil).add("users", "b", nil).add("users", "b", `{"v": 3}`).
		add("users", "absent", nil).add("absent", "a", nil).
		add("users", nil, `{}`).add("users", "\xff", `{}`).add("users", "c", "{\"v\": \"\xff\"}").add("logs-named", "7", nil)
	wantDead(t, changes.into(t, elasticSink(s)), "is null|must be UTF-8|is no UTF-8|is a data stream", 7, 8, 9, 10)
	call.wantCount(t, "users", 1)
	wantMatch(t, call.must(t, http.MethodGet, "/users/_source/b", ""), `^{"v":3}$`)
	s.Deleting = connector.Deleting{}
	wantDead(t, feedOf("index", "key", "value").add("users", "b", nil).into(t, elasticSink(s)), "set delete_when_null: value", 0)
}
