package jvm

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
)

// A comparison runs one jar on a real cluster of Storm or JStorm, and then on gale's daemons with the same installation.
type comparison struct {
	*installation
	peer *fixture.Legacy
	// findings is the file of the current run, into which the components write what they see.
	findings string
	onGale   bool
}

const comparisonSettings = "supervisor.slots.ports: [6700, 6701, 6702, 6703, 6704, 6705, 6706]\ndrpc.servers: [localhost]\n"

// compareOnStorm provisions a release of Storm, and calls body in a sandbox where that runs.
func compareOnStorm(t *testing.T, version, yaml string, body func(c *comparison, classes fixture.Java)) {
	gale, zookeeper, install := fixture.Gale(t), fixture.ZooKeeper(t), fixture.InstallStorm(t)
	if version != "2.8.3" {
		install = fixture.InstallOldStorm(t, version)
	}
	fixture.Sandbox(t, func() {
		peer := fixture.LayOutStorm(t, install, quickSettings+comparisonSettings+"task.credentials.poll.secs: 1\n"+yaml)
		c := &comparison{installation: newInstallation(t, gale, peer.Home, "STORM_HOME="+peer.Home), peer: peer}
		if install.JDK != "" {
			c.env = append(c.env, "JAVA_HOME="+install.JDK)
		}
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		peer.StartStormNimbus(t)
		peer.StartStormSupervisor(t)
		body(c, install.Worker)
	})
}

// compare calls run on the peer and on gale, and wants the same findings from both. run returns once all are written.
func (c *comparison) compare(run func()) {
	c.findings = filepath.Join(c.results, "peer")
	run()
	want := c.found()
	c.replaceDaemons()
	c.findings, c.onGale = filepath.Join(c.results, "gale"), true
	run()
	if diff := cmp.Diff(want, c.found()); diff != "" {
		c.Errorf("-peer +gale:\n%s", diff)
	}
	c.Logf("both have %d findings", len(want))
}

// replaceDaemons ends the peer with its workers, and starts gale on an empty part of the same ZooKeeper.
func (c *comparison) replaceDaemons() {
	c.peer.Nimbus.Kill()
	c.peer.Supervisor.Kill()
	for _, p := range fixture.Processes(c) {
		if line := strings.Join(p.Args, " "); strings.Contains(line, ".daemon.worker") || strings.Contains(line, "ProcessLauncher") {
			_ = syscall.Kill(p.Pid, syscall.SIGKILL) // It may have ended with its parent.
		}
	}
	anew := []string{"-c", "storm.zookeeper.root=/gale", "-c", "storm.local.dir=gale"}
	c.start(append(anew, "nimbus")...).UntilPrinted("msg=leading")
	c.start(append(anew, "supervisor")...)
	c.untilPrints(`native\+`, append(anew, "migrate", "status")...)
}

// submit runs a main class with the peer's own client. On gale, the topologies must get the component host unasked.
func (c *comparison) submit(jar string, mainAndArgs ...string) {
	c.Helper()
	options := "-Dstorm.options=transactional.zookeeper.root=/" + filepath.Base(c.findings) + "-trident"
	// JStorm's Nimbus refuses a submit until it knows its supervisor, and may lose the blobs of one.
	fixture.Until(c, "Nimbus takes the topology", func() bool {
		return fixture.Start(c, "the client", c.peer.Command(jar, append([]string{"-Dstorm.jar=" + jar, options}, mainAndArgs...)...)).Wait() == nil
	})
	if c.onGale {
		fixture.Until(c, "a component host runs", func() bool { return len(c.hosts()) > 0 })
	}
}

func (c *comparison) found() []string {
	text, _ := os.ReadFile(c.findings)
	return slices.Sorted(strings.Lines(string(text)))
}

// untilFound waits until each prefix starts at least as many findings as given.
func (c *comparison) untilFound(counts map[string]int) {
	c.Helper()
	for prefix, count := range counts {
		complete := false
		defer func() {
			if !complete {
				c.Logf("found so far:\n%s", strings.Join(slices.Compact(c.found()), ""))
			}
		}()
		fixture.Until(c, "the findings have all of "+prefix, func() bool {
			return c.count(prefix) >= count
		})
		complete = true
	}
}

var scripted = []string{"host/Findings.java", "host/ScriptedSpout.java", "host/ScriptedBolt.java"}

