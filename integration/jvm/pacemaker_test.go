package jvm

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/pacemaker"
	"github.com/gale/gale/internal/conf"
)

// pacemakerRelease returns a release of Storm, with its class for Pacemaker's clients and that of its server.
func pacemakerRelease(t *testing.T, version string) (_ fixture.StormInstall, stateStore, server string) {
	if version == "1.2.4" {
		return fixture.InstallOldStorm(t, version), "org.apache.storm.pacemaker.pacemaker_state_factory", "org.apache.storm.pacemaker.pacemaker"
	}
	return fixture.InstallStorm(t), "org.apache.storm.cluster.PaceMakerStateStorageFactory", "org.apache.storm.pacemaker.Pacemaker"
}

func startPacemaker(t *testing.T, storm *fixture.Legacy, args ...string) *fixture.Server {
	command := func() *exec.Cmd { return storm.Command("", append([]string{"-Xmx256m"}, args...)...) }
	return fixture.StartServer(t, "Storm's Pacemaker", command, fixture.Listens("127.0.0.1:6699"))
}

func TestSecurityOfPacemaker(t *testing.T) {
	fixture.Slow(t, "test-security")
	for _, version := range []string{"2.8.3", "1.2.4"} {
		t.Run(version, func(t *testing.T) {
			install, stateStore, class := pacemakerRelease(t, version)
			fixture.NeedKDC(t)
			fixture.Sandbox(t, func() {
				kdc := fixture.StartRealm(t, fixture.Realm, "127.0.0.1:8888", "beats/localhost", "storm", "alice")
				t.Setenv("KRB5_CONFIG", kdc.Config)
				as := func(user string) string {
					return writeJAAS(t, fmt.Sprintf(`PacemakerDigest { %s username="storm" password=%q; };`, digestModule, user),
						keytabSection(kdc, "PacemakerServer", "beats/localhost", "beats"), keytabSection(kdc, "PacemakerClient", user, "beats"))
				}
				reach := func(method, user string) (failures string) {
					cfg := conf.Config{conf.StateStore.Name: stateStore, conf.PacemakerAuthMethod.Name: method, conf.LoginConfig.Name: as(user)}
					// A JVM that has just started may be too slow for its first login. Nimbus tries again too.
					fixture.Until(t, "Pacemaker answers in time", func() bool {
						failures = fmt.Sprint(pacemaker.Reach(t.Context(), cfg))
						return !strings.Contains(failures, "i/o timeout")
					})
					return failures
				}
				for _, method := range []string{"DIGEST", "KERBEROS"} {
					storm := fixture.LayOutStorm(t, install, fmt.Sprintf("pacemaker.auth.method: %s\nnimbus.daemon.user: storm\n%s: %s\n", method, conf.LoginConfig.Name, as("storm")))
					server := startPacemaker(t, storm, "-Djava.security.krb5.conf="+kdc.Config, class)
					if got := reach(method, "storm"); got != "[]" {
						t.Errorf("by %s: %s", method, got)
					}
					for _, got := range []string{reach(method, "alice"), reach("NONE", "storm")} {
						if !strings.Contains(got, "refuses the login") {
							t.Errorf("with a wrong login at a server with %s: %s", method, got)
						}
					}
					server.Kill()
				}
			})
		})
	}
}

func TestTakeoverWithPacemaker(t *testing.T) {
	fixture.Slow(t, "test-takeovers")
	for _, version := range []string{"2.8.3", "1.2.4"} {
		t.Run(version, func(t *testing.T) {
			gale, zookeeper := fixture.Gale(t), fixture.ZooKeeper(t)
			install, stateStore, class := pacemakerRelease(t, version)
			fixture.Sandbox(t, func() {
				m := pacemakerMigration{migration: newMigration(t, gale, install, version, "storm.cluster.state.store: "+stateStore+"\npacemaker.servers: [localhost]\n")}
				fixture.StartZooKeeper(t, zookeeper, t.TempDir())
				m.server = startPacemaker(t, m.storm, class)
				m.run(m.runStorm, m.replaceNimbus, m.losePacemaker, m.hangWorker, m.replaceSupervisor, m.handBack, m.retirePacemaker)
			})
		})
	}
}

type pacemakerMigration struct {
	*migration
	server *fixture.Server
}

// pacemakerTimeoutSecs is how long gale's Nimbus waits for a heartbeat.
const pacemakerTimeoutSecs = 10

