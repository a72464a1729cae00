package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	shop   = "./integration/internal/shop"
	uiHome = "http://127.0.0.1:8080/"
	// markup is used as a name, an error, a log line and a value. The UI must show it as text.
	markup = "<img src=x onerror=ran=1>/?#%"
)

// tab operates the UI in a browser, as a person does.
type tab struct{ *fixture.Browser }

func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

func (b tab) sees(selector, text string) { b.Until(find(selector, text)) }

func (b tab) click(selector, text string) {
	b.Until(find(selector, text) + `?.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true})) !== undefined`)
}

func (b tab) enter(selector, value string) {
	b.Until(fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event("change"))`, selector, value))
}

// confirm opens a dialog, enters names and values, and agrees.
func (b tab) confirm(button string, fields ...string) {
	b.click("main button", button)
	b.sees("dialog[open]", "Cancel")
	for i := 0; i < len(fields); i += 2 {
		b.enter(fmt.Sprintf("dialog [name='%s']", fields[i]), fields[i+1])
	}
	b.click("dialog footer button:last-child", "")
	b.Until(`!document.querySelector("dialog").open`)
}

func TestWebUIInChromium(t *testing.T) {
	fixture.Need(t, "chromium")
	binary := fixture.Gale(t)
	fixture.Build(t, shop)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: binary, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}
		defer c.client.Close()
		t.Cleanup(func() { logWorkersIfFailed(t, c.dir) })
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), "nimbus.seeds: [127.0.0.1]\n")
		c.nimbus = fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir))
		c.nimbus.UntilPrinted("The UI is at " + uiHome + "\nNimbus is ready")
		c.run("submit", shop, "shop", "-exactly-once", "-note", markup, "-more", "1")
		b := tab{fixture.StartBrowser(t)}
		b.Call("Emulation.setDeviceMetricsOverride", `{"width": 1400, "height": 900, "deviceScaleFactor": 1, "mobile": false}`, nil)
		b.Open(uiHome)

		b.browse()
		b.act(c)
		c.run("submit", shop, "wide", "-rate", "1", "-note", markup, "-more", "195")
		b.showsLargeTopology()
		if got := b.Eval(`window.ran ?? document.querySelectorAll("main img").length`); got != "0" || len(b.Errors) > 0 {
			t.Errorf("markup has run (%s), or the page has faults: %.3000s", got, b.Errors)
		}
		for _, url := range b.Requests {
			if !strings.HasPrefix(url, uiHome) {
				t.Errorf("the page loaded %s", url)
			}
		}
		b.fromAnotherSite(c)

		b.Open(uiHome + "topology.html?id=" + ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: "wide"}).ID)
		b.sees("h1", "wide")
		c.nimbus.Signal(os.Interrupt)
		b.sees("main > .notice", "")
		b.sees(".stale h1", "wide")
	})
}

func (b tab) browse() {
	b.sees("table[aria-label=nimbuses]", "leader")
	b.click("aside a", "Hosts")
	b.sees("table[aria-label=hosts]", "2/4")
	b.click("main a", "shop")
	b.sees(".tile", "1.23k")
	b.sees(".tile", "behind")
	b.sees("table[aria-label=metrics]", "stored")
	b.Until(`document.querySelectorAll(".node").length === 6 && document.querySelectorAll(".edge.flowing").length === 6`)
	b.Until(`document.querySelector(".chart polyline").points.length > 1`)
	b.click(".node", markup)
	b.sees("h1", "0 "+markup)
	b.sees("table[aria-label=inputs]", "orders")
	b.click(".tabs a", "Overview")
	b.click("table a", "score")
	b.Until(`document.querySelectorAll("table[aria-label=tasks] tbody tr").length === 4`)
	b.sees("table[aria-label=tasks] .long .busy", "")
	b.sees("table[aria-label=keys]", "customer-0")

	b.click(".tabs a", "Checkpoints")
	b.sees(".tile", "of checkpoint")
	b.sees("table[aria-label=watermarks]", "revenue")
	b.click(".tabs a", "Errors")
	b.sees("summary", markup)
	b.click(".tabs a", "Configuration")
	b.sees("tr", `shop.db.password"*****"`)

	b.click(".tabs a", "Logs")
	b.sees(".line", markup)
	lines := b.Eval(`document.querySelectorAll(".line").length`)
	b.Until(`document.querySelectorAll(".line").length > ` + lines)
	b.enter("input[type=search]", "WORKER STARTED")
	b.Until(`document.querySelectorAll(".line").length === 2 && document.querySelectorAll("mark").length === 2`)
	b.click(".tabs a", "Samples")
	b.confirm("Sample…", "component", "orders", "percent", "5")
	b.sees(".line", "customer-0, "+markup)

	b.click(".tabs a", "Flame graph")
	b.confirm("Record…", "seconds", "3")
	b.click(".flame button", "main.score")
	b.Until(`document.querySelector(".flame button").textContent === "main.score"`)
	b.sees(".flame button", "sha256")
	b.click(".tabs a", "Workers")
	b.confirm("Dump stacks")
	b.click("button", "Files")
	b.sees("a", "jstack-")
	b.Until(`(await (await fetch(` + find("a", "jstack-") + `.href)).text()).includes("goroutine")`)
	b.click(".tabs a", "Doctor")
	b.sees(".card > .notice:not(.bad)", "")
	b.click("aside a", "Doctor")
	b.sees("h1", "Doctor")
	b.sees(".card > .notice:not(.bad)", "")
}

func (b tab) act(c *testCluster) {
	b.click("aside a", "Overview")
	b.click("main a", "shop")
	b.click("main button", "Kill")
	b.click("dialog[open] button", "Cancel")
	b.confirm("Deactivate")
	c.untilSummary("shop", "INACTIVE", 2)
	b.confirm("Activate")
	b.confirm("Rebalance", "wait", "0", "workers", "1")
	c.untilSummary("shop", "ACTIVE", 1)
	b.confirm("Kill", "wait", "0")
	b.sees(".empty", "No topology")
}

// showsLargeTopology views a topology of 200 components, also in a narrow window and in dark mode.
func (b tab) showsLargeTopology() {
	b.click("main a", "wide")
	b.Until(`document.querySelectorAll(".node").length === 200`)
	b.Until(`[...document.querySelectorAll(".node .body")].map((e) => e.getBoundingClientRect()).every((a, i, all) =>
		all.slice(i + 1).every((b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top))`)
	const background = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`
	b.Until(background + " > 200")
	b.Call("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": "dark"}]}`, nil)
	b.Until(background + " < 50")
	b.click("aside button", "Theme")
	b.Until(background + " > 200")
	b.Call("Emulation.setDeviceMetricsOverride", `{"width": 380, "height": 700, "deviceScaleFactor": 1, "mobile": false}`, nil)
	for _, page := range [][2]string{{"Workers", "table"}, {"Errors", "summary"}, {"Logs", ".line"}, {"Overview", ".node"}} {
		b.click(".tabs a", page[0])
		b.sees(page[1], "")
		b.Until("innerWidth === 380 && document.documentElement.scrollWidth <= innerWidth")
	}
}

// fromAnotherSite has a page of the test's own server post a form to one action, and lead to another.
func (b tab) fromAnotherSite(c *testCluster) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><form method=post></form>")
	}))
	defer other.Close()
	topology := uiHome + "api/v1/topology/" + ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: "wide"}).ID
	for _, attempt := range []string{
		fmt.Sprintf(`Object.assign(document.forms[0], {action: %q}).submit()`, topology+"/deactivate"),
		fmt.Sprintf(`location.href = %q`, topology+"/profiling/restartworker/127.0.0.1:6700"),
	} {
		b.Open(other.URL)
		b.Until("document.forms.length")
		b.Eval("setTimeout(() => " + attempt + ")")
		b.sees("body", "403 Forbidden")
	}
	c.untilSummary("wide", "ACTIVE", 2)
}

func TestDevClustersFindAPortForTheirUI(t *testing.T) {
	binary := fixture.Gale(t)
	fixture.Sandbox(t, func() {
		for i, want := range []struct{ option, port string }{{"0", `\d{5}`}, {"8080", "8080"}, {"8080", `\d{5}`}} {
			c, nimbus := &testCluster{t: t, gale: binary, dir: t.TempDir()}, fmt.Sprint(7627+i)
			fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), "nimbus.thrift.port: "+nimbus+"\nui.port: "+want.option)
			dev := fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir))
			dev.UntilPrinted("The UI is at http://127.0.0.1:" + want.port + "/\nNimbus is ready")
			home := regexp.MustCompile(`http://\S+`).FindString(dev.Output())
			wantMatch(t, request(t, "GET", home+"api/v1/nimbus/summary", ""), `"port":`+nimbus, home+"api/v1/daemonlog")
		}
	})
}
