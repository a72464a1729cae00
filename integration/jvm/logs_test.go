package jvm

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const rollingOften = `<configuration shutdownHook="disable"><appenders>
<RollingFile name="file" fileName="${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/worker.log"
    filePattern="${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/worker.log.%i.gz">
  <PatternLayout pattern="%d{yyyy-MM-dd HH:mm:ss.SSS} %c{1.} %t [%p] %msg%n"/><SizeBasedTriggeringPolicy size="100 KB"/>
</RollingFile></appenders><loggers><root level="info"><appender-ref ref="file"/></root></loggers></configuration>`

func TestLogsErrorsAndDumpsOfStormsWorkers(t *testing.T) {
	fixture.Need(t, "chromium", "jcmd")
	gale, runtimes, worker := fixture.Gale(t), installed(t), fixture.StormWorker(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/log4j2/worker.xml", rollingOften)
		fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+"gale.runtime.dir: "+runtimes+"\nstorm.log4j2.conf.dir: "+home+"/log4j2\n")
		s := newInstallation(t, gale, home)
		t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
		jar := buildJar(t, worker, "org.apache.storm", "Numbers.java", "Troubled.java")
		syscall.Umask(0o077)
		s.start("dev", "--dir", "dev").UntilPrinted("Nimbus is ready")
		for _, name := range []string{"noisy", "broken"} {
			s.want("", "jar", jar, "Troubled", name, "-c", "gale.runtime=storm@2.8.3")
		}

		s.untilPrints("the worker on ", "get-errors", "broken")
		errs := fixture.Run(t, s.command("get-errors", "broken"))
		s.match(errs, `\{"store":"the worker on [^\\]*: java.lang.IllegalStateException: cannot open the store\\n\\tat Troubled\$Store.prepare.*Caused by: java.io.IOException: no such table`)
		if strings.Contains(errs, `"counter":`) || strings.Contains(errs, "Thread.State") {
			t.Errorf("the errors are %s", errs)
		}
		s.kill("broken")

		info := s.info("noisy")
		dir := fmt.Sprintf("%s/dev/logs/workers-artifacts/%s/%d/", home, info.ID, info.Executors[0].Port)
		fixture.Until(t, "Log4j has rolled the log, and the group can read what it has made", func() bool {
			rolled, err := os.Stat(dir + "worker.log.1.gz")
			return err == nil && rolled.Mode().Perm() == 0o640
		})
		s.untilPrints("stderr has", "logs", "noisy")
		last := regexp.MustCompile(`stderr has \d+\n$`).FindString(fixture.Run(t, s.command("logs", "noisy", "--search", "stderr has")))
		s.untilPrints(last+`.*stderr has`, "logs", "noisy", "-n", "1000", "--search", "stderr has")

		wantFile := func(name, pattern string) {
			t.Helper()
			content, err := os.ReadFile(dir + filepath.Base(name))
			fixture.Check(t, err)
			s.match(string(content[:min(len(content), 100_000)]), pattern)
		}
		wantFile(strings.TrimSpace(fixture.Run(t, s.command("profile", "noisy", "stacks"))), `Full thread dump.*store-executor`)
		response, err := http.Post(fmt.Sprintf("http://127.0.0.1:8080/api/v1/topology/%s/profiling/dumpheap/127.0.0.1:%d", info.ID, info.Executors[0].Port), "", nil)
		fixture.Check(t, err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		fixture.Check(t, err)
		s.match(string(reply), `"file":"heap-.*"status":"ok"`)
		wantFile(regexp.MustCompile(`heap-[^"]*`).FindString(string(reply)), `^JAVA PROFILE`)
		s.wantRefusal("records the CPU of native workers only", "profile", "noisy", "cpu")
		s.wantRefusal("topology.eventlogger.executors=1", "debug", "noisy")

		b := fixture.StartBrowser(t)
		b.Open("http://127.0.0.1:8080/#/topology/noisy/workers")
		for _, selector := range []string{"main button", "dialog[open] footer button"} {
			b.Until(`[...document.querySelectorAll("` + selector + `")].find((e) => e.textContent === "Dump stacks").click() === undefined`)
		}
		b.Until(`[...document.querySelectorAll("main a")].filter((e) => e.textContent.startsWith("jstack-")).length === 2`)
		b.Open("http://127.0.0.1:8080/#/topology/noisy/logs")
		b.Until(`document.querySelector(".log").innerText.includes("stderr has")`)
	})
}