func (m pacemakerMigration) runStorm() {
	m.storm.StartStormNimbus(m)
	m.storm.StartStormSupervisor(m)
	m.want("", "jar", m.jar, "Numbers", m.results, "numbers:1", "other:1")
	m.keep("numbers", 1)
	m.keep("other", 1)
	m.want("keep Storm's Pacemaker running", "migrate", "check")
	m.want("storm.cluster.state.store .*Nimbus reads stock workers' heartbeats", "conf", "check", "--daemon", "nimbus")
	m.wantRefusal("blocked: .* Pacemaker at localhost:6698", "migrate", "check", "-c", "pacemaker.port=6698")
}

// outlastTimeout waits for twice the time-out. The spout emits at most 20 numbers a second.
func (m pacemakerMigration) outlastTimeout() {
	enough := len(m.lines("numbers")) + 2*pacemakerTimeoutSecs*20
	fixture.Until(m, "the time-out has passed", func() bool { return len(m.lines("numbers")) > enough })
}

func (m pacemakerMigration) replaceNimbus() {
	m.stop(m.storm.Nimbus)
	m.leader = m.start("nimbus", "-c", fmt.Sprint("nimbus.task.timeout.secs=", pacemakerTimeoutSecs))
	m.untilCounted("numbers", "counter")
	m.outlastTimeout()
	beats := "/workerbeats/" + m.info("numbers").ID
	m.want(`-670\d\n$`, "heartbeats", "list", beats)
	m.want("^$", "-c", "storm.cluster.state.store=ZKStateStorageFactory", "heartbeats", "list", beats)
}

func (m pacemakerMigration) losePacemaker() {
	m.server.Kill()
	m.leader.UntilPrinted("no Pacemaker answers")
	m.outlastTimeout()
	m.server.Restart()
	// The workers take longer than the time-out to connect again.
	m.untilPrints(`^numbers\S+\nother\S+\n$`, "heartbeats", "list", "/workerbeats")
	m.untilCounted("numbers", "counter")
}

func (m pacemakerMigration) hangWorker() {
	port := func() int32 { return m.info("other").Executors[0].Port }
	before := port()
	fixture.Check(m, syscall.Kill(m.kept["other"][0], syscall.SIGSTOP))
	delete(m.kept, "other")
	fixture.Until(m, "Nimbus moves the silent worker", func() bool { return port() != before })
	m.untilFlows("other")
}

func (m pacemakerMigration) replaceSupervisor() {
	m.stop(m.storm.Supervisor)
	m.supervisor = m.start("supervisor")
	m.supervisor.UntilPrinted("(?s)(adopted a worker of the Java supervisor.*){2}")
	// A stock worker that gale starts uses Pacemaker too, where Storm's Nimbus will look for it.
	m.want("", "jar", m.jar, "Numbers", m.results, "later:1", "-c", "gale.runtime=storm@"+m.version)
	m.keep("later", 1)
	m.untilCounted("later", "counter")
	m.untilPrints(`^later\S+\nnumbers\S+\nother\S+\n$`, "heartbeats", "list", "/workerbeats")
}

func (m pacemakerMigration) handBack() {
	m.stop(m.supervisor)
	m.storm.StartStormSupervisor(m)
	// A Java supervisor that has never had its assignments stops its workers, so Nimbus stays until it is obeyed.
	m.want("", "kill", "other", "-w", "0")
	fixture.Until(m, "the Java supervisor has stopped the killed topology", func() bool { return len(m.jvms("other")) == 0 })
	m.untilPrints(`^later\S+\nnumbers\S+\n$`, "heartbeats", "list", "/workerbeats")
	m.stop(m.leader)
	m.storm.StartStormNimbus(m)
	m.untilCounted("later", "counter")
}

// retirePacemaker takes over again, and restarts only the worker of one topology. The other must outlive Pacemaker.
func (m pacemakerMigration) retirePacemaker() {
	const withoutPacemaker = "storm.cluster.state.store=null"
	m.stop(m.storm.Nimbus)
	m.leader = m.start("nimbus")
	m.leader.UntilPrinted("msg=leading")
	m.stop(m.storm.Supervisor)
	m.supervisor = m.start("supervisor", "-c", withoutPacemaker)
	m.supervisor.UntilPrinted("msg=started")
	killed := m.kept["later"][0]
	fixture.Check(m, syscall.Kill(killed, syscall.SIGKILL))
	m.untilPrints(`-670\d\n$`, "-c", withoutPacemaker, "heartbeats", "list", "/workerbeats/"+m.info("later").ID)
	m.keep("later", 1)
	m.stop(m.leader)
	m.server.Kill()
	m.leader = m.start("nimbus", "-c", withoutPacemaker, "-c", fmt.Sprint("nimbus.task.timeout.secs=", pacemakerTimeoutSecs))
	m.untilCounted("later", "counter")
	m.outlastTimeout()
}
