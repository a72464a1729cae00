package chaos

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
)

const (
	sessionTimeout = 4 * time.Second
	metricsPort    = 9621
)

// stormYAML shortens the time-outs, so that faults of a few seconds outlast them.
var stormYAML = fmt.Sprintf(`
storm.zookeeper.servers: [192.0.2.11, 192.0.2.12, 192.0.2.13]
storm.zookeeper.session.timeout: %d
nimbus.seeds: [192.0.2.21, 192.0.2.22]
nimbus.task.timeout.secs: 5
nimbus.monitor.freq.secs: 2
nimbus.inbox.jar.expiration.secs: 30
supervisor.worker.timeout.secs: 5
supervisor.slots.ports: [6700, 6701, 6702, 6703, 6704, 6705]
topology.message.timeout.secs: 3
gale.metrics.ports: {nimbus: %d, supervisor: %[2]d}
`, sessionTimeout.Milliseconds(), metricsPort)

// zooCfg makes a server that was down catch up from the transaction log and not from a snapshot, so that its log is complete.
const zooCfg = `
clientPort=2181
tickTime=500
initLimit=10
syncLimit=4
maxSessionTimeout=30000
forceSync=no
preAllocSize=1024
commitLogCount=20000
admin.enableServer=false
server.1=192.0.2.11:2888:3888
server.2=192.0.2.12:2888:3888
server.3=192.0.2.13:2888:3888
`

// tools are what a cluster needs from outside its sandbox.
type tools struct {
	gale, stormPy string
	zooKeeper     fixture.Java
	// runtimes is the folder with Storm's classes. Without it, a run has no Java stream.
	runtimes string
}

const (
	numbersPackage = "./integration/internal/numbers"
	ledgerPackage  = "./integration/chaos/internal/ledger"
)

func provisionTools(t *testing.T) tools {
	fixture.Need(t, "ip", "ss", "nsenter", "python3")
	fixture.Build(t, numbersPackage)
	fixture.Build(t, ledgerPackage)
	return tools{gale: fixture.Gale(t), stormPy: fixture.StormPy(t), zooKeeper: fixture.ZooKeeper(t)}
}

// cluster is three ZooKeepers, two Nimbuses and three supervisors, each on a host of its own.
type cluster struct {
	tools
	t *testing.T
	// No fault touches dir. out holds the logs, and is kept after the test.
	dir, out                               string
	checkpoints                            disk
	zooKeepers, nimbuses, supervisors, all []*daemon
	client                                 *nimbusclient.Client
	cuts                                   int
}

// daemon is the one daemon that a host runs. It may be started many times.
type daemon struct {
	*host
	disk   disk
	args   []string
	log    string
	pid    int
	exited chan struct{}
	// killed says that the test has killed it.
	killed bool
}

// disk is a small file system in memory.
type disk string

