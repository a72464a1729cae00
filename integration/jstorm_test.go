package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// jstormYAML has no key of gale's, and only shortens what JStorm's own file leaves to its defaults.
const jstormYAML = `
 storm.zookeeper.servers:
     - "127.0.0.1"
 storm.zookeeper.root: "/jstorm"
 storm.local.dir: "%JSTORM_HOME%/data"
` + jstormQuickSettings

const jstormQuickSettings = `
 worker.memory.size: 268435456
 worker.childopts: "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"
 worker.gc.childopts: "-XX:+UseSerialGC"
 task.heartbeat.frequency.secs: 1
 task.refresh.poll.secs: 1
 task.cleanup.timeout.sec: 1
 spout.delay.run: 1
`

// carbonite stands in for Kryo's serializers of Clojure's types. JStorm 2.1 loads them, and Maven Central lacks them.
const carbonite = `package carbonite;
public class JavaBridge {
    public static void registerPrimitives(com.esotericsoftware.kryo.Kryo k) {}
    public static void registerCollections(com.esotericsoftware.kryo.Kryo k) {}
}`

// jstormHome is an installation of one release of JStorm, with its client running.
type jstormHome struct {
	t                  *testing.T
	install            fixture.JStormInstall
	gale, home, out    string
	version, topology  string
	driver             *fixture.Process
	input              io.Writer
	nimbus, supervisor *fixture.Process
	client             *nimbusclient.Client
	env                []string
}

func withJStorm(t *testing.T, version string, body func(s *jstormHome)) {
	fixture.Need(t, "python3", "ps")
	s := &jstormHome{t: t, version: version, gale: fixture.Gale(t), install: fixture.InstallJStormLine(t, version)}
	zookeeper := fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		s.out = t.TempDir()
		s.client = nimbusclient.New(conf.Config{conf.Dialect.Name: conf.JStormDialect, conf.ZooKeeperRoot.Name: "/jstorm"})
		defer s.client.Close()
		body(s)
	})
}

// createHome creates the installation's directory, and starts no daemon.
func (s *jstormHome) createHome() {
	fixture.NameJStormHost(s.t)
	s.home = s.t.TempDir()
	fixture.Check(s.t, os.Symlink(filepath.Dir(s.install.Classes.ClassPath), s.home+"/lib"))
	fixture.WriteFile(s.t, s.home+"/conf/storm.yaml", jstormYAML)
}

func (s *jstormHome) startDriver() {
	t := s.t
	t.Cleanup(func() { logWorkersIfFailed(t, s.home) })
	sources, _ := filepath.Glob(filepath.Join(fixture.Root(t), "integration/testdata/jstorm/*.java"))
	if s.version == "2.1.1" {
		sources = slices.DeleteFunc(sources, func(file string) bool {
			return slices.Contains([]string{"Blobs.java", "Snapshots.java"}, filepath.Base(file))
		})
		sources = append(sources, fixture.WriteFile(t, t.TempDir()+"/JavaBridge.java", carbonite))
	}
	classes := s.install.Classes.Compile(t, append([]string{"--release", "8", "-nowarn"}, sources...)...)
	dir := filepath.SplitList(classes.ClassPath)[0]
	script, err := os.ReadFile(filepath.Join(filepath.Dir(sources[0]), "words.py"))
	fixture.Check(t, err)
	fixture.WriteFile(t, dir+"/resources/words.py", string(script))
	s.topology = fixture.Jar(t, dir)
	fixture.WriteFile(t, dir+"/logback.xml", `<configuration><root level="OFF"/></configuration>`)
	cmd := exec.Command(s.install.JDK+"/bin/java", classes.With(s.home+"/conf").Command("-Djstorm.home="+s.home, "Driver").Args[1:]...)
	s.input, err = cmd.StdinPipe()
	fixture.Check(t, err)
	s.driver = fixture.Start(t, "JStorm's client", cmd)
}

var runEnd = regexp.MustCompile(`\n= (done|failed)\n`)

