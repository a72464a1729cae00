package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const chatty = "./integration/internal/chatty"

func openLogsTab(t *testing.T, address string) tab {
	b := tab{fixture.StartBrowser(t)}
	b.Call("Emulation.setDeviceMetricsOverride", `{"width": 1400, "height": 900, "deviceScaleFactor": 1, "mobile": false}`, nil)
	b.Open(address)
	t.Cleanup(func() {
		if len(b.Errors) > 0 {
			t.Errorf("the page has faults: %.3000s", b.Errors)
		}
	})
	return b
}

// saveLogsShot saves a screenshot into the directory that GALE_SCREENSHOTS names, if it names one.
func (b tab) saveLogsShot(t *testing.T, name string) {
	if dir := os.Getenv("GALE_SCREENSHOTS"); dir != "" {
		var shot struct{ Data []byte }
		b.Call("Page.captureScreenshot", "{}", &shot)
		fixture.WriteFile(t, filepath.Join(dir, "logs-"+name+".png"), string(shot.Data))
	}
}

func (c *testCluster) untilLogsMatch(pattern string, args ...string) {
	c.t.Helper()
	fixture.Until(c.t, fmt.Sprint("gale logs ", args, " prints ", pattern), func() bool {
		out, _ := c.cli(append([]string{"logs"}, args...)...).CombinedOutput()
		return regexp.MustCompile(pattern).Match(out)
	})
}

func (c *testCluster) onlyWorkerOf(name string) gale.LogSource {
	return ask(c, gale.FindLogs, storm.NameArgs{Name: name})[0].Workers[0]
}

func TestLogsOfAWorkerThatMovesAndIsKilled(t *testing.T) {
	fixture.Need(t, "chromium")
	fixture.Build(t, chatty)
	withCluster(t, func(c *testCluster) {
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), stormYAML+" gale.metrics.ports: {nimbus: 9621, supervisor: 9622}\n")
		fixture.Start(t, "ui", c.command("ui"))
		viewers := c.becomeTwoHosts()
		c.run("submit", chatty, "chat")
		c.untilLogsMatch(`(printed \d+\n.*msg=logged.*\n.*){3}`, "chat")
		first := c.onlyWorkerOf("chat")
		old := regexp.QuoteMeta(first.Address())
		for _, text := range []string{`said "hello"`, `C:\temp`} {
			wantMatch(t, c.run("logs", "chat", "--search", text), `^`+old+` time=.*she said "hello" in C:\\temp.*\n$`)
		}
		wantMatch(t, c.run("logs", "chat", "--search", "keyerror"), `most recent call last\):\n`+old+` +File "split.py", line 7\n`+old+` +KeyError`)

		b := openLogsTab(t, uiHome+"#/topology/chat/logs")
		b.Until(`/(printed \d+\n.*\n.*msg=logged.*\n.*\n){3}/.test(document.querySelector(".log").innerText)`)
		b.enter("input[type=search]", "KeyError")
		b.Until(`document.querySelectorAll(".line").length === 1`)
		b.Until(`document.querySelector(".line span:last-child").innerText.includes(':\n  File "split.py", line 7\n')`)
		b.enter("input[type=search]", "printed")
		b.sees("mark", "printed")
		b.Until(`document.querySelectorAll("mark").length > ` + b.Eval(`document.querySelectorAll("mark").length`))
		b.click("button", "Pause")
		b.enter("input[type=search]", "logged")
		b.sees("mark", "logged")
		paused := b.Eval(`document.querySelectorAll("mark").length`)
		c.untilLogsMatch(fmt.Sprintf(`(.*\n){%s}.*\n`, paused), "chat", "--search", "logged", "-n", "1000")
		b.click("button", "Search again")
		b.Until(`document.querySelectorAll("mark").length > ` + paused)
		b.click("button", "Follow")
		b.enter("input[type=search]", `said "hello" in C:\temp`)
		b.enter("select[aria-label=Worker]", first.Address())
		b.sees("mark", `said "hello" in C:\temp`)

		follower := fixture.Start(t, "gale logs -f", c.cli("logs", "chat", "-f", "-n", "0"))
		follower.UntilPrinted("printed")
		c.run("drain", first.Host)
		fixture.Until(t, "the worker has moved", func() bool { return c.onlyWorkerOf("chat").Host != first.Host })
		second := c.onlyWorkerOf("chat")
		present := regexp.QuoteMeta(second.Address())
		follower.UntilPrinted(old + ` .*worker stopping`)
		follower.UntilPrinted(present + ` .*worker started`)
		b.sees(".notice", "has left "+first.Address())
		b.sees(".line", first.Address())
		b.saveLogsShot(t, "moved")
		b.click("button", "Show all workers")
		b.sees(".line", second.Address())
		b.sees(".line", first.Address())
		b.click(".tabs a", "Workers")
		b.click("table[aria-label=sources] button", "Files")
		b.sees("h2", "Files of "+first.Address())
		b.Until(`(await (await fetch(` + find("table[aria-label=files] a", "worker.log.out") + `.href)).text()).includes("printed 2")`)
		b.saveLogsShot(t, "former-files")

		// What Nimbus knows of the move outlasts it.
		c.nimbus.Kill()
		c.startNimbus()
		c.untilLogsMatch(`has left `+old+`; its workers are now \[`+present+`\]\n(?s:.*)worker stopping`, "chat", "--worker", first.Address())
		c.run("kill", "chat", "-w", "0")
		fixture.Check(t, follower.Wait())
		wantMatch(t, c.run("logs", "chat", "--search", "worker started"), `^gale: .*was killed at .*\n`+old+` .*\n`+present+` .*\n$`)
		b.click("aside a", "Logs")
		b.sees("table[aria-label=logs]", "chat-")
		b.saveLogsShot(t, "list")
		b.Open(uiHome + "#/logs/chat")
		b.sees(".pill", "killed")
		b.sees(".line", first.Address())
		b.sees(".line", second.Address())
		b.Eval(find(".line", "Traceback") + `.scrollIntoView({block: "center"})`)
		b.saveLogsShot(t, "killed")

		// The name now means the new topology, and the id the old one.
		id := regexp.MustCompile(`chat-\d+-\d+`).FindString(c.run("logs", "--list"))
		c.run("submit", chatty, "chat")
		c.untilLogsMatch(`^`+regexp.QuoteMeta(second.Host)+`.*worker started.*\n$`, "chat", "--search", "worker started")
		wantMatch(t, c.run("logs", "--list", "chat"), `\nchat +\S+ +running\nchat +`+id+` +killed at `)
		viewers[first.Host[len(first.Host)-1]-'2'].Kill()
		out, err := fixture.Try(t, c.cli("logs", id))
		wantMatch(t, out, present+` .*worker stopping`, "no log viewer answers at "+first.Host)
		if err == nil {
			t.Error("a read that lacks a host has succeeded")
		}
	})
}

