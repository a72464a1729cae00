package jvm

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// A migration follows docs/migration.md.
type migration struct {
	*installation
	storm              *fixture.Legacy
	version, jar       string
	leader, supervisor *fixture.Process
	// kept holds, by topology, the workers that must not change.
	kept map[string][]int
}

func TestTakeoverAndHandBack(t *testing.T) {
	for _, version := range []string{"2.8.3", "1.2.4"} {
		t.Run(version, func(t *testing.T) {
			gale, zookeeper, install := fixture.Gale(t), fixture.ZooKeeper(t), fixture.InstallStorm(t)
			if version == "1.2.4" {
				fixture.Slow(t, "test-takeovers")
				install = fixture.InstallOldStorm(t, version)
			}
			fixture.Sandbox(t, func() {
				m := newMigration(t, gale, install, version, "")
				fixture.StartZooKeeper(t, zookeeper, t.TempDir())
				m.run(m.runStorm, m.prepare, m.replaceNimbus, m.lendNimbus, m.replaceSupervisor, m.handBack, m.takeOverAgain, m.restore)
			})
		})
	}
}

func newMigration(t *testing.T, gale string, install fixture.StormInstall, version, yaml string) *migration {
	legacy := fixture.LayOutStorm(t, install, quickSettings+"supervisor.slots.ports: [6700, 6701, 6702, 6703, 6704]\n"+yaml)
	m := &migration{installation: newInstallation(t, gale, legacy.Home, "STORM_HOME="+legacy.Home), storm: legacy, version: version, kept: map[string][]int{}}
	if install.JDK != "" {
		m.env = append(m.env, "JAVA_HOME="+install.JDK)
	}
	m.jar = buildJar(t, install.Worker, "org.apache.storm", "Numbers.java")
	return m
}

func (m *migration) run(steps ...func()) {
	for _, step := range steps {
		step()
		m.wantUndisturbed()
	}
	m.wantEveryNumber()
}

func (m *migration) keep(name string, workers int) {
	m.Helper()
	m.untilFlows(name)
	m.kept[name] = m.pids(name)
	if len(m.kept[name]) != workers {
		m.Fatalf("%s has the workers %v, want %d", name, m.kept[name], workers)
	}
}

func (m *migration) wantUndisturbed() {
	m.Helper()
	for name, pids := range m.kept {
		m.untilFlows(name)
		if !slices.Equal(m.pids(name), pids) {
			m.Fatalf("the workers of %s were %v, and are %v", name, pids, m.pids(name))
		}
	}
}

func (m *migration) wantEveryNumber() {
	last := len(m.lines("numbers"))
	fixture.Until(m, "every number up to "+strconv.Itoa(last)+" has arrived", func() bool {
		arrived := m.lines("numbers")
		for n := 1; n <= last; n++ {
			if !slices.Contains(arrived, strconv.Itoa(n)) {
				return false
			}
		}
		return true
	})
}

// restartingBlob makes a supervisor of Storm restart the workers if the blob's version seems to change.
const restartingBlob = `topology.blobstore.map={"words":{"localname":"words.txt","uncompress":false,"workerRestart":true}}`

func (m *migration) runStorm() {
	m.storm.StartStormNimbus(m)
	m.storm.StartStormSupervisor(m)
	m.want("", "blobstore", "create", "words", "-f", fixture.WriteFile(m, filepath.Join(m.TempDir(), "words"), "to be"))
	m.want("", "jar", m.jar, "Numbers", m.results, "numbers:2", "shell:1", "-c", restartingBlob)
	m.keep("numbers", 2)
	m.untilScriptRunsUnder("shell", "java")
}

func (m *migration) prepare() {
	runtime := "storm@" + m.version
	m.want("Cluster: Storm "+m.version+"\n\nnumbers: runs on "+runtime+"\n  needs a JVM: spout \"counter\".*gale migrate move numbers native.*shell: runs on "+runtime+"\n  needs no JVM", "migrate", "check")
	m.wantRefusal("blocked: nimbus.blobstore.class is org.example.Own", "migrate", "check", "-c", "nimbus.blobstore.class=org.example.Own", "-c", "drpc.authorizer=org.example.ACL")
	m.want("7 blobs", "migrate", "backup", "before.zip")
	m.want(runtime, "runtime", "list")
	m.wantRefusal("the Java supervisor .* still runs", "supervisor")
}

func (m *migration) replaceNimbus() {
	// One release of Storm is taken over through a standby with a directory of its own. The other starts from Storm's files.
	if m.version == "2.8.3" {
		standby := m.start("nimbus", "-c", "nimbus.thrift.port=7627", "-c", "storm.local.dir=standby")
		m.untilPrints(`localhost:7627 +gale +standby\n.*Next: stop every Java Nimbus`, "migrate", "status")
		m.stop(m.storm.Nimbus)
		standby.UntilPrinted("msg=leading")
		m.stop(standby)
		// From here on, both gale's Nimbus and Storm's have only the files that gale has copied.
		fixture.Check(m, os.RemoveAll(m.home+"/local/blobs"))
		fixture.Check(m, os.Rename(m.home+"/standby/blobs", m.home+"/local/blobs"))
	} else {
		m.stop(m.storm.Nimbus)
	}
	m.leader = m.start("nimbus")
	m.untilPrints(`gale +leads.*localhost +java +3.*numbers +storm@`+m.version+".*stop the Java supervisor", "migrate", "status")
	m.untilCounted("numbers", "counter")
	m.want("the sink says hello", "get-errors", "numbers")

	// Once the Java supervisor runs this one, it has also heard what gale wants of the others.
	library := fixture.Jar(m, filepath.Dir(fixture.WriteFile(m, filepath.Join(m.TempDir(), "library.txt"), "")))
	m.want("", "jar", m.jar, "Numbers", m.results, "later:1", "--jars", library, "-c", restartingBlob)
	m.keep("later", 1)
	m.wantRefusal("whose supervisor does not run native", "migrate", "move", "shell", "native")
}

