package jvm

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// underDev calls body in a sandbox where gale dev runs with Storm 2.8.3, and otherwise with its defaults.
func underDev(t *testing.T, body func(c *comparison, classes fixture.Java)) {
	gale, runtimes, worker := fixture.Gale(t), installed(t), fixture.StormWorker(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", "gale.runtime.dir: "+runtimes+"\n")
		c := &comparison{installation: newInstallation(t, gale, home)}
		c.findings = filepath.Join(c.results, "findings")
		t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
		c.start("dev", "--dir", "dev").UntilPrinted("Nimbus is ready")
		body(c, worker)
	})
}

func (s *installation) untilMetrics(pattern string) {
	s.Helper()
	fixture.Until(s, "Prometheus would get "+pattern, func() bool {
		response, err := http.Get("http://127.0.0.1:8080/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return regexp.MustCompile(pattern).Match(text)
	})
}

func (s *installation) hosts() []fixture.Running {
	return slices.DeleteFunc(fixture.Processes(s), func(p fixture.Running) bool { return !slices.Contains(p.Args, fixture.HostClass) })
}

func (c *comparison) count(prefix string) int {
	return len(slices.DeleteFunc(c.found(), func(line string) bool { return !strings.HasPrefix(line, prefix) }))
}

func TestHostSurvivesFaults(t *testing.T) {
	underDev(t, func(c *comparison, classes fixture.Java) {
		c.want("", "jar", hostJar(t, classes, "", "Faulty.java"), "Faulty", c.findings)
		c.untilCounted("faulty", "work")
		// No tuple times out, so each failure is the crash's doing.
		for fault, shown := range map[string]string{"throw": `IllegalStateException: asked to throw\\n\\tat Faulty`, "hoard": "OutOfMemoryError", "exit": "exit status 7"} {
			prepared, failed := c.count("prepared"), c.count("failed")
			fixture.WriteFile(t, filepath.Join(c.results, fault), "")
			c.untilFound(map[string]int{"prepared": prepared + 2, "failed": failed + 1})
			c.untilPrints(shown, "get-errors", "faulty")
		}

		prepared := c.count("prepared")
		fixture.Check(t, syscall.Kill(c.hosts()[0].Pid, syscall.SIGKILL))
		c.untilFound(map[string]int{"prepared": prepared + 2})
		c.untilPrints("the JVM has ended with signal: killed", "get-errors", "faulty")

		// A stopped JVM cannot notice that its worker is gone.
		jvm := c.hosts()[0].Pid
		worker, err := syscall.Getpgid(jvm)
		fixture.Check(t, err)
		fixture.Check(t, syscall.Kill(jvm, syscall.SIGSTOP))
		fixture.Check(t, syscall.Kill(worker, syscall.SIGKILL))
		c.untilFound(map[string]int{"prepared": prepared + 4})
		if hosts := c.hosts(); len(hosts) != 1 || hosts[0].Pid == jvm {
			t.Errorf("the JVM was %d, and now there are %v", jvm, hosts)
		}
		c.kill("faulty")
		fixture.Until(t, "the JVM has ended", func() bool { return len(c.hosts()) == 0 })
	})
}

func TestHostIsObservedAndOperated(t *testing.T) {
	fixture.Slow(t, "test-java")
	underDev(t, func(c *comparison, classes fixture.Java) {
		jar := hostJar(t, classes, "", "Faulty.java")
		c.want("", "jar", jar, "Faulty", c.findings)
		c.want(`faulty +native\+storm@2.8.3`, "migrate", "status")
		c.untilMetrics(`own-gauge[^\n]*\} 42\n`)
		c.untilMetrics(`own-count[^\n]*\} [1-9]\d\d`)
		c.untilMetrics(`gale_backpressure_ratio\{[^\n]*numbers`)
		c.want("", "set_log_level", "faulty", "-l", "own.logger=DEBUG")
		c.untilPrints(`working on \d+`, "logs", "faulty")
		c.want("", "set_log_level", "faulty", "-r", "own.logger")
		c.want("", "debug", "faulty")
		c.untilPrints(`hot`, "logs", "faulty", "--events")

		for kind, want := range map[string]string{"stacks": `work-executor`, "heap": `^JAVA PROFILE`} {
			c.match(c.artifact(fixture.Run(t, c.command("profile", "faulty", kind))), want)
		}
		c.want("", "profile", "faulty", "cpu", "--seconds", "2")
		fixture.Until(t, "the flame graph has the bolt's method", func() bool {
			folded, _ := filepath.Glob(c.home + "/dev/logs/workers-artifacts/*/*/recording-*.folded")
			return slices.ContainsFunc(folded, func(path string) bool {
				stacks, _ := os.ReadFile(path)
				return regexp.MustCompile(`work;.*Faulty\$Work\.compute`).Match(stacks)
			})
		})

		prepared := c.count("prepared")
		c.want("Updated", "update", "faulty", jar, "--settle", "0")
		c.untilFound(map[string]int{"prepared": prepared + 2})
		c.want("", "scale", "faulty", "work=3", "-w", "0")
		c.untilFound(map[string]int{"prepared": prepared + 5})

		c.want("runs on storm@2.8.3", "migrate", "move", "faulty", "storm")
		c.untilFound(map[string]int{"prepared": prepared + 8})
		fixture.Until(t, "only a stock worker runs", func() bool { return len(c.hosts()) == 0 && len(c.jvms("faulty")) == 1 })
		c.want(`runs on native\+storm@2.8.3`, "migrate", "move", "faulty", "native")
		c.untilFound(map[string]int{"prepared": prepared + 11})
		fixture.Until(t, "only a host runs", func() bool { return len(c.hosts()) == 1 && len(c.jvms("faulty")) == 1 })
	})
}

// artifact returns the start of the file that gale profile has named.
func (c *comparison) artifact(output string) string {
	content, err := os.ReadFile(filepath.Join(c.home, "dev/logs", regexp.MustCompile(`workers-artifacts/\S+`).FindString(output)))
	fixture.Check(c, err)
	return string(content[:min(len(content), 100_000)])
}

func TestHostTalksToGo(t *testing.T) {
	packed := filepath.Join(t.TempDir(), "go.jar")
	underDev(t, func(c *comparison, classes fixture.Java) {
		pack := c.command("pack", "./examples/wordcount", packed)
		pack.Dir, pack.Env = fixture.Root(t), os.Environ()
		fixture.Run(t, pack)
		dir := compile(t, classes, strings.NewReplacer(), append(slices.Clone(scripted), "host/Mixed.java")...)
		fixture.Unzip(t, packed, "resources", dir)
		c.want("", "jar", fixture.Jar(t, dir), "Mixed", c.findings)
		c.untilFound(map[string]int{"lines ack text": 1, "lines fail object": 1, "sink  from split default [word] [String[": 2})
		c.untilPrints(`java.util.UUID, which only Java can read`, "get-errors", "mixed")
	})
}

func TestHostRunsFluxLocally(t *testing.T) {
	fixture.Slow(t, "test-java")
	gale, runtimes, worker, jars, stormPy := fixture.Gale(t), installed(t), fixture.StormWorker(t), fixture.StormMultilang(t), fixture.StormPy(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", "gale.runtime.dir: "+runtimes+"\n")
		s := newInstallation(t, gale, home)
		dir := t.TempDir()
		for _, jar := range []string{hostJar(t, worker, stormPy), jars.Path("flux-core"), jars.Path("flux-wrappers")} {
			fixture.Unzip(t, jar, ".", dir)
		}
		file := fixture.WriteFile(t, home+"/mixed.yaml", `name: mixed
spouts:
  - {id: names, className: org.apache.storm.testing.TestWordSpout}
bolts:
  - {id: split, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, split.py], [word, length]]}
  - {id: count, className: org.apache.storm.testing.TestWordCounter}
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
  - {id: table, className: gale.connector.files, constructorArgs: [{dir: `+s.results+`, partition: none, roll_after: 1s, columns: [word string, count int]}]}
streams:
  - {from: names, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: count, grouping: {type: FIELDS, args: [word]}}
  - {from: count, to: log, grouping: {type: SHUFFLE}}
  - {from: count, to: table, grouping: {type: SHUFFLE}}
`)
		local := s.start("local", fixture.Jar(t, dir), "org.apache.storm.flux.Flux", file)
		local.UntilPrinted(`\[\w+, 2\]`)
		local.Until("the connector has written a count", func() bool {
			files, _ := filepath.Glob(s.results + "/*.json*")
			return slices.ContainsFunc(files, func(path string) bool {
				return strings.Contains(strings.Join(s.lines(filepath.Base(path)), ""), `"count":2}`)
			})
		})
		local.Signal(syscall.SIGINT)
		fixture.Check(t, local.Wait())
		fixture.Until(t, "nothing is left", func() bool { return len(fixture.Processes(t)) == 0 })
	})
}