func startDevForLogs(t *testing.T, binary string, cfg conf.Config) *testCluster {
	c := &testCluster{t: t, gale: binary, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}
	t.Cleanup(func() { c.client.Close(); logWorkersIfFailed(t, c.dir) })
	c.configureAs(cfg)
	c.nimbus = fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir))
	c.nimbus.UntilPrinted("Nimbus is ready")
	return c
}

func (c *testCluster) configureAs(cfg conf.Config) {
	text, err := json.Marshal(conf.Merge(cfg, conf.Config{"nimbus.seeds": "127.0.0.1"}))
	fixture.Check(c.t, err)
	fixture.WriteFile(c.t, filepath.Join(c.dir, "storm.yaml"), string(text))
}

func TestLookingIntoAWorkerInChromium(t *testing.T) {
	fixture.Slow(t, "test-extended")
	fixture.Need(t, "chromium")
	binary := fixture.Gale(t)
	fixture.Build(t, chatty)
	fixture.Sandbox(t, func() {
		c := startDevForLogs(t, binary, conf.Config{"supervisor.worker.timeout.secs": 120, "nimbus.task.timeout.secs": 120})
		crash := filepath.Join(c.dir, "crash")
		c.run("submit", chatty, "chat", "-crash", crash)
		c.untilLogsMatch("printed", "chat")
		b := openLogsTab(t, uiHome)
		for _, link := range [][3]string{{"Overview", "nimbus.log", "topology assigned"}, {"Hosts", "supervisor.log", "started a worker"}} {
			b.click("aside a", link[0])
			b.Until(`(await (await fetch(` + find("a", link[1]) + `.href)).text()).includes("` + link[2] + `")`)
		}

		b.Open(uiHome + "#/topology/chat/samples")
		b.sees(".notice", "Sampling is off")
		b.confirm("Sample…", "component", "clock", "percent", "100")
		b.sees(".notice", "Sampling 100% of clock.")
		b.sees(".line", ",clock,")
		b.saveLogsShot(t, "sampling")
		wantMatch(t, c.run("debug", "chat", "--show"), `^Sampling 100% of clock in topology: chat\n$`)
		b.confirm("Sample…", "percent", "0")
		b.sees(".notice", "Sampling is off")
		wantMatch(t, c.run("debug", "chat", "-m", "calm", "-p", "5"), `^Sampling 5% of calm in topology: chat\n$`)
		wantMatch(t, c.run("debug", "chat", "-p", "0"), `^Sampling nothing in topology: chat\n$`)

		b.click(".tabs a", "Flame graph")
		b.confirm("Record…", "seconds", "6")
		b.click(".tabs a", "Errors")
		b.sees(".empty", "No component")
		b.click(".tabs a", "Flame graph")
		b.Until(find("button[disabled]", "Recording…") + " || " + find(".flame button", "main.spin"))
		b.sees(".flame button", "main.spin")
		b.sees("button:not([disabled])", "Record…")
		b.saveLogsShot(t, "flame")

		b.click(".tabs a", "Workers")
		b.confirm("Dump stacks")
		frozen := c.workers("")[0]
		b.sees("a", fmt.Sprint("jstack-", frozen, "-"))
		fixture.Check(t, syscall.Kill(frozen, syscall.SIGSTOP))
		b.click("main button", "Dump stacks")
		b.click("dialog[open] footer button:last-child", "")
		b.sees("dialog .notice", fmt.Sprint("no dump could be had: process ", frozen, " has not answered"))
		b.saveLogsShot(t, "frozen")
		b.click("dialog button", "Cancel")
		fixture.Check(t, syscall.Kill(frozen, syscall.SIGKILL))
		c.untilLogsMatch(`(?s)worker started.*worker started`, "chat", "-n", "1000")
		wantMatch(t, c.run("profile", "chat", "heap"), `has written workers-artifacts/chat-.*/heap-\d+-.*\.pprof\n`)
		if dumps, _ := filepath.Glob(c.dir + "/logs/workers-artifacts/*/*/jstack-*"); len(dumps) != 1 {
			t.Errorf("the dumps are %v", dumps)
		}

		fixture.WriteFile(t, crash, "")
		b.click(".tabs a", "Errors")
		b.Until(find("details:not(.detail)", "panic: out of cheese") + `.querySelector("a").textContent === "fragile"`)
		b.Until(find("details:not(.detail)", "signal 9") + `.querySelector("summary").textContent.includes("whole worker")`)
		b.saveLogsShot(t, "errors")
		errs := c.run("get-errors", "chat")
		wantMatch(t, errs, `"fragile":"the worker on [^"]*panic: out of cheese`, `"__system":"the worker on [^"]*signal 9`)
		if strings.Contains(errs, `"calm":"`) || strings.Contains(errs, `"clock":"`) {
			t.Errorf("a component is blamed for another's error: %s", errs)
		}
	})
}

