package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/storm"
)

const monitoringYAML = `
 gale.metrics.ports: {nimbus: 9621, supervisor: 9622}
 gale.alerts.interval.secs: 1
 gale.alerts.webhook: %s
 gale.alerts.rules:
   - {name: failing, topology: shop, metric: fail.share, above: 0.5}
   - {name: no-sales, topology: shop, component: store, metric: "user.rate:stored", below: 0.1}
   - {name: behind, topology: shop, metric: lag, above: 1000, for.secs: 1}
   - {name: slow, topology: shop, metric: latency.p99.ms, above: 0.001}
   - {name: restarting, topology: shop, metric: restarts, above: 0}
`

// countingBolt is a shell component with a metric of its own.
const countingBolt = `import storm
class Counting(storm.BasicBolt):
    def process(self, tup):
        storm.rpcMetrics("seen", 1)
Counting().run()
`

// fetch returns the status and the body, or 0 if nothing answers.
func fetch(address string) (int, string) {
	response, err := http.Get(address)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func untilStatus(t *testing.T, address string, want int) {
	t.Helper()
	fixture.Until(t, fmt.Sprint(address, " answers ", want), func() bool {
		status, _ := fetch(address)
		return status == want
	})
}

// receiver is a webhook that knows the last state of each rule.
type receiver struct{ states sync.Map }

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var alert struct{ Rule, State string }
	if json.NewDecoder(request.Body).Decode(&alert) == nil {
		r.states.Store(alert.Rule, alert.State)
	}
}

func (r *receiver) until(t *testing.T, state string, rules ...string) {
	t.Helper()
	for _, rule := range rules {
		fixture.Until(t, rule+" is "+state, func() bool {
			last, _ := r.states.Load(rule)
			return last == state
		})
	}
}

func (c *testCluster) health(args ...string) (status int, text string) {
	text, err := fixture.Try(c.t, c.cli(append([]string{"health", "--seconds", "1"}, args...)...))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	}
	return status, text
}

func (c *testCluster) untilHealth(want int, text string, args ...string) {
	c.t.Helper()
	fixture.Until(c.t, fmt.Sprintf("gale health exits with %d and says %q", want, text), func() bool {
		status, got := c.health(args...)
		return status == want && strings.Contains(got, text)
	})
}

func TestMonitoringOfTwoHosts(t *testing.T) {
	prometheus, bin, stormPy := fixture.Prometheus(t), fixture.Streamparse(t), fixture.StormPy(t)
	fixture.Build(t, shop)
	withCluster(t, func(c *testCluster) {
		c.untilHealth(0, "OK: supervisors: 2")
		c.untilHealth(2, "shop is not running", "shop")
		c.untilHealth(3, "UNKNOWN", "--config", filepath.Join(c.dir, "missing.yaml"))
		hook := new(receiver)
		server := httptest.NewServer(hook)
		defer server.Close()
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), stormYAML+fmt.Sprintf(monitoringYAML, server.URL))
		fixture.Start(t, "ui", c.command("ui"))
		viewers := c.becomeTwoHosts()

		outage := filepath.Join(c.dir, "outage")
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.py"), stormPy)
		script := fixture.WriteFile(t, filepath.Join(c.dir, "counting.py"), countingBolt)
		c.run("submit", shop, "shop", "-rate", "50", "-outage", outage, "-note", "sale \x1b[2J", filepath.Join(bin, "python"), script)
		c.run("submit", shop, "ledger", "-rate", "50", "-exactly-once", "-c", "gale.checkpoint.dir="+t.TempDir())
		hook.until(t, "firing", "behind", "slow")
		wantMatch(t, c.run("top", "-n", "1", "-i", "1"), `supervisors: 2`, `shop +ACTIVE +\w+ +./2 .* 1\.23k`)
		wantMatch(t, c.run("top", "shop", "-n", "1", "-i", "1"), `(?s)COMPONENT.*\norders .*\nparse .*\nstore `)
		c.untilHealth(1, `"store" had an error`, "shop")
		top := "topology/" + ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: "shop"}).ID
		wantMatch(t, request(t, "GET", top+"/lag", ""), `"spoutLagResult":\{"orders":\{"0":\{"consumerCommittedOffset":\d+,"lag":1234,`)

		fixture.WriteFile(t, outage, "")
		hook.until(t, "firing", "failing", "no-sales")
		c.untilHealth(2, "have failed: the store is away", "shop")
		fixture.Check(t, os.Remove(outage))
		hook.until(t, "resolved", "failing", "no-sales")

		follower := c.followLogs(viewers)
		scrape(t, prometheus)
		sparseStats(t, bin)
		for _, pid := range c.workers("supervisor0") {
			fixture.Check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		hook.until(t, "firing", "restarting")
		c.run("kill", "shop", "-w", "0")
		hook.until(t, "resolved", "behind", "restarting")
		fixture.Check(t, follower.Wait())

		c.nimbus.Kill()
		c.untilHealth(2, "CRITICAL: found no Nimbus")
		for _, daemon := range []string{uiHome, "http://127.0.0.2:9622/"} {
			untilStatus(t, daemon+"readyz", http.StatusServiceUnavailable)
			untilStatus(t, daemon+"healthz", http.StatusOK)
		}
		if _, page := fetch(uiHome + "metrics"); !strings.Contains(page, "gale_cluster_up 0") || strings.Contains(page, "gale_emitted") {
			t.Errorf("without Nimbus the metrics are\n%s", page)
		}
	})
}

