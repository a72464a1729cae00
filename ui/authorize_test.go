package ui_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/ui"
	"github.com/gale/gale/ui/internal/pages"
	"github.com/gale/gale/ui/internal/rest"
)

type routes []string

func (r *routes) Handle(pattern string, _ http.Handler) { *r = append(*r, pattern) }

func (r *routes) HandleFunc(pattern string, _ func(http.ResponseWriter, *http.Request)) {
	r.Handle(pattern, nil)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func answer[A, R any](s *thrift.Server, m thrift.Method[A, R], result R) {
	thrift.Handle(s, m, func(context.Context, A) (R, error) { return result, nil })
}

// startSecured runs a UI that is a log viewer too. Its Nimbus refuses nobody, and has alice's topology t-1.
func startSecured(t *testing.T) (home string) {
	listener, server := listen(t), new(thrift.Server)
	answer(server, storm.GetClusterInfo, storm.ClusterSummary{Topologies: []storm.TopologySummary{{ID: "t-1", Name: "t", Owner: "alice"}}})
	answer(server, storm.GetTopologyConf, authtest.SharedConf)
	answer(server, storm.GetTopologyInfoWithOpts, storm.TopologyInfo{ID: "t-1", Name: "t", Executors: []storm.ExecutorSummary{{Host: "127.0.0.1", Port: 6700}}})
	cfg := conf.Merge(authtest.Secured(t), conf.Config{
		"storm.thrift.transport": nil, "ui.filter": "basic", "storm.log.dir": t.TempDir(), "logviewer.port": listener.Addr().(*net.TCPAddr).Port,
	})
	var shared conf.Config
	logs := artifacts.Dir(cfg, "t-1", 6700)
	check(t, shared.UnmarshalJSON([]byte(authtest.SharedConf)))
	check(t, os.MkdirAll(logs, 0o700))
	check(t, artifacts.WriteReaders(logs, "w", "alice", shared))
	check(t, os.WriteFile(filepath.Join(logs, "worker.log"), []byte("private\n"), 0o600))
	return serve(t, server, listener, cfg)
}

func request(t *testing.T, user, method, url string) (status int, body string) {
	r, err := http.NewRequest(method, url, nil)
	check(t, err)
	r.Close = true
	if user != "" {
		r.SetBasicAuth(user, authtest.Password(user))
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

// usersByPrivilege is in rising order: each user may do all that those before may.
var usersByPrivilege = []string{"", "stranger", "bob", "reader", "carol", "admin"}

// leastPrivilegedUser returns the first of usersByPrivilege that a route must admit. A new route is open to users of
// the cluster, unless it names a topology or belongs to the log viewer.
func leastPrivilegedUser(route string, ofLogs bool) string {
	has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(route) }
	switch {
	case has(`/(healthz|readyz)$`):
		return ""
	case has(`^GET /metrics$|/daemon`):
		return "admin"
	case has(`/listLogs$`): // it leaves out those of others
		return "bob"
	case ofLogs, has(`^POST|/profiling/|/(files?|flame)$`):
		return "carol"
	case has(`\{id\}`):
		return "reader"
	}
	return "bob"
}

func TestEveryRouteIsGuarded(t *testing.T) {
	home := startSecured(t)
	var all, ofLogs routes
	rest.Route(&all, nil, nil)
	rest.RouteLastKnown(&all, nil, nil)
	pages.Pages{}.Route(&all)
	web.AddProbes(&all, "", nil, nil)
	logview.AddRoutes(&ofLogs, nil, nil)
	for range 600 {
		if status, _ := request(t, "", http.MethodGet, home+"/readyz"); status == http.StatusOK {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}

	fill := strings.NewReplacer("{id}", "t-1", "{topology}", "t-1", "{worker}", "127.0.0.1:6700", "{name}", "worker.log", "{action}", "enable", "{$}", "")
	for i, route := range append(all, ofLogs...) {
		method, path, found := strings.Cut(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(fill.Replace(route), "1"), " ")
		if !found {
			method, path = http.MethodGet, method
		}
		file := "t-1/6700/worker.log"
		if strings.Contains(path, "/daemon") {
			file = "nimbus.log"
		}
		admitted := false
		for _, user := range usersByPrivilege {
			admitted = admitted || user == leastPrivilegedUser(route, i >= len(all))
			if admitted && strings.HasSuffix(route, "{id}/doctor") {
				break // it would watch for ten seconds
			}
			status, body := request(t, user, method, home+path+"?worker=127.0.0.1:6700&name=worker.log&seconds=1&dir=t-1/6700&file="+file)
			if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; refused == admitted {
				t.Errorf("%s as %q: %d %.200s", route, user, status, body)
			}
		}
	}

	for user, want := range map[string]string{"alice": `["t-1/6700/worker.log"]`, "reader": "[]"} {
		if _, body := request(t, user, http.MethodGet, home+"/listLogs"); body != want {
			t.Errorf("%s is shown %s", user, body)
		}
	}
	// The UI asks the log viewer as an administrator.
	if _, body := request(t, "alice", http.MethodGet, home+"/ui/topology/t-1/file?worker=127.0.0.1:6700&name=worker.log"); body != "private\n" {
		t.Errorf("the owner downloads %q", body)
	}
	if status, body := request(t, "alice", http.MethodGet, home+"/ui/topology/t-1/file?worker=127.0.0.1:6700&name=../../other-1/6700/worker.log"); status != http.StatusBadRequest {
		t.Errorf("a name that leaves the folder: %d %s", status, body)
	}
	if status, body := request(t, "bob", http.MethodGet, home+"/api/v1/cluster/summary?doAsUser=admin"); status != http.StatusForbidden {
		t.Errorf("acting as another: %d %s", status, body)
	}
}

func TestWhatIsAskedForAndMissingStopsTheUI(t *testing.T) {
	for want, cfg := range map[string]conf.Config{
		"nobody logs in to the UI":     {"nimbus.authorizer": "SimpleACLAuthorizer"},
		"protection that gale lacks":   {"ui.filter": "a.OwnFilter"},
		"with the section StormServer": {"ui.filter": "basic"},
		"so ui.https.port must be":     {"ui.https.need.client.auth": true},
		"ui.https.keystore.path":       {"ui.https.port": 8443},
		"ui.filter.params":             {"ui.filter": "a.AuthenticationFilter", "ui.filter.params": map[string]any{"type": "kerberos", "kerberos.keytab": "absent"}},
	} {
		if err := ui.Serve(t.Context(), conf.Merge(cfg, conf.Config{"nimbus.seeds": "127.0.0.1"}), listen(t)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v gives %v, want %q", cfg, err, want)
		}
	}
}
