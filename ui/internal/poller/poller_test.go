package poller

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/observe/promtext"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui/internal/alert"
)

func newPoller(t *testing.T, nimbus callerFunc, cfg conf.Config) *Poller {
	m := New(nimbus, conf.Merge(conf.Config{conf.StormLocalDir.Name: t.TempDir()}, cfg), false, slog.New(slog.DiscardHandler))
	t.Cleanup(m.Close)
	return m
}

// The clock is simulated, so the bounds are exact.
func TestAStallShowsAtOnceAndDelaysNoPoll(t *testing.T) {
	for _, stall := range []time.Duration{9 * time.Second, 25 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			resumes := time.Now().Add(time.Second + stall)
			m := newPoller(t, func(ctx context.Context, _ thrift.Signature, _, _ any) error {
				if time.Until(resumes) < stall {
					select {
					case <-time.After(time.Until(resumes)):
					case <-ctx.Done():
					}
				}
				return ctx.Err()
			}, nil)
			var running sync.WaitGroup
			running.Go(func() { m.Run(t.Context()) })
			t.Cleanup(running.Wait)

			time.Sleep(time.Second + pollInterval + stallAfter)
			if m.State().Err == nil {
				t.Error("the figures pass for current")
			}
			for time.Sleep(time.Until(resumes) + retryInterval); time.Since(resumes) < time.Minute; time.Sleep(time.Second) {
				if s := m.State(); s.Err != nil || time.Since(s.Time) > pollInterval+stallAfter {
					t.Fatalf("%v after a stall of %v the figures are %v old: %v", time.Since(resumes), stall, time.Since(s.Time), s.Err)
				}
			}
			time.Sleep(time.Millisecond)
			acted := time.Now()
			_, err := storm.Deactivate.Call(t.Context(), m.RefreshAfterActions(m.nimbus.nimbus), storm.NameArgs{})
			if err != nil || m.State().Time.Before(acted) {
				t.Error("no poll has followed an action", err)
			}
		})
	}
}

func TestAnAlertThatWaitsIsPostedByTheNextProcess(t *testing.T) {
	var accepts atomic.Bool
	posts := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !accepts.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	defer webhook.Close()
	cfg, now := conf.Config{conf.StormLocalDir.Name: t.TempDir(), conf.AlertWebhook.Name: webhook.URL}, time.Now()
	first := newPoller(t, nil, cfg)
	for _, at := range []time.Time{now.Add(-time.Minute), now} {
		first.alerts.evaluate(first.State(), at)
	}
	first.Close()

	accepts.Store(true)
	second := newPoller(t, nil, cfg)
	for _, at := range []time.Time{now, now.Add(time.Minute)} {
		second.alerts.evaluate(State{}, at)
	}
	var running sync.WaitGroup
	running.Go(func() { second.alerts.webhook.Run(t.Context()) })
	t.Cleanup(running.Wait)
	for _, state := range []string{alert.Firing, alert.Resolved} {
		if post := <-posts; !regexp.MustCompile(`"state":"` + state + `","rule":"gale:no-nimbus"`).MatchString(post) {
			t.Errorf("got %s, want %s", post, state)
		}
	}
}

func TestWhatIsOldOrUncountedIsNotExported(t *testing.T) {
	snapshot := metrics.Counters{Graph: &model.Topology{}, Health: &gale.Health{}}
	for i, id := range []string{"current", "old", "uncounted"} {
		w := metrics.Worker{Host: id, Executors: []storm.ExecutorSummary{{ComponentID: id}}, Stats: &gale.WorkerStats{
			NoCounters: id == "uncounted", Tasks: []gale.TaskStats{{Task: int32(i), Component: id, Load: &gale.TaskLoad{}, Metrics: map[string]float64{"own": 1}}},
		}}
		if id == "old" {
			w.Age = time.Hour
		}
		snapshot.Graph.Components, snapshot.Workers = append(snapshot.Graph.Components, model.Component{ID: id, Role: model.Bolt}), append(snapshot.Workers, w)
	}
	m := newPoller(t, nil, nil)
	m.trackers = map[string]*topologyTracker{"": {}}
	m.publish(State{snapshots: []metrics.Counters{snapshot}}, nil, time.Now(), time.Hour)
	var page promtext.Page
	m.Export(&page)
	text, _ := io.ReadAll(page.Reader())
	for _, metric := range []string{"gale_busy_ratio", "gale_queued_tuples", "gale_executed_total", "gale_user_metric"} {
		found := regexp.MustCompile(metric+`\{.*component="(\w+)"`).FindAllSubmatch(text, -1)
		if len(found) != 1 || string(found[0][1]) != "current" {
			t.Errorf("%s is exported as %q", metric, found)
		}
	}
}
