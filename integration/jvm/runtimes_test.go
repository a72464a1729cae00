package jvm

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
)

func installed(t *testing.T) string { return fixture.Runtimes(t, "storm@2.8.3", "storm@1.2.4") }

func TestInstallsWhatMavenWould(t *testing.T) {
	names := func(dir string) (names []string) {
		entries, err := os.ReadDir(dir)
		fixture.Check(t, err)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}
	if diff := cmp.Diff(names(filepath.Dir(fixture.StormWorker(t).ClassPath)), names(installed(t)+"/storm@2.8.3/lib")); diff != "" {
		t.Errorf("-Maven +gale:\n%s", diff)
	}
}

func TestJavaTopologiesUnderDev(t *testing.T) {
	fixture.Slow(t, "test-extended")
	gale, runtimes, worker, old := fixture.Gale(t), installed(t), fixture.StormWorker(t), fixture.InstallOldStorm(t, "0.10.2")
	zookeeper := fixture.ZooKeeper(t)
	starter := starterJar(t)
	fixture.Need(t, "python3")
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		python, err := exec.LookPath("python3")
		fixture.Check(t, err)
		fixture.Check(t, os.Symlink(python, home+"/python"))
		fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+`
drpc.servers: [localhost]
gale.runtime.dir: `+runtimes+`
gale.runtime.java.homes: {storm@1: `+old.JDK+`}
supervisor.slots.ports: [6700, 6701, 6702, 6703, 6704, 6705]
worker.childopts: "-Xmx%HEAP-MEM%m -Dslot=%TOPOLOGY-ID%:%ID% -XX:CMSInitiatingOccupancyFraction=70"
`)
		s := newInstallation(t, gale, home, "PATH="+home+":"+os.Getenv("PATH"))
		t.Cleanup(func() { logWorkers(t, home+"/dev/logs") })
		own := buildJar(t, worker, "org.apache.storm", "Numbers.java", "Features.java")
		submit := []string{"jar", own, "Features", s.results, "-c", "gale.runtime=storm@2.8.3"}

		bare := s.start("dev", "--dir", "dev", "-c", "gale.runtime.dir=nowhere")
		bare.UntilPrinted("Nimbus is ready")
		s.wantRefusal(`is a serialized Java component; no supervisor runs storm@2.8.3 \(they have: native\): set STORM_HOME .* gale runtime install storm@2.8.3`, submit...)
		s.want("", "blobstore", "create", "early", "-f", fixture.WriteFile(t, home+"/early", "from before the install"))
		bare.Signal(syscall.SIGINT)
		fixture.Check(t, bare.Wait())

		dev := s.start("dev", "--dir", "dev")
		dev.UntilPrinted("Nimbus is ready")
		s.want("from before the install", "blobstore", "cat", "early")
		run := func(name string, test func(*installation)) {
			t.Run(name, func(t *testing.T) {
				sub := *s
				sub.T = t
				test(&sub)
			})
		}
		run("0.10", func(s *installation) { importOld(s, zookeeper, old) })
		// The doctor averages over a JVM's whole uptime, so this topology runs beside the others until its start-up counts for little.
		s.want("", "jar", own, "Numbers", s.results, "clogged:1", "-c", "gale.runtime=storm@2.8.3", "-c", `topology.auto.task.hooks=["Features$SlowAcker"]`)
		run("2.8", func(s *installation) { s.want("", submit...); ownFeatures(s) })
		run("1.2", func(s *installation) { starterFeatures(s, starter) })
		run("doctor", func(s *installation) {
			s.untilPrints(`2 findings:\s+WARNING: "sink" had an error.*The ackers are the bottleneck.*Give it 3 ackers`, "doctor", "clogged", "--watch", "2s")
			s.kill("clogged")
		})

		// A native worker has run beside them all.
		s.untilScriptRunsUnder("shell", "gale")
		dev.Signal(syscall.SIGINT)
		fixture.Check(t, dev.Wait())
		fixture.Until(t, "gale dev has left nothing behind", func() bool { return len(fixture.Processes(t)) == 0 })
	})
}

func logWorkers(t *testing.T, dir string) {
	logs, _ := filepath.Glob(dir + "/workers-artifacts/*/*/worker.log*")
	for _, path := range logs {
		if text, _ := os.ReadFile(path); t.Failed() {
			t.Logf("%s:\n%s", path, text[max(0, len(text)-3000):])
		}
	}
}

func (s *installation) untilResults(name string, want ...string) {
	s.Helper()
	fixture.Until(s, name+" has written "+strings.Join(want, " "), func() bool {
		return !slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(s.lines(name), line) })
	})
}

func (s *installation) kill(name string) { s.want("", "kill", name, "-w", "0") }

