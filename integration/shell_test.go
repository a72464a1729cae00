package integration

import (
	"cmp"
	"fmt"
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
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

const pythonExample = "examples/python/topologies/wordcount.py"

// shellCluster is gale dev, with streamparse on its PATH.
type shellCluster struct {
	testCluster
	conformanceTools
	// java has Storm's classes, Flux's wrappers, and those of testdata/wrappers, which lie in classes.
	java    fixture.Java
	classes string
}

func TestOtherLanguagesOnADevCluster(t *testing.T) {
	binary, tools, stormClasses := fixture.Gale(t), provisionConformance(t), fixture.Storm(t)
	fixture.Sandbox(t, func() {
		t.Setenv("PATH", tools.bin+":"+os.Getenv("PATH"))
		t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
		c := shellCluster{testCluster: testCluster{t: t, gale: binary, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}, conformanceTools: tools}
		defer c.client.Close()
		t.Cleanup(func() { logWorkersIfFailed(t, c.dir) })
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), "drpc.servers: [127.0.0.1]\nstorm.local.hostname: 127.0.0.1\n")
		c.nimbus = fixture.Start(t, "gale dev", c.command("dev", "--dir", c.dir))
		java := stormClasses.With(tools.jars.Path("flux-wrappers")).Compile(t, "testdata/wrappers/Wrappers.java", "testdata/wrappers/Invocations.java")
		c.java, c.classes = java.With(c.dir), filepath.SplitList(java.ClassPath)[0]
		c.nimbus.UntilPrinted("Nimbus is ready")
		for name, test := range map[string]func(*shellCluster, *testing.T){
			"conformance": (*shellCluster).conformance, "wrappers": (*shellCluster).wrappers, "failed starts": (*shellCluster).failedStarts,
			"requirements": (*shellCluster).requirements, "streamparse": (*shellCluster).streamparse, "DRPC": (*shellCluster).drpc,
			"Flux's own arguments": (*shellCluster).fluxMain,
		} {
			t.Run(name, func(t *testing.T) {
				own := c
				own.t = t
				test(&own, t)
			})
		}
	})
}

// killLater frees a topology's slot for the next subtest.
func (c *shellCluster) killLater(name string) {
	c.t.Cleanup(func() { _ = c.cli("kill", name, "-w", "0").Run() })
}

func (c *shellCluster) submit(source, name string, more ...string) {
	c.t.Helper()
	c.run(append([]string{"submit", source, name}, more...)...)
	c.killLater(name)
}

// untilShown waits until a text matches all patterns.
func (c *shellCluster) untilShown(read func() string, patterns ...string) {
	c.t.Helper()
	var text string
	defer func() { wantMatch(c.t, text, patterns...) }()
	fixture.Until(c.t, "all is shown", func() bool {
		text = read()
		return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(text) })
	})
}

func (c *shellCluster) errorsOf(name string) func() string {
	return func() string { return c.run("get-errors", name) }
}

func (c *shellCluster) logOf(name string) func() string {
	return func() (log string) {
		files, _ := filepath.Glob(filepath.Join(c.dir, "logs", "workers-artifacts", name+"-*", "*", "worker*"))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			log += string(text)
		}
		return log
	}
}

func (c *shellCluster) conformance(t *testing.T) {
	s := c.newSuite(t, slices.Concat(jsonLibraries, galeOnlyLibraries), portableOrders+", "+galeOnlyOrders)
	j, args := s.newRun(t)
	c.submit(args[len(args)-1], "conformance", append(args[:len(args)-1], "-c", "topology.workers=2")...)
	s.check(t, j, nil)
	for _, l := range s.libraries {
		bolt := l.name + "-bolt"
		c.untilShown(c.errorsOf("conformance"), "an error of "+bolt)
		c.untilShown(c.logOf("conformance"), "WARN.*a warning of "+bolt, "a print of "+bolt)
		c.untilShown(func() (metrics string) {
			reports, _ := gale.GetWorkers.Call(t.Context(), c.client, gale.GetWorkersArgs{Name: "conformance"})
			for _, report := range reports {
				for _, task := range cmp.Or(report.Stats, &gale.WorkerStats{}).Tasks {
					metrics += fmt.Sprintln(task.Component, task.Metrics, task.Restarts)
				}
			}
			return metrics
		}, bolt+` map\[weight:2.5\] 0`, l.name+`-spout map\[\] 0`)
	}
}