// hostJar packs the scripted components with these sources from testdata/host, and with the Python script.
func hostJar(t *testing.T, classes fixture.Java, stormPy string, sources ...string) string {
	all := slices.Clone(scripted)
	for _, name := range sources {
		all = append(all, "host/"+name)
	}
	dir := compile(t, classes, strings.NewReplacer(), all...)
	script, err := os.ReadFile("testdata/host/split.py")
	fixture.Check(t, err)
	fixture.WriteFile(t, dir+"/resources/split.py", string(script))
	fixture.WriteFile(t, dir+"/resources/storm.py", stormPy)
	return fixture.Jar(t, dir)
}

// coreFindings are the last that the probes of Core.java write.
var coreFindings = map[string]int{"values ack": 21, "keys ack": 14, "trees ack": 5, "trees fail": 5, "tick for": 2}

func forEachStorm(t *testing.T, test func(t *testing.T, version string)) {
	for _, version := range []string{"2.8.3", "1.2.4"} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

func TestHostConformsToStorm(t *testing.T) {
	forEachStorm(t, func(t *testing.T, version string) {
		yaml := ""
		if version != "2.8.3" {
			fixture.Slow(t, "test-java")
			// Storm 1 takes its reporters from the cluster's configuration.
			yaml = "storm.metrics.reporters: [{class: StormApi$Reporter, daemons: [worker]}]"
		}
		fixture.Need(t, "python3")
		stormPy := fixture.StormPy(t)
		compareOnStorm(t, version, yaml, func(c *comparison, classes fixture.Java) {
			jar := hostJar(t, classes, stormPy, "Core.java", "StormApi.java")
			c.compare(func() {
				c.want("", "blobstore", "create", "words", "-f", fixture.WriteFile(t, c.home+"/words", "to be"))
				if c.onGale {
					c.submit(jar, "StormApi", c.findings)
				} else {
					c.submit(jar, "StormApi", c.findings, "work around")
				}
				c.untilFound(coreFindings)
				c.want("", "upload-credentials", "conformance", "token", "a secret")
				c.untilFound(map[string]int{"odd ": 1, "the consumer gets": 2, "the reporter gets": 1, "the credentials": 1})
			})
		})
	})
}

func TestHostConformsToJStorm(t *testing.T) {
	fixture.Slow(t, "test-java")
	gale, zookeeper, install := fixture.Gale(t), fixture.ZooKeeper(t), fixture.InstallJStorm(t)
	fixture.Sandbox(t, func() {
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		// With its batches, JStorm's emit returns null in place of the task ids.
		peer := fixture.StartJStorm(t, install, comparisonSettings+`worker.memory.size: 536870912
process.launcher.sleep.seconds: 5
jstorm.woker.num.auto.adjust: false
task.batch.tuple: false
`)
		c := &comparison{installation: newInstallation(t, gale, peer.Home, "JSTORM_HOME="+peer.Home, "JAVA_HOME="+install.JDK), peer: peer}
		t.Setenv("JAVA_TOOL_OPTIONS", "") // JStorm chooses a collector.
		c.env = append(c.env, "STORM_CONF_DIR=")
		rename := strings.NewReplacer("org.apache.storm", "backtype.storm", "com.esotericsoftware", "com.alibaba.jstorm.esotericsoftware")
		jar := fixture.Jar(t, compile(t, install.Classes, rename, append(slices.Clone(scripted), "host/Core.java")...))
		last := maps.Clone(coreFindings)
		last["tick for"] = 1 // JStorm ignores setNumTasks.
		c.compare(func() {
			c.submit(jar, "Core", c.findings)
			c.untilFound(last)
		})
	})
}

func TestHostRunsStormsLibraries(t *testing.T) {
	forEachStorm(t, func(t *testing.T, version string) {
		fixture.Slow(t, "test-java")
		compareOnStorm(t, version, "", func(c *comparison, classes fixture.Java) {
			c.start("drpc")
			jar := hostJar(t, classes, "", "Libraries.java")
			c.compare(func() {
				c.submit(jar, "Libraries", c.findings)
				c.untilFound(map[string]int{"sliding": 6, "timed": 2, "numbers ack": 5, "summands ack": 3, "trident counts": 6})
				c.untilPrints(`hello!`, "drpc-client", "-f", "shout", "hello")
				c.untilPrints(`\[\["be",2\]\]`, "drpc-client", "-f", "count", "be")
				if version == "2.8.3" {
					c.submit(hostJar(t, classes, "", "Streams.java"), "Streams", c.findings)
					c.untilFound(map[string]int{"streams count": 4})
				}
			})
		})
	})
}