func ownFeatures(s *installation) {
	s.untilResults("wordcount", "to=20", "be=20", "or=10", "not=10")
	s.untilCounted("wordcount", "counter")
	s.match(strings.Join(s.jvms("wordcount")[0].Args, " "), `-Xmx640m -Dslot=wordcount-\d+-\d+:67\d\d -Djava`)
	logs, _ := filepath.Glob(s.home + "/dev/logs/workers-artifacts/wordcount-*/*/worker.log")
	log, err := os.ReadFile(logs[0])
	fixture.Check(s, err)
	s.match(string(log), `leaving out collector flags .*-XX:CMSInitiatingOccupancyFraction=70.*Launching worker for wordcount`)
	s.kill("wordcount")

	s.untilResults("window", "55", "155")
	s.kill("window")
	s.untilResults("state", "55")
	s.kill("state")
	s.untilPrints(`\[\["be",2\]\]`, "drpc-client", "-f", "count", "be")
	s.kill("trident")
}

const starterPackage = "org.apache.storm.starter."

func starterJar(t *testing.T) string {
	return fixture.Maven(t, "starter", fixture.Artifact{ID: "org.apache.storm:storm-starter:1.2.2", Without: []string{"*:*"}}) + "/storm-starter-1.2.2.jar"
}

func starterFeatures(s *installation, jar string) {
	submit := func(class, name string) {
		s.want("", "jar", jar, class, name, "-c", "gale.runtime=storm@1", "-c", "topology.workers=1", "-c", "topology.debug=false")
	}
	for _, topology := range [][3]string{
		{starterPackage + "WordCountTopology", "words", "count"},
		{starterPackage + "SlidingWindowTopology", "windows", "printer"},
		{"storm.starter.StatefulTopology", "sums", "total"},
	} {
		submit(topology[0], topology[1])
		s.untilCounted(topology[1], topology[2])
		// Java 8 has that collector.
		s.match(strings.Join(s.jvms(topology[1])[0].Args, " "), `-Xmx768m .* -XX:CMSInitiatingOccupancyFraction=70 `)
		if topology[1] == "sums" {
			// A stateful bolt acks only once a checkpoint is committed.
			s.untilCounted("sums", "spout")
		}
		s.kill(topology[1])
	}
	submit(starterPackage+"trident.TridentWordCount", "batches")
	s.untilPrints(`\[\["cow",[1-9]\d*\]\]`, "drpc-client", "-f", "words", "cow unicorn")
	s.kill("batches")
}

// importOld copies from a real Nimbus of Storm 0.10, which needs no supervisor for that.
func importOld(s *installation, zookeeper fixture.Java, install fixture.StormInstall) {
	fixture.StartZooKeeper(s, zookeeper, s.TempDir())
	old := fixture.LayOutStorm(s, install, "nimbus.thrift.port: 7627\nnimbus.host: localhost\ntopology.message.timeout.secs: 77\n")
	nimbus := fixture.Start(s, "Storm 0.10's Nimbus", old.Command("", "backtype.storm.daemon.nimbus"))
	there := []string{"--config", old.Home + "/conf/storm.yaml"}
	nimbus.Until("it answers", func() bool { return s.command(append(there, "migrate", "check")...).Run() == nil })
	jar := buildJar(s.T, install.Worker, "backtype.storm", "Numbers.java")
	fixture.Run(s, old.Command(jar, "-Dstorm.jar="+jar, "Numbers", s.results, "ancient:1", "shell:1", "shell-paused:1"))
	s.want("", append(there, "deactivate", "shell-paused")...)

	const rewriter = "client.jartransformer.class=org.apache.storm.hack.StormShadeTransformer"
	s.wantRefusal("Storm before 1.0.*ancient: runs on no runtime.*blocked: .*"+rewriter+".*shell: runs on native.*migrate import", append(there, "migrate", "check")...)
	s.wantRefusal(`Imported topology: shell.*ancient: .*`+rewriter+`; its jar is now ancient.imported.jar`, "migrate", "import", "localhost:7627")
	s.want("Left alone, since it exists: shell\n", "migrate", "import", "localhost:7627", "shell")
	s.want(`shell +ACTIVE`, "list")
	s.want(`shell-paused +INACTIVE`, "list")
	s.untilScriptRunsUnder("shell", "gale")
	s.kill("shell-paused")
	nimbus.Kill()

	s.want("", "jar", "ancient.imported.jar", "Numbers", s.results, "ancient:1", "-c", rewriter, "-c", "gale.runtime=storm@1.2.4")
	s.untilFlows("ancient")
	s.want("the sink says hello", "get-errors", "ancient")
	s.kill("ancient")
}