// becomeTwoHosts restarts the daemons. Each supervisor gets an address, a log directory and a log viewer of its own, and the same ports.
func (c *testCluster) becomeTwoHosts() (viewers []*fixture.Process) {
	c.nimbus.Signal(syscall.SIGTERM)
	fixture.Check(c.t, c.nimbus.Wait())
	c.client.Close()
	c.startNimbus()
	for i, old := range c.supervisors {
		old.Signal(syscall.SIGTERM)
		fixture.Check(c.t, old.Wait())
		name, host := fmt.Sprint("supervisor", i), fmt.Sprint("127.0.0.", 2+i)
		options := []string{"-c", "storm.local.dir=" + name, "-c", "storm.log.dir=logs-" + host, "-c", "gale.bind.host=" + host, "-c", "supervisor.slots.ports=[6700, 6701]"}
		c.supervisors[i] = fixture.Start(c.t, name, c.command(append(options, "supervisor")...))
		viewers = append(viewers, fixture.Start(c.t, "logviewer", c.command(append(options, "logviewer")...)))
		untilStatus(c.t, "http://"+host+":9622/readyz", http.StatusOK)
		untilStatus(c.t, "http://"+host+":8000/readyz", http.StatusOK)
	}
	untilStatus(c.t, "http://127.0.0.1:9621/readyz", http.StatusOK)
	untilStatus(c.t, uiHome+"readyz", http.StatusOK)
	return viewers
}

func (c *testCluster) followLogs(viewers []*fixture.Process) *fixture.Process {
	t := c.t
	past := c.run("logs", "shop", "--search", "WORKER STARTED")
	wantMatch(t, past, `^(.*worker started.*\n){2}$`, `127.0.0.2:670. `, `127.0.0.3:670. `)
	// If the files were only concatenated and not merged by time, the hosts would not alternate.
	wantMatch(t, c.run("logs", "shop", "-n", "100000"), `(?s)(\n127.0.0.2:.*\n127.0.0.3:.*){2}`)
	link := regexp.MustCompile(`"workerLogLink":"([^"]*)"`).FindStringSubmatch(request(t, "GET", "supervisor?host=127.0.0.3", ""))
	if status, text := fetch(link[1] + "&start=0"); !strings.Contains(text, "worker started") {
		t.Errorf("%s gives %d: %s", link[1], status, text)
	}

	follower := fixture.Start(t, "gale logs -f", c.cli("logs", "shop", "-f", "-n", "0"))
	follower.UntilPrinted(`(?s)(127.0.0.2:670. [^\n]*sale.*){2}`)
	follower.UntilPrinted(`127.0.0.3:670. .*sale`)
	viewers[1].Kill()
	follower.UntilPrinted(`(?s)no log viewer answers at 127.0.0.3:8000.*run gale logviewer there.*127.0.0.2:670. `)
	if text := follower.Output(); strings.Contains(text, "worker started") || strings.Contains(text, "\x1b") {
		t.Errorf("old lines or a terminal's commands were printed: %q", text)
	}
	return follower
}

