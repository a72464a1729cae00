package jvm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// quickSettings shortens Storm's polls, and keeps its idle loops from spinning.
const quickSettings = `
storm.zookeeper.session.timeout: 10000
nimbus.monitor.freq.secs: 1
supervisor.monitor.frequency.secs: 1
supervisor.heartbeat.frequency.secs: 1
supervisor.localizer.update.blob.interval.secs: 1
supervisor.worker.shutdown.sleep.secs: 1
executor.metrics.frequency.secs: 1
task.heartbeat.frequency.secs: 1
task.refresh.poll.secs: 1
topology.stats.sample.rate: 1.0
topology.sleep.spout.wait.strategy.time.ms: 50
topology.spout.wait.progressive.level3.sleep.millis: 50
topology.bolt.wait.progressive.level2.count: 1
topology.bolt.wait.progressive.level3.sleep.millis: 20
topology.disruptor.batch.timeout.millis: 50
topology.disruptor.batch.size: 1
`

// An installation is gale on one host, inside a sandbox.
type installation struct {
	*testing.T
	gale string
	// home has conf/storm.yaml, and results the files that topologies write.
	home, results string
	env           []string
	nimbus        *nimbusclient.Client
}

func newInstallation(t *testing.T, gale, home string, env ...string) *installation {
	t.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto -XX:-UsePerfData")
	s := &installation{t, gale, home, t.TempDir(), append(env, "HOME="+t.TempDir(), "STORM_CONF_DIR="+home+"/conf"), nimbusclient.New(conf.Config{})}
	t.Cleanup(s.nimbus.Close)
	return s
}

func (s *installation) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.gale, args...)
	cmd.Dir, cmd.Env = s.home, append(os.Environ(), s.env...)
	return cmd
}

func (s *installation) start(args ...string) *fixture.Process {
	return fixture.Start(s, "gale "+args[0], s.command(args...))
}

// want runs gale, which must succeed and print what matches.
func (s *installation) want(pattern string, args ...string) {
	s.Helper()
	s.match(fixture.Run(s, s.command(args...)), pattern)
}

func (s *installation) wantRefusal(pattern string, args ...string) {
	s.Helper()
	out, err := fixture.Try(s, s.command(args...))
	s.match(out, pattern)
	if err == nil {
		s.Fatalf("gale %s succeeded", args)
	}
}

func (s *installation) match(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
		s.Fatalf("want %s in:\n%s", pattern, text)
	}
}

func (s *installation) untilPrints(pattern string, args ...string) {
	s.Helper()
	fixture.Until(s, fmt.Sprint("gale ", args, " prints ", pattern), func() bool {
		out, _ := s.command(args...).CombinedOutput()
		return regexp.MustCompile("(?s)" + pattern).Match(out)
	})
}

func (s *installation) lines(result string) []string {
	text, _ := os.ReadFile(filepath.Join(s.results, result))
	return strings.Fields(string(text))
}

// untilFlows waits for more numbers from a topology.
func (s *installation) untilFlows(name string) {
	s.Helper()
	before := len(s.lines(name))
	fixture.Until(s, "numbers of "+name+" arrive", func() bool { return len(s.lines(name)) > before+10 })
}

// untilCounted waits until Nimbus shows that a spout has more acks, or a bolt has executed more, than when it first showed any.
func (s *installation) untilCounted(name, component string) {
	s.Helper()
	var first int64
	fixture.Until(s, "Nimbus counts for "+component+" of "+name, func() bool {
		var count int64
		for _, e := range s.info(name).Executors {
			if e.ComponentID != component || e.Stats == nil {
				continue
			}
			if spout := e.Stats.Specific.Spout; spout != nil {
				count += spout.Acked[storm.AllTime]["default"]
			} else if bolt := e.Stats.Specific.Bolt; bolt != nil {
				for _, n := range bolt.Executed[storm.AllTime] {
					count += n
				}
			}
		}
		if first == 0 {
			first = count
		}
		return count > first
	})
}

// info goes by the id, since Storm 1 has no call by name.
func (s *installation) info(name string) (info storm.TopologyInfo) {
	summary, _ := storm.GetClusterInfo.Call(s.Context(), s.nimbus, thrift.Void{})
	for _, t := range summary.Topologies {
		if t.Name == name {
			info, _ = storm.GetTopologyInfo.Call(s.Context(), s.nimbus, storm.IDArgs{ID: t.ID})
		}
	}
	return info
}

// jvms returns the stock workers of the topology with this name, without Storm's log writers.
func (s *installation) jvms(name string) (workers []fixture.Running) {
	for _, p := range fixture.Processes(s) {
		has := func(part string) bool {
			return slices.ContainsFunc(p.Args, func(arg string) bool { return strings.Contains(arg, part) })
		}
		if has("-Dstorm.id="+name+"-") && !has("LogWriter") {
			workers = append(workers, p)
		}
	}
	return workers
}

func (s *installation) pids(name string) (pids []int) {
	for _, p := range s.jvms(name) {
		pids = append(pids, p.Pid)
	}
	slices.Sort(pids)
	return pids
}

// untilScriptRunsUnder waits until the worker that drives a shell topology is the program with this name.
func (s *installation) untilScriptRunsUnder(name, program string) {
	s.Helper()
	fixture.Until(s, "the script of "+name+" runs under "+program, func() bool {
		return slices.ContainsFunc(fixture.Processes(s), func(p fixture.Running) bool {
			return filepath.Base(p.Args[0]) == program && slices.Equal(s.lines(name), []string{strconv.Itoa(p.Pid)})
		})
	})
}

// buildJar compiles sources for Java 8, with Storm's classes under a package of the caller's choice.
func buildJar(t *testing.T, classes fixture.Java, stormPackage string, sources ...string) string {
	t.Helper()
	return fixture.Jar(t, compile(t, classes, strings.NewReplacer("org.apache.storm", stormPackage), sources...))
}

// compile returns a directory with the classes, and with the scripts under resources.
func compile(t *testing.T, classes fixture.Java, rename *strings.Replacer, sources ...string) string {
	t.Helper()
	args := []string{"--release", "8", "-nowarn"}
	for _, name := range sources {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		fixture.Check(t, err)
		args = append(args, fixture.WriteFile(t, filepath.Join(t.TempDir(), name), rename.Replace(string(text))))
	}
	dir := filepath.SplitList(classes.Compile(t, args...).ClassPath)[0]
	script, err := os.ReadFile("testdata/parent.sh")
	fixture.Check(t, err)
	fixture.WriteFile(t, filepath.Join(dir, "resources", "parent.sh"), string(script))
	return dir
}