// try has the client run one of JStorm's verbs or of Driver.java.
func (s *jstormHome) try(args ...string) (out string, ok bool) {
	s.t.Helper()
	before := len(s.driver.Output())
	_, err := fmt.Fprintln(s.input, strings.Join(args, "\t"))
	fixture.Check(s.t, err)
	s.driver.Until(args[0]+" ends", func() bool {
		out = s.driver.Output()[before:]
		return runEnd.MatchString(out)
	})
	return out, strings.Contains(out, "\n= done\n")
}

func (s *jstormHome) java(args ...string) string {
	s.t.Helper()
	out, ok := s.try(args...)
	if !ok {
		s.t.Fatalf("%q: %.3000s", args, out)
	}
	return out
}

// facts runs the client, and returns, sorted, the result lines that start with a prefix.
func (s *jstormHome) facts(prefix string, args ...string) (facts []string) {
	s.t.Helper()
	for line := range strings.Lines(s.java(args...)) {
		if fact, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok && strings.HasPrefix(fact, prefix) {
			facts = append(facts, fact)
		}
	}
	slices.Sort(facts)
	return facts
}

func (s *jstormHome) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.gale, args...)
	cmd.Dir, cmd.Env = s.home, slices.Concat(os.Environ(), []string{"HOME=" + s.home, "JSTORM_HOME=" + s.home, "JAVA_HOME=" + s.install.JDK}, s.env)
	return cmd
}

func (s *jstormHome) run(args ...string) string {
	s.t.Helper()
	return fixture.Run(s.t, s.command(args...))
}

// link runs gale under the name of JStorm's script.
func (s *jstormHome) link(args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	cmd.Args[0] = "jstorm"
	return fixture.Run(s.t, cmd)
}

func (s *jstormHome) startGale(daemon string) *fixture.Process {
	return fixture.Start(s.t, "gale's "+daemon, s.command(daemon))
}

func (s *jstormHome) startDaemons() {
	s.nimbus, s.supervisor = s.startGale("nimbus"), s.startGale("supervisor")
	s.startDriver()
	s.nimbus.Until("it has a supervisor", func() bool {
		hosts, _ := gale.GetHosts.Call(s.t.Context(), s.client, thrift.Void{})
		return len(hosts) == 1
	})
}

func (s *jstormHome) jsonOf(settings conf.Config) string {
	text, err := json.Marshal(conf.Merge(conf.Config{"out": s.out}, settings))
	fixture.Check(s.t, err)
	return string(text)
}

func (s *jstormHome) summary(name string) storm.TopologySummary {
	summary, _ := storm.GetTopologySummaryByName.Call(s.t.Context(), s.client, storm.NameArgs{Name: name})
	return summary
}

func (s *jstormHome) untilUpdated(name string) {
	s.t.Helper()
	s.nimbus.Until(name+" is updated", func() bool {
		status, err := gale.GetUpdate.Call(s.t.Context(), s.client, storm.NameArgs{Name: name})
		if err != nil || status.Phase == gale.UpdateHalted {
			s.t.Fatal(status, err)
		}
		return status.Phase == gale.UpdateDone
	})
}

func (s *jstormHome) expect(what string, got any, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			s.t.Errorf("%s lacks %q: %.3000s", what, part, fmt.Sprint(got))
		}
	}
}

func (s *jstormHome) lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.out, file))
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

func (s *jstormHome) untilMoreAcks() {
	s.t.Helper()
	before := len(s.lines("acked"))
	fixture.Until(s.t, "more numbers are acked", func() bool { return len(s.lines("acked")) > before+50 })
}

// library returns the settings that upload a jar with a label.
func (s *jstormHome) library(label string) conf.Config {
	dir := s.t.TempDir()
	fixture.WriteFile(s.t, dir+"/label", label)
	return conf.Config{"topology.lib.name": []string{"label-1.0.jar"}, "topology.lib.path": map[string]string{"label-1.0.jar": fixture.Jar(s.t, dir)}}
}

func (s *jstormHome) submitNumbers(name string, more conf.Config) {
	s.t.Helper()
	// Most tests are about JStorm's own workers, which a submit gets only if it asks.
	settings := conf.Config{
		conf.TopologyRuntime.Name: "jstorm", "topology.workers": 2, "topology.message.timeout.secs": 10, "topology.max.spout.pending": 100,
	}
	s.java("submit", s.topology, "Numbers", name, s.jsonOf(conf.Merge(settings, s.library("first"), more)))
}