func TestAKilledTopologysLogsNeedTheSameLogin(t *testing.T) {
	binary := fixture.Gale(t)
	fixture.Build(t, chatty)
	fixture.Sandbox(t, func() {
		secured := conf.Merge(authtest.Secured(t), conf.Config{"ui.filter": "basic"})
		c := startDevForLogs(t, binary, secured)
		as := func(user string) { c.configureAs(conf.Merge(secured, authtest.Login(t, user))) }
		as("alice")
		c.run("submit", chatty, "chat", "-c", `logs.groups=["team"]`, "-c", `topology.readonly.users=["reader"]`)
		c.untilLogsMatch("printed", "chat")
		check := func() {
			for user, may := range map[string]bool{"admin": true, "alice": true, "carol": true, "reader": false, "bob": false} {
				as(user)
				out, err := fixture.Try(t, c.cli("logs", "chat"))
				if may != (err == nil) || may != strings.Contains(out, "printed") || may == strings.Contains(out, "not authorized") {
					t.Errorf("gale logs as %s: %v\n%s", user, err, out)
				}
				home := strings.Replace(uiHome, "//", "//"+user+":of%20"+user+"@", 1)
				status, text := fetch(home + "ui/topology/chat/file?worker=127.0.0.1:6700&name=worker.log")
				_, list := fetch(home + "ui/logs")
				if may != strings.Contains(text, "logged") || may == (status == http.StatusForbidden) || may != strings.Contains(list, "chat") {
					t.Errorf("the UI as %s: %d %.200s, and it lists %s", user, status, text, list)
				}
			}
		}
		check()
		as("alice")
		c.run("kill", "chat", "-w", "0")
		c.untilLogsMatch("was killed at", "chat")
		check()
	})
}

func TestDumpsOfJStormsWorkers(t *testing.T) {
	withJStorm(t, "2.2.1", func(s *jstormHome) {
		s.createHome()
		s.startDaemons()
		s.submitNumbers("numbers", conf.Config{"topology.workers": 1})
		s.untilMoreAcks()
		for kind, content := range map[string]string{"stacks": "com.alibaba.jstorm", "heap": "^JAVA PROFILE"} {
			file := regexp.MustCompile(`workers-artifacts/\S+`).FindString(s.run("profile", "numbers", kind))
			untilFile(t, filepath.Join(s.home, "logs", file), content)
		}
	})
}