func (c *shellCluster) wrappers(t *testing.T) {
	top, out, home := t.TempDir(), t.TempDir(), t.TempDir()
	fixture.Check(t, os.CopyFS(top, os.DirFS(c.classes)))
	fixture.Check(t, os.CopyFS(filepath.Join(top, "resources"), os.DirFS(stormPyScripts(t))))
	fixture.Unzip(t, c.jars.Path("flux-wrappers"), "org", top)
	fixture.Check(t, os.Symlink(filepath.Dir(fixture.Storm(t).ClassPath), filepath.Join(home, "lib")))
	submit := c.command("jar", fixture.Jar(t, top), "Wrappers", out, "-c", "topology.max.spout.pending=7")
	submit.Env = append(submit.Env, "STORM_HOME="+home, "STORM_JAR_JVM_OPTS=-XX:TieredStopAtLevel=1")
	wantMatch(t, fixture.Run(t, submit), `refused: bolt "split" .* counts as Java.*Wrappers\$Filtering overrides execute`, `"topology.max.spout.pending":7`)
	c.killLater("wrappers")
	c.untilShown(func() string {
		journal, _ := os.ReadFile(filepath.Join(out, "spout"))
		return string(journal)
	}, "^activate\nack\n")
	if counts, _ := readCounts(t, out); len(counts) != 4 || counts["风暴"] == 0 {
		t.Errorf("after the first ack the counts are %v", counts)
	}
}

// spouts writes a Flux file of spouts, given their commands, with these resources.
func spouts(t *testing.T, commands, resources map[string]string) (file string) {
	dir, text := t.TempDir(), "spouts:\n"
	for id, command := range commands {
		text += fmt.Sprintf("- {id: %s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[%s]]}\n", id, command)
	}
	for name, content := range resources {
		fixture.WriteFile(t, filepath.Join(dir, "resources", name), content)
	}
	return fixture.WriteFile(t, filepath.Join(dir, "topology.yaml"), text)
}

func (c *shellCluster) failedStarts(t *testing.T) {
	c.submit(spouts(t, map[string]string{
		"interpreter": "python1, spout.py", "script": "python3, absent.py", "import": "python3, spout.py",
		"silent": `sh, -c, "trap '' TERM HUP; sleep 98765 & wait"`,
	}, map[string]string{"spout.py": "import nonesuch"}), "broken")
	c.untilShown(c.errorsOf("broken"), `python1\\" was not found on this host: install it`, `absent.py.*No such file`,
		`No module named 'nonesuch'`, `has not answered the handshake after 5s`)

	processes := fixture.Processes(t)
	grandchild := processes[slices.IndexFunc(processes, func(p fixture.Running) bool { return slices.Equal(p.Args, []string{"sleep", "98765"}) })].Pid
	worker, err := syscall.Getpgid(grandchild)
	fixture.Check(t, err)
	if !slices.ContainsFunc(processes, func(p fixture.Running) bool { return p.Pid == worker && p.Args[len(p.Args)-1] == "worker" }) {
		t.Fatal("the children are not in their worker's group")
	}
	fixture.Check(t, syscall.Kill(worker, syscall.SIGKILL))
	fixture.Until(t, "nothing is left of the killed worker's children", func() bool {
		return !slices.ContainsFunc(fixture.Processes(t), func(p fixture.Running) bool {
			group, _ := syscall.Getpgid(p.Pid)
			return group == worker
		})
	})
}

func (c *shellCluster) fluxMain(t *testing.T) {
	const command = `sh, -c, 'sleep 56789 & exec python3 sentences.py'`
	file, out := spouts(t, map[string]string{"spout": command}, nil), t.TempDir()
	text, err := os.ReadFile(file)
	fixture.Check(t, err)
	fixture.WriteFile(t, file, "name: paused\nconfig: {test.dir: "+out+"}\n"+strings.Replace(string(text), "]]}", "], [sentence]]}", 1))
	fixture.Check(t, os.CopyFS(filepath.Join(filepath.Dir(file), "resources"), os.DirFS(stormPyScripts(t))))
	jar := fixture.Jar(t, filepath.Dir(file))
	noneLeft := func() bool {
		return !slices.ContainsFunc(fixture.Processes(t), func(p fixture.Running) bool { return slices.Equal(p.Args, []string{"sleep", "56789"}) })
	}

	wantMatch(t, c.run("local", "--trace", jar, fluxClass, "-R", "/topology.yaml", "--local-ttl", "1"), `> \{"conf":`)
	fixture.Until(t, "a child's child has ended with the run", noneLeft)
	local := fixture.Start(t, "gale local", c.cli("local", file, "--trace"))
	local.UntilPrinted(`> \{"command":"ack"`)
	local.Kill()
	fixture.Until(t, "a child's child has ended with the killed client", noneLeft)

	c.run("jar", jar, fluxClass, "--remote", "--inactive", file)
	c.killLater("paused")
	c.untilSummary("paused", "INACTIVE", 1)
}