// workers returns the ids of JStorm's worker processes for a topology, sorted.
func (s *jstormHome) workers(name string) (pids []int) {
	for _, p := range fixture.Processes(s.t) {
		if at := slices.Index(p.Args, "com.alibaba.jstorm.daemon.worker.Worker"); at >= 0 && strings.HasPrefix(p.Args[at+1], name+"-") &&
			!slices.Contains(p.Args, "com.alibaba.jstorm.utils.ProcessLauncher") {
			pids = append(pids, p.Pid)
		}
	}
	slices.Sort(pids)
	return pids
}

func inEachJStorm(t *testing.T, body func(s *jstormHome)) {
	for _, version := range []string{"2.2.1", "2.1.1"} {
		t.Run(version, func(t *testing.T) { withJStorm(t, version, body) })
	}
}

var someWords = []string{"a", "gale", "storm", "polygenelubricants", "zookeeper", "topology", "worker", "nimbus"}

// untilRouted waits until the shell bolt has every word under a label, and returns each with the index of its task.
func (s *jstormHome) untilRouted(label string) (routes []string) {
	s.t.Helper()
	fixture.Until(s.t, "every word has arrived under "+label, func() bool {
		routes, _ = filepath.Glob(s.out + "/note " + label + " *")
		return len(routes) >= len(someWords)
	})
	for i, path := range routes {
		routes[i] = strings.TrimPrefix(filepath.Base(path), "note "+label+" ")
	}
	return routes
}

