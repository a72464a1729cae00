package ui_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui"
)

// After a body that is too large, net/http lingers on the connection for half a second.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// start runs the UI beside a Nimbus that has one topology, and passes on each rebalance.
func start(t *testing.T) (home string, rebalances chan storm.RebalanceOptions) {
	listener, server, rebalances := listen(t), new(thrift.Server), make(chan storm.RebalanceOptions, 10)
	thrift.Handle(server, storm.GetNimbusConf, func(context.Context, thrift.Void) (string, error) {
		return `{"gale.alerts.webhook": "x", "a": [{"db.Password": "x"}], "n": 2.0}`, nil
	})
	thrift.Handle(server, storm.GetTopologyInfoWithOpts, func(_ context.Context, a storm.InfoArgs) (storm.TopologyInfo, error) {
		if a.ID != "t-1" {
			return storm.TopologyInfo{}, &storm.NotAliveException{Msg: a.ID + " is not alive"}
		}
		return storm.TopologyInfo{ID: a.ID, Name: "t"}, nil
	})
	thrift.Handle(server, storm.Rebalance, func(_ context.Context, a storm.RebalanceArgs) (thrift.Void, error) {
		rebalances <- a.Options
		return thrift.Void{}, nil
	})
	answer(server, gale.FindLogs, []gale.TopologyLogs{{ID: "t-1", Name: "t", Complete: true}})
	thrift.Handle(server, storm.SetWorkerProfiler, func(context.Context, storm.ProfilerArgs) (thrift.Void, error) { return thrift.Void{}, nil })
	return serve(t, server, listener, nil), rebalances
}

// serve runs the UI, and server as its Nimbus.
func serve(t *testing.T, server *thrift.Server, listener net.Listener, cfg conf.Config) (home string) {
	nimbus := listen(t)
	cfg = conf.Merge(conf.Config{conf.StormLocalDir.Name: t.TempDir()}, cfg, conf.Config{conf.NimbusSeeds.Name: "127.0.0.1", conf.NimbusThriftPort.Name: nimbus.Addr().(*net.TCPAddr).Port})
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(t.Context(), nimbus) })
	running.Go(func() {
		if err := ui.Serve(t.Context(), cfg, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return "http://" + listener.Addr().String()
}

func TestRequestsAndRefusals(t *testing.T) {
	home, rebalances := start(t)
	const top, restart = "/api/v1/topology/t-1", "GET /api/v1/topology/t-1/profiling/restartworker/h:6700"
	for _, c := range []struct{ request, header, want string }{
		{"POST " + top + `/rebalance/7 {"rebalanceOptions": {"numWorkers": 2, "executors": {"a": "5"}}, "callback": "f"}`, "", `200 {"status":"success"`},
		{"POST " + top + `/rebalance/0 {"rebalanceOptions": {"numWorkers": 1.5}}`, "", `numWorkers takes a whole number`},
		{"POST " + top + `/rebalance/0 "` + strings.Repeat("x", 1<<20), "", `want JSON of up to 1048576 bytes`},
		{"POST " + top + "/rebalance/0", "Origin: http://other.invalid", "403 "},
		{"POST " + top + "/rebalance/0", "Sec-Fetch-Site: same-site", "403 "},
		{"POST " + top + "/rebalance/0", "Host: other.invalid", "403 "},
		{"POST " + top + "/kill/-1", "", `400 {"error":"400 Bad Request","errorMessage":"the wait takes`},
		{"POST " + top + "/debug/enable/NaN", "", "400 "},
		{"GET " + top + "/kill/0", "", "404 "},
		{restart, "", `"status":"ok"`},
		{restart, "User-Agent: Mozilla/5.0", "403 "},
		{restart, "Sec-Fetch-Site: cross-site", "403 "},
		{"GET " + top + "?window=5", "", "is no window"},
		{"GET /api/v1/topology-workers/gone", "", `404 {"error":"404 Not Found","errorMessage":"gone is not alive`},
		{"GET /api/v1/cluster/configuration?callback=f", "", `200 {"a":[{"db.Password":"*****"}],"gale.alerts.webhook":"*****","n":2.0}`},
		{"GET /ui/topology/t-1/file?worker=other.invalid:1&name=x", "", "has no worker"},
		{"GET /readyz", "", "503 "},
		{"GET /healthz", "Host: localhost:1", "200 ok"},
	} {
		words := append(strings.SplitN(c.request, " ", 3), "")
		r, _ := http.NewRequest(words[0], home+words[1], strings.NewReader(words[2]))
		if name, value, _ := strings.Cut(c.header, ": "); name == "Host" {
			r.Host = value
		} else if name != "" {
			r.Header.Set(name, value)
		}
		r.Close = true
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := response.Status[:4] + string(body); !strings.Contains(got, c.want) {
			t.Errorf("%.100s with %q gives %s, want %s", c.request, c.header, got, c.want)
		}
	}
	if len(rebalances) != 1 {
		t.Fatalf("Nimbus got %d rebalances", len(rebalances))
	}
	if o := <-rebalances; *o.WaitSecs != 7 || *o.NumWorkers != 2 || o.NumExecutors["a"] != 5 {
		t.Errorf("Nimbus got %+v", o)
	}
}

func TestWrongSettingsStopTheUI(t *testing.T) {
	type rule = map[string]any
	good := rule{"name": "r", "metric": "lag", "above": 1}
	for want, cfg := range map[string]conf.Config{
		"ui.filter asks for protection":     {"ui.filter": "org.example.Login"},
		"ui.https.keystore.path is not set": {"ui.https.port": 8443},
		"nobody logs in to the UI":          {"nimbus.authorizer": "SimpleACLAuthorizer"},
		"want a URL":                        {"gale.alerts.webhook": "hooks.invalid/x"},
		"none of nimbus":                    {"gale.metrics.ports": rule{"nimbs": 1}},
		"two rules have the name":           {"gale.alerts.rules": []any{good, good}},
		"there is no metric":                {"gale.alerts.rules": rule{"name": "r", "metric": "user:", "above": 1}},
		"either above or below":             {"gale.alerts.rules": rule{"name": "r", "metric": "lag"}},
		"above: want a number":              {"gale.alerts.rules": rule{"name": "r", "metric": "lag", "above": "5%"}},
		"for: a rule has only":              {"gale.alerts.rules": rule{"name": "r", "metric": "lag", "above": 1, "for": 5}},
		"no alert of the kind":              {"gale.alerts.muted": "eror"},
		"those of the built-in alerts":      {"gale.alerts.rules": rule{"name": "gale:stuck", "metric": "lag", "above": 1}},
		"needs a component":                 {"gale.alerts.rules": rule{"name": "r", "metric": "execute.rate", "below": 1}},
	} {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := ui.Serve(ended, cfg, listen(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", cfg, err, want)
		}
	}
}
