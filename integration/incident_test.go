package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const incident = "./integration/internal/incident"

// alertLog is a webhook that keeps each post, as "STATE RULE TOPOLOGY LEVEL".
type alertLog struct {
	mu    sync.Mutex
	posts []string
}

func (l *alertLog) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var a struct{ State, Rule, Topology, Level string }
	_ = json.NewDecoder(r.Body).Decode(&a)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.posts = append(l.posts, strings.Join(strings.Fields(fmt.Sprintln(a.State, a.Rule, a.Topology, a.Level)), " "))
}

func (l *alertLog) matching(part string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.posts), func(post string) bool { return !strings.Contains(post, part) })
}

// A watchedCluster has one supervisor with four slots, a UI with a webhook, and a browser.
type watchedCluster struct {
	*testCluster
	tab
	ui     *fixture.Process
	alerts alertLog
}

// withWatchedCluster starts the first of nimbusHosts. yaml is added to the configuration.
func withWatchedCluster(t *testing.T, yaml string, body func(w *watchedCluster)) {
	fixture.Need(t, "chromium")
	gale, zookeeper := fixture.Gale(t), fixture.ZooKeeper(t)
	fixture.Build(t, incident)
	fixture.Sandbox(t, func() {
		w := &watchedCluster{testCluster: &testCluster{t: t, gale: gale, dir: t.TempDir(), client: nimbusclient.New(conf.Config{conf.NimbusSeeds.Name: nimbusHosts})}}
		defer w.client.Close()
		webhook := httptest.NewServer(&w.alerts)
		defer webhook.Close()
		fixture.WriteFile(t, filepath.Join(w.dir, "storm.yaml"), fmt.Sprintf(
			"storm.zookeeper.servers: [127.0.0.1]\nnimbus.seeds: [127.0.0.1, 127.0.0.2]\ngale.alerts.webhook: %s\n%s", webhook.URL, yaml))
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		w.nimbus = w.startNimbusAt(nimbusHosts[0])
		fixture.Start(t, "supervisor", w.command("supervisor", "-c", "storm.local.dir=supervisor", "-c", "supervisor.slots.ports=[6700, 6701, 6702, 6703]"))
		w.untilSupervisors(1)
		w.startUI()
		w.tab = openTab(t)
		body(w)
		if len(w.Errors) > 0 {
			t.Errorf("the page has faults: %.3000s", w.Errors)
		}
	})
}

func openTab(t *testing.T) tab {
	b := tab{fixture.StartBrowser(t)}
	b.Call("Emulation.setDeviceMetricsOverride", `{"width": 1400, "height": 1000, "deviceScaleFactor": 1, "mobile": false}`, nil)
	return b
}

func (w *watchedCluster) startNimbusAt(host string) *fixture.Process {
	return fixture.Start(w.t, "nimbus "+host, w.command("nimbus", "-c", "gale.bind.host="+host, "-c", "storm.local.dir="+host))
}

func (w *watchedCluster) startUI() {
	w.ui = fixture.Start(w.t, "ui", w.command("ui", "-c", "storm.local.dir=ui"))
	w.ui.UntilPrinted("listening")
}

func (w *watchedCluster) untilPosted(post string) {
	w.t.Helper()
	fixture.Until(w.t, "the webhook gets "+post, func() bool { return len(w.alerts.matching(post)) > 0 })
}

func (w *watchedCluster) wantPosts(part string, want ...string) {
	w.t.Helper()
	if got := w.alerts.matching(part); !slices.Equal(got, want) {
		w.t.Errorf("the webhook got %q, want %q", w.alerts.matching(""), want)
	}
}

// within fails the test if a wait takes longer than a limit.
func (w *watchedCluster) within(limit time.Duration, what string, wait func()) {
	w.t.Helper()
	begun := time.Now()
	wait()
	took := time.Since(begun)
	w.t.Logf("%s after %v", what, took)
	if took > limit {
		w.t.Errorf("that is above %v", limit)
	}
}

// visit loads the page anew, as a reload or a link does.
func (b tab) visit(route string) {
	b.Eval("window.left = true")
	b.Call("Page.navigate", `{"url": "about:blank"}`, nil)
	b.Until("!window.left")
	b.Open(uiHome + route)
}

func (b tab) lacks(selector, text string) { b.Until("!" + find(selector, text)) }

func (b tab) types(label, value string) {
	b.Until(fmt.Sprintf(`Object.assign(document.querySelector("input[aria-label='%s']"), {value: %q}).dispatchEvent(new Event("input"))`, label, value))
}

// emitLines selects the lines in the chart of a topology's emit rate. A gap in the chart begins a new line.
const emitLines = `document.querySelectorAll("svg[aria-label=Tuples] g:last-of-type polyline")`