func TestJStormClientsRunEveryVerb(t *testing.T) {
	inEachJStorm(t, func(s *jstormHome) {
		t, name := s.t, "my.words"
		s.createHome()
		s.startDaemons()
		settings := conf.Config{"words": someWords, "label": "one", "topology.workers": 2, "topology.bolt.parallelism": map[string]int{"note": 3},
			"use.userdefine.assignment": []string{`{"hostName":"192.0.2.1","port":"6903","mem":"123456789","nodeId":null,"componentToNum":"{\"words\":1,\"near\":1}"}`}}
		if s.version == "2.1.1" {
			settings[conf.FieldsHash.Name] = conf.OldJStormHash
		}
		s.java("submit", s.topology, "Words", name, s.jsonOf(conf.Merge(settings, s.library("unused"))))
		id := s.summary(name).ID
		s.expect("the routes", s.untilRouted("one"), fmt.Sprint(s.facts("", append([]string{"route"}, someWords...)...)))
		tasks := s.facts("task", "state", id)
		s.expect("the tasks", tasks, fmt.Sprint(s.facts("task", "number", id)))
		if len(tasks) != 7 || len(s.workers(name)) > 0 {
			t.Errorf("the tasks are %q, and the JVMs %v", tasks, s.workers(name))
		}
		s.expect("the state", s.facts("", "state", id), "base my.words ACTIVE true", "backup true", "worker 192.0.2.1 6903 123456789 [", "worker 192.0.2.1 6900 268435456 [", "] 192.0.2.1 true")
		s.expect("zktool", s.java("com.alibaba.jstorm.zk.ZkTool", "read", "/jstorm/topology/"+id), "stormName=my.words")
		s.expect("our zktool", s.link("zktool", "read", "/jstorm/topology/"+id), `"stormName":"my.words"`)

		s.java("error", id, strings.Fields(tasks[slices.IndexFunc(tasks, func(f string) bool { return strings.HasSuffix(f, "spout") })])[1], "héllo 😀")
		s.expect("get-errors", s.run("get-errors", name), `"words":"`, "héllo 😀")
		s.expect("list", s.java("list"), `"host": "192.0.2.1:8627"`, `"name": "my.words"`, `"totalPortNum": 4`, `"errorInfo": "Y"`)
		s.expect("list NAME", s.java("list", name), `"name": "__topology_master"`, `"port": 6903`, "IllegalStateException")
		s.expect("our list", s.link("list", name), `"name": "__topology_master"`, `"taskIds": [`)

		s.java("deactivate", name)
		s.java("metrics_monitor", name, "false")
		s.expect("the status", s.facts("base", "state", id), "INACTIVE false")
		s.java("activate", name)
		s.link("metricsMonitor", name, "true")
		s.expect("the status", s.facts("base", "state", id), "my.words ACTIVE true")

		changes := func(text string) string { return fixture.WriteFile(t, t.TempDir()+"/changes.yaml", text) }
		s.java("rebalance", name, "0", changes("topology.workers: 3"))
		if now := s.summary(name); now.NumWorkers != 3 || now.ID != id {
			t.Errorf("after the rebalance: %+v", now)
		}
		s.link("rebalance", name, "0", changes("topology.workers: 1\r\ntopology.bolt.parallelism: {note: 2}\r\n"))
		if now := s.summary(name); now.NumWorkers != 1 || now.NumTasks != 6 {
			t.Errorf("after the second rebalance: %+v", now)
		}
		id = s.summary(name).ID
		s.java("restart", name, changes("label: two"))
		s.untilRouted("two")
		if s.summary(name).ID == id {
			t.Error("the restart has kept the id")
		}
		s.java("update_topology", name, "-jar", s.topology, "-conf", changes("label: three"))
		s.untilRouted("three")
		s.expect("the summary", s.link("list"), `"status": "UPGRADING"`)

		if s.version != "2.1.1" {
			s.expect("the blobs", s.facts("", "Blobs"), "read second 1", "factor 3", "key notes", "gone", "-lib-label-1.0.jar")
			s.java("submit", s.topology, "Words", name, s.jsonOf(conf.Merge(settings, conf.Config{"label": "four", "topology.hot.deploy.enable": true})))
			s.untilRouted("four")
			s.java("blacklist", "add", "192.0.2.1")
			s.expect("the hosts", s.run("hosts"), "drained")
			s.expect("the blacklist", s.java("com.alibaba.jstorm.zk.ZkTool", "read", "/jstorm/blacklist/blacklist"), "[192.0.2.1]")
			s.java("blacklist", "remove", "192.0.2.1")
			s.expect("the hosts", s.run("hosts"), "ready")
		}
		s.java("kill_topology", name, "0")
		if out, ok := s.try("kill_topology", name); ok || !strings.Contains(out, "my.words is not alive") {
			t.Errorf("a second kill: %.1000s", out)
		}
		for _, root := range []string{"topology", "assignments", "tasks", "taskerrors", "blobstore", "blobstoremaxkeysequencenumber", "gale/topologies"} {
			if left := strings.TrimSpace(s.link("zktool", "list", "/jstorm/"+root)); left != "" {
				t.Errorf("%s still has %s", root, left)
			}
		}
	})
}