func (c *shellCluster) requirements(t *testing.T) {
	wheel := t.TempDir()
	for name, text := range map[string]string{
		"greeting.py":                   `TEXT = "from the wheel"`,
		"greeting-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n",
		"greeting-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greeting-1.dist-info/RECORD":   "",
	} {
		fixture.WriteFile(t, filepath.Join(wheel, name), text)
	}
	zipped, err := os.ReadFile(fixture.Jar(t, wheel))
	fixture.Check(t, err)
	submit := func(name, requirement string) {
		c.submit(spouts(t, map[string]string{"spout": "python3, " + name + ".py"}, map[string]string{
			name + ".py":       "import sys, greeting; sys.exit(greeting.TEXT)",
			"requirements.txt": "--no-index\r\n" + requirement + "\r\n", "wheels/greeting-1-py3-none-any.whl": string(zipped),
		}), name)
	}
	submit("first", "greeting")
	submit("second", "greeting")
	submit("unmet", "greeting==2")
	c.untilShown(c.errorsOf("first"), "from the wheel")
	c.untilShown(c.errorsOf("second"), "from the wheel")
	c.untilShown(c.errorsOf("unmet"), "Python requirements cannot be installed.*No matching distribution found for greeting==2")
	if builds := strings.Count(c.logOf("first")()+c.logOf("second")(), "Building the Python environment"); builds != 1 {
		t.Errorf("the same requirements were built %d times", builds)
	}
}

func (c *shellCluster) streamparse(t *testing.T) {
	const counted = `the=[1-9]\d* `
	local := fixture.Start(t, "gale local", c.cli("local", pythonExample, "--trace"))
	local.UntilPrinted(counted)
	local.Signal(os.Interrupt)
	fixture.Check(t, local.Wait())
	wantMatch(t, local.Output(), `> \{"command":"next","id":""\} component=lines`, `< \{.*"tuple": \["gale"\].* component=split`)
	for _, p := range fixture.Processes(t) {
		if strings.Contains(fmt.Sprint(p.Args), "json words.") {
			t.Errorf("gale local has left %q", p.Args)
		}
	}

	// The sandbox has no package index, but has streamparse on its PATH.
	jar, dir := filepath.Join(t.TempDir(), "words.jar"), t.TempDir()
	c.run("pack", pythonExample, jar)
	c.submit(jar, "example", "-c", "gale.python.install=false")
	c.untilShown(c.logOf("example"), counted)
	fixture.Unzip(t, jar, "resources", dir)
	requirements, _ := os.ReadFile(filepath.Join(dir, "resources", "requirements.txt"))
	wantMatch(t, string(requirements), "^streamparse==")
}

func (c *shellCluster) drpc(t *testing.T) {
	c.submit("./examples/drpc", "factors")
	wantMatch(t, c.run("drpc-client", "-f", "factors", "360", "97"), `^factors "360" => "2 2 2 3 3 5"\nfactors "97" => "97"\n$`)
	wantMatch(t, fixture.Run(t, c.java.Command("Wrappers$Call", "1001", "one")), "1001: 7 11 13\n", "one: FAILED_REQUEST\n")
	response, err := http.Get("http://127.0.0.1:3774/drpc/factors/49")
	fixture.Check(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	wantMatch(t, string(body), "^7 7$")

	served := fixture.Start(t, "Storm's side of a topology", c.java.Command("Invocations"))
	served.UntilPrinted(`idle: \[\]`)
	for _, call := range [][2]string{{"fail", "Request failed"}, {"explain", "a reason"}, {"last", `=> "last!"`}} {
		out, _ := fixture.Try(t, c.cli("drpc-client", "java", call[0]))
		wantMatch(t, out, call[1])
	}

	ports := []string{"-c", "drpc.port=4772", "-c", "drpc.invocations.port=4773", "-c", "drpc.http.port=-1", "-c", "drpc.request.timeout.secs=1"}
	fixture.Start(t, "gale drpc", c.command(append([]string{"drpc"}, ports...)...)).UntilPrinted("listening")
	out, _ := fixture.Try(t, c.cli(append([]string{"drpc-client", "factors", "6"}, ports...)...))
	wantMatch(t, out, `Timed Out: no topology took the request for "factors" within 1s`)
}