// lendNimbus lets Storm's Nimbus lead for a while, whoever the supervisor is.
func (m *migration) lendNimbus() {
	m.stop(m.leader)
	m.storm.StartStormNimbus(m)
	m.untilCounted("numbers", "counter")
	m.wantUndisturbed()
	m.stop(m.storm.Nimbus)
	m.leader = m.start("nimbus")
	m.untilCounted("numbers", "counter")
}

func (m *migration) replaceSupervisor() {
	id := m.supervisorID()
	m.stop(m.storm.Supervisor)
	m.supervisor = m.start("supervisor")
	m.supervisor.UntilPrinted("(?s)(adopted a worker of the Java supervisor.*){4}")
	m.untilPrints(`localhost +gale +4 +native,\S*storm@`+m.version, "migrate", "status")
	if got := m.supervisorID(); got != id {
		m.Fatalf("the supervisor was %s, and is %s", id, got)
	}
	m.untilPrints("shell runs on native", "migrate", "move", "shell", "native")
	m.untilScriptRunsUnder("shell", "gale")
	if cfg, err := m.nimbus.TopologyConf(m.Context(), m.info("shell").ID); err != nil || cfg["gale.transport.secret"] == nil {
		m.Fatalf("the native workers have no secret: %v", err)
	}
	// With no Java supervisor left, new Java code gets a component host.
	m.want("", "jar", m.jar, "Numbers", m.results, "hosted:1")
	m.untilFlows("hosted")
	m.want(`hosted +native\+storm@`+m.version, "migrate", "status")
	m.wantUndisturbed()

	// The worker that gale starts in its place must last through the hand-back too.
	killed := m.kept["later"][0]
	fixture.Check(m, syscall.Kill(killed, syscall.SIGKILL))
	fixture.Until(m, "another worker starts", func() bool {
		pids := m.pids("later")
		return len(pids) == 1 && pids[0] != killed
	})
	m.keep("later", 1)
}

func (m *migration) handBack() {
	m.want("shell: runs on native\n\n", "migrate", "check")
	m.stop(m.supervisor)
	m.want("Stopped native workers: 2", "migrate", "release")
	m.storm.StartStormSupervisor(m)
	m.untilScriptRunsUnder("shell", "java")
	m.untilFlows("hosted")
	if len(m.hosts()) > 0 {
		m.Fatal("a component host has outlived the hand-back")
	}
	m.stop(m.leader)
	m.storm.StartStormNimbus(m)
	m.untilCounted("later", "counter")

	// Once this worker is gone, Storm's Nimbus has scheduled and its supervisor has obeyed.
	m.want("", "kill", "hosted", "-w", "0")
	m.want("", "kill", "shell", "-w", "0")
	fixture.Until(m, "Storm has stopped the shell topology", func() bool { return len(m.jvms("shell")) == 0 && m.info("shell").ID == "" })
}

func (m *migration) takeOverAgain() {
	m.stop(m.storm.Nimbus)
	m.leader = m.start("nimbus")
	m.untilCounted("numbers", "sink")
	m.stop(m.storm.Supervisor)
	m.supervisor = m.start("supervisor")
	m.lendNimbus()
	m.want("", "kill", "later", "-w", "0")
	delete(m.kept, "later")
	fixture.Until(m, "gale has stopped the worker, and deleted its files", func() bool {
		left, _ := filepath.Glob(m.home + "/local/supervisor/stormdist/later*")
		return len(m.jvms("later")) == 0 && len(left) == 0
	})
}

func (m *migration) restore() {
	m.wantRefusal("a Nimbus runs on this state", "migrate", "restore", "before.zip")
	elsewhere := []string{"-c", "storm.zookeeper.root=/restored", "-c", "storm.local.dir=restored", "-c", "nimbus.thrift.port=7627"}
	m.want("7 blobs", append(elsewhere, "migrate", "restore", "before.zip")...)
	m.wantRefusal("none is overwritten", append(elsewhere, "migrate", "restore", "before.zip")...)
	fixture.Start(m, "the restored Nimbus", m.command(append(elsewhere, "nimbus")...)).UntilPrinted("msg=leading")
	m.want("numbers +ACTIVE.*shell +ACTIVE", append(elsewhere, "list")...)
	m.want("^to be$", append(elsewhere, "blobstore", "cat", "words")...)
}

func (m *migration) stop(daemon *fixture.Process) {
	daemon.Signal(syscall.SIGTERM)
	_ = daemon.Wait() // A JVM ends with the signal's code.
}

func (m *migration) supervisorID() (id string) {
	fixture.Until(m, "Nimbus knows one supervisor", func() bool {
		summary, err := storm.GetClusterInfo.Call(m.Context(), m.nimbus, thrift.Void{})
		if err == nil && len(summary.Supervisors) == 1 {
			id = summary.Supervisors[0].SupervisorID
		}
		return id != ""
	})
	return id
}