func TestJavaTopologiesRunOnJStormsWorkers(t *testing.T) {
	runtimes := fixture.Runtimes(t, "jstorm@2.2.1")
	inEachJStorm(t, func(s *jstormHome) {
		t, sync := s.t, s.version == "2.1.1"
		s.createHome()
		if !sync {
			// This one runs on what gale has installed.
			fixture.Check(t, os.Remove(s.home+"/lib"))
			fixture.WriteFile(t, s.home+"/conf/storm.yaml", jstormYAML+" gale.runtime.dir: "+runtimes)
		}
		s.startDaemons()
		// A JStorm worker kills the processes that its pids directory names. These files stand for what an earlier worker may have left.
		for _, daemon := range []*fixture.Process{s.nimbus, s.supervisor} {
			fixture.WriteFile(t, fmt.Sprint(s.home, "/data/workers/stale/pids/", daemon.Pid()), "")
		}
		s.submitNumbers("numbers", nil)
		s.untilMoreAcks()
		s.expect("the numbers", s.lines("arrived"), " first 6900", " first 6901")
		id, before := s.summary("numbers").ID, s.workers("numbers")
		fixture.Until(t, "JStorm reads the heartbeat of each task", func() bool { return slices.Equal(s.facts("beats", "state", id), []string{"beats 5"}) })
		if list := s.java("list", "numbers"); len(before) != 2 || strings.Contains(list, "Starting") {
			t.Errorf("the workers are %v: %s", before, list)
		}

		if !sync {
			changes := fixture.WriteFile(t, t.TempDir()+"/changes.yaml", s.jsonOf(s.library("second")))
			s.link("update_topology", "numbers", "-jar", s.topology, "-conf", changes)
			s.untilUpdated("numbers")
			s.untilMoreAcks()
			s.expect("the numbers", s.lines("arrived")[len(s.lines("arrived"))-40:], " second 6900", " second 6901")
		}
		s.link("kill", "numbers", "0")
		if sync {
			// That mode cannot construct the default strategy.
			s.submitNumbers("numbers", conf.Config{"storm.messaging.netty.sync.mode": true, "topology.disruptor.wait.strategy": "com.lmax.disruptor.BlockingWaitStrategy"})
			s.untilMoreAcks()
			s.link("kill", "numbers", "0")
		}
		if !sync {
			s.commits("Snapshots")
		}
		logs, _ := filepath.Glob(s.home + "/logs/workers-artifacts/numbers-*/*/*.log*")
		for _, log := range logs {
			if text, _ := os.ReadFile(log); strings.Contains(string(text), "Failed to read supervisor topology timeStamp") {
				t.Errorf("%s misses the file timestamp", log)
			}
		}
		fixture.Until(t, "the workers and their files are gone", func() bool {
			left, _ := filepath.Glob(s.home + "/data/*/stormdist/*")
			return len(left)+len(s.workers("numbers")) == 0
		})
		if s.nimbus.Exited() || s.supervisor.Exited() {
			t.Error("a worker has killed a daemon")
		}
	})
}

func TestJStormsClientSeesTheTasksOfComponentHosts(t *testing.T) {
	fixture.Slow(t, "test-extended")
	inEachJStorm(t, func(s *jstormHome) {
		s.createHome()
		s.startDaemons()
		s.submitNumbers("numbers", conf.Config{conf.TopologyRuntime.Name: nil})
		s.untilMoreAcks()
		s.expect("the numbers", s.lines("arrived"), " first 6900", " first 6901")
		fixture.Until(s.t, "jstorm list shows every task as active", func() bool {
			list := s.java("list", "numbers")
			return strings.Count(list, "ACTIVE") > 5 && !strings.Contains(list, "Starting")
		})
		if stock := s.workers("numbers"); len(stock) > 0 {
			s.t.Errorf("it runs on JStorm's workers %v", stock)
		}
	})
}

func TestDevKeepsJStormsWorkersOnLoopback(t *testing.T) {
	// The ZooKeeper among JStorm's jars does not start without log4j, so that of Storm 2 stands in.
	runtimes := fixture.Runtimes(t, "storm@2.8.3", "storm@1.2.4")
	inEachJStorm(t, func(s *jstormHome) {
		s.createHome()
		before := fixture.ExposedListeners(s.t) // The fixture has a ZooKeeper of its own.
		s.env = []string{"JAVA_HOME="}
		homes := fmt.Sprintf(`gale.runtime.java.homes={"jstorm": %q}`, s.install.JDK)
		s.nimbus = fixture.Start(s.t, "gale dev", s.command("dev", "--dir", "dev", "-c", "gale.runtime.dir="+runtimes, "-c", homes))
		s.nimbus.UntilPrinted("Nimbus is ready")
		if strings.Contains(s.nimbus.Output(), "cannot run here") {
			s.t.Fatal("gale dev has no ZooKeeper")
		}
		// JStorm's client finds Nimbus through ZooKeeper.
		port, err := os.ReadFile(s.home + "/dev/zookeeper/port")
		fixture.Check(s.t, err)
		fixture.WriteFile(s.t, s.home+"/conf/storm.yaml", jstormYAML+" storm.zookeeper.port: "+string(port))
		s.startDriver()
		s.submitNumbers("numbers", nil)
		s.untilMoreAcks()
		s.expect("the numbers", s.lines("arrived"), " first 6900", " first 6901")
		if exposed := fixture.ExposedListeners(s.t); !slices.Equal(exposed, before) {
			s.t.Errorf("something listens on %v", exposed)
		}
	})
}
