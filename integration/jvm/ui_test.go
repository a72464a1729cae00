package jvm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func TestUIShowsOnlyWhatStormsWorkersReport(t *testing.T) {
	fixture.Need(t, "chromium")
	gale, runtimes, worker := fixture.Gale(t), installed(t), fixture.StormWorker(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+"gale.runtime.dir: "+runtimes+`
gale.alerts.interval.secs: 1
gale.alerts.rules: [{name: held, metric: backpressure, above: 0.5}]
`)
		s := newInstallation(t, gale, home)
		t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
		jar := buildJar(t, worker, "org.apache.storm", "Numbers.java")
		s.start("dev", "--dir", "dev").UntilPrinted("Nimbus is ready")
		s.want("", "jar", jar, "Numbers", s.results, "numbers:1", "-c", "gale.runtime=storm@2.8.3")
		b := fixture.StartBrowser(t)
		sees := func(selector, pattern string) {
			t.Helper()
			b.Until(fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => /%s/s.test(e.innerText ?? e.textContent))", selector, pattern))
		}
		b.Call("Emulation.setDeviceMetricsOverride", `{"width": 1400, "height": 1200, "deviceScaleFactor": 1, "mobile": false}`, nil)
		b.Open("http://127.0.0.1:8080/#/topology/numbers")

		sees(".problem", "the sink says hello")
		// The last columns are p50, p99, busy, blocked, queued and restarts.
		sees("table[aria-label=components] tr", `^sink.*–\s+mean \S+ .s\s+\d+%\s+–\s+–\s+0$`)
		sees(".node", "mean ")
		sees(".chart .legend", `^mean`)
		b.SaveScreenshot("ui-java")
		metrics := b.Eval(`(await fetch("metrics")).text()`)
		s.match(metrics, `gale_alert_no_data\{rule="held",topology="numbers"\} 1.*gale_executed_total`)
		for _, unknown := range []string{"gale_queued_tuples", "gale_unacked_tuples", "gale_backpressure_ratio"} {
			if strings.Contains(metrics, unknown) {
				t.Errorf("%s is exported", unknown)
			}
		}
		b.Eval(`location.hash = "#/alerts"`)
		sees("table[aria-label=rules]", "no data: numbers runs on Java workers, which do not report backpressure")
		if len(b.Errors) > 0 {
			t.Errorf("the page has faults: %.3000s", b.Errors)
		}
	})
}