// scrape has the real Prometheus read the metrics, evaluate the example rules, and answer each query of the dashboard.
func scrape(t *testing.T, bin string) {
	rules, dir := filepath.Join(fixture.Root(t), "deploy", "prometheus-rules.yaml"), t.TempDir()
	config := fixture.WriteFile(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(`
global: {evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: gale, scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:8080", "127.0.0.1:9621", "127.0.0.2:9622", "127.0.0.2:8000"]}]}]`, rules))
	fixture.Start(t, "Prometheus", exec.Command(filepath.Join(bin, "prometheus"), "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:9090"))

	queries := []string{
		`sum(up) == 4`, `count(process_resident_memory_bytes > 1e6) == 4`, `sum(gale_daemon_ready) == 4`, `gale_spout_lag == 1234`,
		`gale_user_metric{component="shell", name="seen"} > 0`, `gale_user_metric{component="store", name="stored"} > 0`,
		`gale_failed_total{component="store"} > 0`, `gale_checkpoint_size_bytes{topology="ledger"} > 0`, `gale_alert_firing{rule="behind"}`,
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(fixture.Root(t), "deploy", "grafana-dashboard.json"))
	fixture.Check(t, errors.Join(err, json.Unmarshal(text, &dashboard)))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$topology", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	text, err = os.ReadFile(rules)
	fixture.Check(t, err)
	for _, query := range append(queries, regexp.MustCompile(`gale_\w+`).FindAllString(string(text), -1)...) {
		fixture.Until(t, "Prometheus has an answer to "+query, func() bool {
			_, reply := fetch("http://127.0.0.1:9090/api/v1/query?query=" + url.QueryEscape(query))
			return strings.Contains(reply, `"value":[`)
		})
	}
	fixture.Until(t, "Prometheus has evaluated every rule", func() bool {
		_, reply := fetch("http://127.0.0.1:9090/api/v1/rules")
		return strings.Count(reply, `"health":"ok"`) == strings.Count(string(text), "- alert:")
	})
}

// sparseStats runs the stock command. It asks Leiningen for the project's version of Storm, and a script answers that.
func sparseStats(t *testing.T, bin string) {
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "config.json"), `{"envs": {"prod": {"nimbus": "127.0.0.1", "use_ssh_for_nimbus": false}}}`)
	fixture.Check(t, os.WriteFile(filepath.Join(dir, "lein"), []byte("#!/bin/sh\necho '[org.apache.storm/storm-core \"2.8.3\"]'\n"), 0o700))
	for args, patterns := range map[string][]string{
		"":                  {`2\.8\.3 \| +[\dms ]+\| +2 \|`, `shop .* ACTIVE`, `127\.0\.0\.3`},
		"-n shop":           {`All time \| +[1-9]`, `orders +\| +[1-9]`, `score +\| +4 \| +4 \|`},
		"-n shop -c orders": {`Spout stats`, `default \| +[1-9]`},
		"-n shop -c score":  {`parse +\| +default`},
	} {
		cmd := exec.Command(filepath.Join(bin, "sparse"), strings.Fields("stats "+args)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LEIN_ROOT=1", "PATH="+dir+":"+os.Getenv("PATH"))
		wantMatch(t, fixture.Run(t, cmd), patterns...)
	}
}
