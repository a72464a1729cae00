package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func reading(f metrics.Values, reporting bool) []metrics.TopologyMetrics {
	return []metrics.TopologyMetrics{{Name: "shop", Values: f, Workers: []metrics.WorkerState{{Reporting: reporting}}}}
}

func texts(alerts []Alert) (text string) {
	for _, a := range alerts {
		text += a.Text
	}
	return text
}

func TestARuleFiresOnceAndResolvesOnce(t *testing.T) {
	e := RuleEvaluator{Rules: []conf.AlertRule{
		{Name: "behind", Metric: "lag", Threshold: 10, ForSecs: 60},
		{Name: "other", Metric: "lag", Topology: "other"},
	}}
	lag := func(n int64) []metrics.TopologyMetrics { return reading(metrics.Values{Lag: &n}, true) }
	for minute, step := range []struct {
		readings []metrics.TopologyMetrics
		want     string
	}{
		{lag(11), ""},
		{lag(10), ""},
		{lag(11), ""},
		{lag(1234567), "behind is firing: lag of shop is 1235000, above 10"},
		{lag(13), ""},
		{reading(metrics.Values{}, false), ""},
		{lag(3), "behind is resolved: lag of shop is 3"},
		{lag(11), ""},
		{lag(11), "behind is firing: lag of shop is 11, above 10"},
		{nil, "behind is resolved: shop is gone"},
		{nil, ""},
	} {
		if got := texts(e.Evaluate(step.readings, time.Unix(60*int64(minute), 0))); got != step.want {
			t.Errorf("minute %d: got %q, want %q", minute, got, step.want)
		}
	}
}

func TestAStallDoesNotResolveALatency(t *testing.T) {
	e := RuleEvaluator{Rules: []conf.AlertRule{{Name: "slow", Metric: "latency.p99.ms", Threshold: 10}}}
	for i, f := range []metrics.Values{{P99Ms: 11}, {Unacked: 5}, {EmitRate: 5}, {}} {
		e.Evaluate(reading(f, true), time.Unix(int64(i), 0))
		if idle := i == 3; idle == (len(e.Firing()) == 1) {
			t.Errorf("at step %d these fire: %v", i, e.Firing())
		}
	}
}

func TestRestartsCountForTenMinutes(t *testing.T) {
	e := RuleEvaluator{Rules: []conf.AlertRule{{Name: "r", Metric: "restarts", Threshold: 2}}}
	for _, step := range []struct {
		minute, tasks, exits int64
		firing               int
	}{{0, 50, 50, 0}, {1, 52, 50, 0}, {2, 0, 51, 1}, {10, 0, 0, 1}, {11, 0, 0, 0}} {
		readings := reading(metrics.Values{Restarts: step.tasks}, true)
		readings[0].WorkerExits = step.exits
		e.Evaluate(readings, time.Unix(60*step.minute, 0))
		if len(e.Firing()) != step.firing {
			t.Errorf("at minute %d these fire: %v", step.minute, e.Firing())
		}
	}
}

func TestAGapInTheReportsIsNoRestart(t *testing.T) {
	e, old := RuleEvaluator{Rules: []conf.AlertRule{{Name: "r", Metric: "restarts"}}}, reading(metrics.Values{Restarts: 5}, true)
	for i, readings := range [][]metrics.TopologyMetrics{old, reading(metrics.Values{}, false), old} {
		if text := texts(e.Evaluate(readings, time.Unix(int64(i), 0))); text != "" {
			t.Error(text)
		}
	}
}

func TestEachMetricHasItsValue(t *testing.T) {
	f := metrics.Values{
		EmitRate: 1, ExecuteRate: 2, FailRate: 3, AckRate: 9, P50Ms: 4, P99Ms: 5, Busy: 0.6, Backpressure: 0.7, HasLoad: true, Lag: new(int64(8)),
		WatermarkMillis: new(int64(91_000)), UserMetrics: map[string]metrics.Metric{"a:b": {Value: 10, Rate: 11}},
	}
	r := reading(f, true)
	r[0].Components, r[0].Checkpoint = []metrics.Component{{ID: "c", Values: f}}, &metrics.Checkpoint{AgeSecs: 12}
	for metric, want := range map[string]float64{
		"emit.rate": 1, "execute.rate": 2, "fail.rate": 3, "fail.share": 0.25, "latency.p50.ms": 4, "latency.p99.ms": 5, "busy": 0.6, "backpressure": 0.7,
		"lag": 8, "watermark.lag.secs": 9, "user:a:b": 10, "user.rate:a:b": 11, "checkpoint.age.secs": 12, "workers.missing": 0, "restarts": 0,
	} {
		rule := map[string]any{"name": "r", "metric": metric, "below": 100}
		if metric == "execute.rate" {
			rule["component"] = "c"
		}
		e := RuleEvaluator{Rules: conf.AlertRules.Get(conf.Config{conf.AlertRules.Name: rule})}
		if got := e.Evaluate(r, time.Unix(100, 0)); len(got) != 1 || *got[0].Value != want {
			t.Errorf("%s: got %q, want %v", metric, texts(got), want)
		}
	}
}

func TestWebhookKeepsTheOrderAndTriesAgain(t *testing.T) {
	statuses, got := []int{503, 429, 200, 404, 302, 204}, make(chan string, 6)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a Alert
		_ = json.NewDecoder(r.Body).Decode(&a)
		w.Header().Set("Location", "/moved")
		w.WriteHeader(statuses[0])
		statuses = statuses[1:]
		got <- a.Rule
	}))
	defer server.Close()
	var log strings.Builder
	hook := NewWebhook(server.URL+"/token", slog.New(slog.NewTextHandler(&log, nil)))
	for _, rule := range []string{"a", "b", "c", "d"} {
		hook.Send(Alert{Rule: rule})
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { hook.Run(ctx) })
	order := fmt.Sprint(<-got, <-got, <-got, <-got, <-got, <-got)
	cancel()
	running.Wait()
	if order != "aaabcd" || hook.Lost() != 2 || strings.Contains(log.String(), "token") {
		t.Errorf("posted %s and lost %d, with the log\n%s", order, hook.Lost(), &log)
	}
	for range maxWaiting + 1 - len(hook.Waiting()) {
		hook.Send(Alert{})
	}
	if hook.Lost() != 3 {
		t.Errorf("a full queue lost %d", hook.Lost()-2)
	}
}
