package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/conf"
)

const misspeltRules = `
gale.alerts.interval.secs: 1
gale.alerts.rules:
  - {name: no-such-bolt, topology: quiet, component: stroe, metric: busy, above: 0.9}
  - {name: no-such-topology, topology: qiuet, metric: busy, above: 0.9}
`

func TestUITellsStatesAndNamesApart(t *testing.T) {
	fixture.Slow(t, "test-extended")
	withWatchedCluster(t, misspeltRules, func(w *watchedCluster) {
		lock, faults := filepath.Join(w.dir, "lock"), fixture.WriteFile(t, filepath.Join(w.dir, "faults"), "")
		w.run("submit", incident, "quiet", "-count", "3", "-names", "100")
		w.run("submit", incident, "done", "-count", "3", "-end", "-names", "6")
		w.run("submit", incident, "shop", "-faults", faults, "-lock", lock, "-c", "topology.message.timeout.secs=10")
		w.visit("#/")
		w.sees("tr:has(a[href$=quiet]) .pill:not(.good)", "OK · idle")
		w.sees("tr:has(a[href$=done]) .pill", "OK · finished")
		w.keepsChoicesInTheAddress()
		w.keepsATracebackOpen()

		fixture.WriteFile(t, lock, "")
		w.fitsLongNames(t)
		w.visit("#/alerts")
		w.sees("table[aria-label=rules]", `no data: quiet has no component "stroe"`)
		w.sees("table[aria-label=rules]", `no data: no topology "qiuet" is running`)
		w.SaveScreenshot("ui-rules")
		w.visit("#/topology/shop")
		w.sees(".problem.bad", "stuck")
		w.click(".tabs a", "Doctor")
		w.sees(".card .pill.bad", "CRITICAL")
		w.sees("pre.evidence", "main.waitForLock")
		w.SaveScreenshot("ui-doctor")

		w.run("kill", "quiet", "-w", "0")
		w.run("kill", "shop", "-w", "0")
		w.visit("#/")
		w.Until(`document.querySelectorAll("table[aria-label=topologies] tbody tr").length === 1`)
		w.click("main a", "done")
		w.confirm("Rebalance", "wait", "0", "workers", "6")
		w.sees(".heading .bad", "4 of 6 workers")
		w.sees(".problem", "too-few-slots")
		w.click("aside a", "Overview")
		w.sees("td .bad", "4 of 6")
	})
}

func (b tab) keepsChoicesInTheAddress() {
	const names = `[...document.querySelectorAll("table[aria-label=topologies] td:first-child")].map((e) => e.textContent).join()`
	b.types("Filter topologies", "xyz")
	b.sees(".empty", "Nothing matches the filter “xyz”")
	b.types("Filter topologies", "o")
	b.click("th button", "Name")
	b.sees("th[aria-sort=ascending]", "Name")
	b.click("th button", "Name")
	b.visit(b.Eval("location.hash"))
	b.Until(names + ` === "shop,done" && document.querySelector("input").value === "o"`)

	b.click("table a", "shop")
	b.click("button", "7d")
	b.click("button", "‹")
	b.sees(".heading", "until")
	b.click("table a", "store")
	b.sees("h1", "store")
	b.visit(b.Eval("location.hash"))
	b.sees("button[aria-pressed=true]", "7d")
	b.sees(".heading", "until")
}

func (b tab) keepsATracebackOpen() {
	b.visit("#/topology/shop/errors")
	b.click(".error summary", "was declined")
	b.sees(".error[open] pre", "at checkout")
	const open = `document.querySelector(".error[open] summary").textContent`
	first := b.Eval(open)
	// Nimbus keeps ten errors of a component, so by then it has dropped this one.
	b.Until(`document.querySelectorAll(".error").length > 10`)
	b.Until(fmt.Sprintf(`%s === %q && document.querySelectorAll(".error[open]").length === 1`, open, first))
}