func mountDisk(t *testing.T, dir string) disk {
	fixture.Check(t, os.MkdirAll(dir, 0o755))
	fixture.Check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=256m"))
	t.Cleanup(func() { fixture.Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return disk(dir)
}

func (d disk) path(name string) string { return filepath.Join(string(d), name) }

func startCluster(t *testing.T, tools tools) *cluster {
	c := &cluster{tools: tools, t: t, dir: t.TempDir(), out: filepath.Join(fixture.Root(t), ".cache", "chaos", t.Name())}
	fixture.Check(t, os.RemoveAll(c.out))
	fixture.Check(t, os.MkdirAll(c.out, 0o755))
	enableRouting(t)
	yaml := fixture.WriteFile(t, c.dir+"/storm.yaml", stormYAML+"gale.runtime.dir: "+cmp.Or(c.runtimes, c.dir+"/no-runtimes"))
	c.checkpoints = mountDisk(t, c.dir+"/checkpoints")
	add := func(kind string, count, first int, args func(d *daemon, i int) []string) (added []*daemon) {
		for i := 1; i <= count; i++ {
			name := fmt.Sprint(kind, i)
			d := &daemon{host: newHost(t, name, first+i), disk: mountDisk(t, filepath.Join(c.dir, name)), log: filepath.Join(c.out, name+".log")}
			d.args, added = args(d, i), append(added, d)
		}
		c.all = append(c.all, added...)
		return added
	}
	galeDaemon := func(verb string) func(*daemon, int) []string {
		return func(d *daemon, _ int) []string {
			return []string{c.gale, verb, "--config", yaml, "-c", "storm.local.hostname=" + d.address,
				"-c", "storm.local.dir=" + d.disk.path("local"), "-c", "storm.log.dir=" + d.disk.path("logs")}
		}
	}
	c.zooKeepers = add("zookeeper", 3, 10, func(d *daemon, i int) []string {
		fixture.WriteFile(t, d.disk.path("myid"), fmt.Sprint(i))
		config := fixture.WriteFile(t, d.disk.path("zoo.cfg"), "dataDir="+string(d.disk)+zooCfg)
		// Members know each other by address, and must not wait for a name server that is not there.
		return c.zooKeeper.Command("-Xmx128m", "-Djdk.net.hosts.file=/etc/hosts", "org.apache.zookeeper.server.quorum.QuorumPeerMain", config).Args
	})
	c.nimbuses, c.supervisors = add("nimbus", 2, 20, galeDaemon("nimbus")), add("supervisor", 3, 30, galeDaemon("supervisor"))
	t.Cleanup(c.saveWorkerLogs)

	for _, d := range c.zooKeepers {
		d.start()
	}
	fixture.Until(t, "ZooKeeper serves", c.zooKeepersServe)
	c.restartDaemons()
	c.client = nimbusclient.New(conf.Config{conf.NimbusSeeds.Name: []string{c.nimbuses[0].address, c.nimbuses[1].address}})
	t.Cleanup(c.client.Close)
	return c
}

func (c *cluster) galeDaemons() []*daemon { return slices.Concat(c.nimbuses, c.supervisors) }

func (c *cluster) saveWorkerLogs() {
	for _, d := range c.supervisors {
		if c.t.Failed() {
			_ = exec.Command("cp", "-r", d.disk.path("logs/workers-artifacts"), filepath.Join(c.out, d.name)).Run() // it may have had none
		}
	}
}

func (d *daemon) start() {
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	fixture.Check(d.t, err)
	defer log.Close()
	cmd, exited := d.command(d.args[0], d.args[1:]...), make(chan struct{})
	cmd.Dir = string(d.disk)
	// The kernel shares the CPU among sessions. Each worker has its own session, so each daemon gets one too.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &unix.SysProcAttr{Setsid: true}
	fixture.Check(d.t, cmd.Start())
	d.pid, d.exited, d.killed = cmd.Process.Pid, exited, false
	go func() {
		_ = cmd.Wait() // its log says why
		close(exited)
	}()
}

func (d *daemon) runs() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.exited != nil
	}
}

func (d *daemon) kill() {
	if d.runs() {
		d.killed = true
		_ = unix.Kill(d.pid, unix.SIGKILL) // it may have just ended
		<-d.exited
	}
}

// restartDaemons starts the daemons that do not run, as systemd would. It returns those that had ended by themselves.
func (c *cluster) restartDaemons() (exits []string) {
	for _, d := range c.all {
		if !d.runs() {
			if d.exited != nil && !d.killed {
				exits = append(exits, d.name)
			}
			d.start()
		}
	}
	return exits
}

// zooKeeperStatus returns a line of a member's status, or "" unless it is part of a quorum.
func (d *daemon) zooKeeperStatus(name string) string {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(d.address, "2181"), time.Second)
	if err != nil {
		return ""
	}
	defer conn.Close()
	// A failure of any of these leaves no answer.
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(answer), name+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func serves(zooKeeper *daemon) bool { return zooKeeper.zooKeeperStatus("Mode") != "" }

func (c *cluster) zooKeepersServe() bool {
	return !slices.ContainsFunc(c.zooKeepers, func(d *daemon) bool { return !serves(d) })
}