func TestUIWhileNimbusIsStalledOrDown(t *testing.T) {
	withWatchedCluster(t, "storm.zookeeper.session.timeout: 30000\n", func(w *watchedCluster) {
		w.run("submit", incident, "shop")
		w.visit("#/topology/shop")
		w.sees(".heading .pill.good", "OK · flowing")
		w.Until("[..." + emitLines + "].some((line) => line.points.length > 2)")

		w.nimbus.Signal(syscall.SIGSTOP)
		stopped := time.Now()
		w.within(15*time.Second, "the figures are old", func() {
			w.sees("main > .notice", "Nimbus does not answer. These figures are")
			w.sees(".stale .heading .pill", "UNKNOWN")
			untilStatus(t, uiHome+"readyz", http.StatusServiceUnavailable)
		})
		_, metrics := fetch(uiHome + "metrics")
		wantMatch(t, metrics, `gale_cluster_up 0`, `gale_topology_condition\{topology="shop"\} 3`)
		w.visit("#/")
		w.sees(".stale table[aria-label=topologies]", "UNKNOWN")
		w.lacks(".pill.good", "")
		// This tab's own data comes from Nimbus.
		w.visit("#/topology/shop/errors")
		w.sees("main > .notice", "Nimbus does not answer")
		w.click(".tabs a", "Overview")
		w.click("main button", "Kill")
		w.sees("dialog[open] .notice.bad", "Kill failed, and nothing was changed")
		w.SaveScreenshot("ui-stalled-kill")
		w.click("dialog button", "Close")
		w.untilPosted("firing gale:no-nimbus CRITICAL")
		fixture.Until(t, "Nimbus has stood for 25 s", func() bool { return time.Since(stopped) > 25*time.Second })
		w.SaveScreenshot("ui-stalled")

		w.nimbus.Signal(syscall.SIGCONT)
		w.within(20*time.Second, "the figures are current", func() {
			w.sees(".page:not(.stale) .heading .pill.good", "OK · flowing")
			untilStatus(t, uiHome+"readyz", http.StatusOK)
		})
		w.Until(emitLines + ".length >= 2")
		w.sees(".marks", "Nimbus is away or stalled")
		w.untilPosted("resolved gale:no-nimbus")
		w.wantPosts("", "firing gale:no-nimbus CRITICAL", "resolved gale:no-nimbus CRITICAL")
		w.SaveScreenshot("ui-gap")

		w.nimbus.Kill()
		w.ui.Kill()
		w.sees("main > .notice", "gale ui does not answer. This page is from")
		w.startUI()
		w.visit("#/topology/shop?range=1h")
		w.sees("main > .notice", "These figures are")
		w.sees(".stale .node", "store")
		w.sees(".marks", "it was submitted")
		w.Until(emitLines + ".length > 0")
		w.click("main button", "Rebalance")
		w.sees("dialog[open] .notice.bad", "Rebalance failed")
		w.visit("#/hosts")
		w.sees(".stale table[aria-label=hosts]", "unknown")
		w.click("aside a", "Alerts")
		w.sees("table[aria-label=history]", "Nimbus answers again")
	})
}

func TestUIThroughAFailover(t *testing.T) {
	fixture.Slow(t, "test-extended")
	withWatchedCluster(t, "topology.min.replication.count: 2\n", func(w *watchedCluster) {
		standby, lock := w.startNimbusAt(nimbusHosts[1]), filepath.Join(w.dir, "lock")
		w.nimbus.Until("there is a standby", func() bool { return len(ask(w.testCluster, storm.GetClusterInfo, thrift.Void{}).Nimbuses) == 2 })
		w.run("submit", incident, "broken", "-lock", lock, "-c", "topology.message.timeout.secs=10")
		w.run("submit", incident, "sound")
		w.visit("#/topology/broken")
		w.sees(".heading .pill.good", "OK · flowing")
		fixture.WriteFile(t, lock, "")

		w.visit("#/topology/sound")
		w.sees(".heading .pill.good", "OK · flowing")
		w.confirm("Rebalance", "wait", "1", "workers", "2")
		w.sees(".marks", "it was rebalanced")
		w.sees(".heading", "2 of 2 workers")
		w.sees(".heading .pill.good", "OK · flowing")

		w.visit("#/topology/broken")
		w.sees(".heading .pill.bad", "CRITICAL")
		w.sees(".problem", "Give that call a time-out")
		w.click(".problem summary", "Stack")
		w.sees(".problem details[open] pre", "main.waitForLock")
		w.SaveScreenshot("ui-stuck")
		w.untilPosted("firing gale:stuck broken CRITICAL")
		fixture.Until(t, "the UI has noted that the webhook has it", func() bool {
			kept, _ := os.ReadFile(filepath.Join(w.dir, "ui", "gale-ui", "alerts.json"))
			return strings.Contains(string(kept), `"gale:stuck","level":"CRITICAL"`) && strings.HasSuffix(strings.ReplaceAll(string(kept), "null}", "[]}"), `"Waiting":[]}`)
		})
		before := w.alerts.matching("gale:stuck")
		w.ui.Kill()
		w.startUI()
		untilStatus(t, uiHome+"readyz", http.StatusOK)

		w.nimbus.Signal(syscall.SIGTERM)
		fixture.Check(t, w.nimbus.Wait())
		w.nimbus = standby
		w.visit("#/")
		w.sees("table[aria-label=nimbuses] tr:has(.pill.good)", nimbusHosts[1])
		w.sees("tr:has(.pill.good)", "sound")
		w.sees(".problem.bad", "has been in one call of its code")
		w.SaveScreenshot("ui-overview")
		_, metrics := fetch(uiHome + "metrics")
		wantMatch(t, metrics, `gale_alert_firing\{rule="gale:stuck",topology="broken",level="CRITICAL"\} 1`, `gale_topology_problem\{topology="broken",problem="stuck"\} 2`)
		w.wantPosts("gale:stuck", before...)

		fixture.Check(t, os.Remove(lock))
		w.run("kill", "sound", "-w", "1")
		w.untilPosted("resolved gale:stuck broken")
		w.wantPosts("gale:stuck", append(before, "resolved gale:stuck broken CRITICAL")...)
		w.wantPosts("sound")
		w.wantPosts("no-nimbus")
		w.click("aside a", "Alerts")
		w.sees("table[aria-label=history]", "stuck is resolved")
		w.SaveScreenshot("ui-alerts")
		w.click("table[aria-label=history] a", "broken")
		w.Until(`location.hash.includes("?end=") && document.querySelector(".chart .mark.bad")`)
	})
}