func (b tab) fitsLongNames(t *testing.T) {
	b.visit("#/topology/done")
	b.sees(".notice", "The input has ended")
	b.SaveScreenshot("ui-finished")
	b.visit("#/topology/quiet")
	b.Until(`document.querySelectorAll(".node").length === 102`)
	for fault, expression := range map[string]string{
		"a name overflows its box": `[...document.querySelectorAll(".node")].some((n) => {
			const name = n.querySelector(".name").getBBox();
			return name.x + name.width > n.querySelector(".end").getBBox().x;
		})`,
		"two names look alike":          `new Set([...document.querySelectorAll(".node .name")].map((e) => e.textContent)).size < 102`,
		"a name lacks what sets it off": `[...document.querySelectorAll(".node")].some((n) => !n.querySelector(".name").textContent.includes(n.ariaLabel.match(/\d*(?=\D*$)/)))`,
		"figures are out of the table":  `((e) => e.scrollWidth > e.clientWidth)(document.querySelector("table[aria-label=components]").parentElement)`,
	} {
		if got := b.Eval(expression); got != "false" {
			t.Errorf("%s: %s", fault, got)
		}
	}
	b.types("Find components", "orders-42-")
	b.sees(".card header", "1 of 102 found")
	b.Until(`((box, frame) => box.width > 150 && box.left > frame.left && box.right < frame.right && box.top > frame.top && box.bottom < frame.bottom)(
		document.querySelector(".node.found").getBoundingClientRect(), document.querySelector(".graph").getBoundingClientRect())`)
	b.SaveScreenshot("ui-search")
	b.Eval(`document.querySelector("table[aria-label=components]").scrollIntoView()`)
	b.SaveScreenshot("ui-names")
}

func TestUIWithALoginShowsErrorsOnlyToReaders(t *testing.T) {
	fixture.Need(t, "chromium")
	gale := fixture.Gale(t)
	fixture.Build(t, incident)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: gale, dir: t.TempDir()}
		settings, err := json.Marshal(conf.Merge(authtest.Secured(t), conf.Config{"nimbus.seeds": "127.0.0.1", "ui.filter": "basic", "ui.port": 8081}))
		fixture.Check(t, err)
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), string(settings))
		dev := fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir))
		dev.UntilPrinted("Nimbus is ready")
		// This UI outlives Nimbus. It also finds the directory taken by that of gale dev.
		fixture.Start(t, "ui", c.command("ui", "-c", "ui.port=8080", "-c", "ui.host=127.0.0.1", "-c", "storm.local.dir="+c.dir)).UntilPrinted("listening")
		const secret = "was declined"
		submit := func(user string, args ...string) {
			login := fmt.Sprint(conf.LoginConfig.Name, "=", authtest.Login(t, user)[conf.LoginConfig.Name])
			c.run(append([]string{"submit", incident, "shop", "-c", login}, args...)...)
		}
		submit("alice", "-faults", fixture.WriteFile(t, filepath.Join(c.dir, "faults"), ""))
		b := openTab(t)
		visit := func(user, route string) {
			password := base64.StdEncoding.EncodeToString([]byte(user + ":" + authtest.Password(user)))
			b.Call("Network.setExtraHTTPHeaders", fmt.Sprintf(`{"headers": {"Authorization": "Basic %s"}}`, password), nil)
			b.visit(route)
		}
		wantNoSecret := func(paths ...string) {
			t.Helper()
			for _, path := range paths {
				if text := b.Eval(fmt.Sprintf("(await fetch(%q)).text()", path)); strings.Contains(text, secret) || !strings.Contains(text, "errors") {
					t.Errorf("%s quotes the error, or lacks its kind: %.3000s", path, text)
				}
			}
		}

		visit("alice", "#/alerts")
		b.sees("table[aria-label=history]", secret)
		b.sees(".notice", "History is not kept: another gale ui uses")
		b.click("table a", "shop")
		b.sees(".problem", secret)
		b.sees(".marks", secret)
		visit("bob", "#/")
		b.sees(".problem.warn", "errors")
		b.SaveScreenshot("ui-login")
		wantNoSecret("ui/cluster", "ui/alerts")
		b.click("main a", "shop")
		b.sees("main > .notice", "not authorized")
		visit("admin", "#/")
		wantNoSecret("metrics")

		// The name passes to bob, and alice's texts do not.
		c.run("kill", "shop", "-w", "0")
		b.sees(".empty", "No topology")
		submit("bob")
		visit("bob", "#/topology/shop")
		b.sees(".marks", "shop is WARNING (errors)")
		wantNoSecret("ui/topology/shop", "ui/alerts")

		dev.Kill()
		visit("bob", "#/topology/shop")
		b.sees(".stale .node", "store")
		visit("alice", "#/topology/shop")
		b.sees("main > .notice", "not authorized")
	})
}
