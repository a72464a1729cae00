package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const clusterRoot = "/custom/storm"

// stormYAML is read by gale's daemons and client, and by Storm's classes.
const stormYAML = `
 storm.zookeeper.servers:
     - "127.0.0.1"
 storm.zookeeper.root: "` + clusterRoot + `"
 storm.zookeeper.session.timeout: 5000
 nimbus.seeds: ["localhost"]
 nimbus.childopts: "-Xmx1024m"
 nimbus.task.timeout.secs: 8
 executor.metrics.frequency.secs: 1
`

// testCluster is ZooKeeper, Nimbus and two supervisors with two slots each.
type testCluster struct {
	t           *testing.T
	gale, dir   string
	client      *nimbusclient.Client
	nimbus      *fixture.Process
	supervisors [2]*fixture.Process
}

// withCluster runs body beside a cluster, in a sandbox.
func withCluster(t *testing.T, body func(c *testCluster)) {
	t.Helper()
	withClusterOf(t, fixture.Gale(t), body)
}

// withClusterOf is withCluster for the daemons of any gale program.
func withClusterOf(t *testing.T, gale string, body func(c *testCluster)) {
	t.Helper()
	zookeeper := fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: gale, dir: t.TempDir(), client: nimbusclient.New(conf.Config{})}
		defer c.client.Close()
		t.Cleanup(func() { logWorkersIfFailed(t, c.dir) })
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), stormYAML)
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		c.startNimbus()
		c.startSupervisor(0)
		c.startSupervisor(1)
		c.untilSupervisors(2)
		body(c)
	})
}

func logWorkersIfFailed(t *testing.T, dir string) {
	logs, _ := filepath.Glob(filepath.Join(dir, "logs", "workers-artifacts", "*", "*", "*.log*"))
	for _, path := range logs {
		if text, _ := os.ReadFile(path); t.Failed() && len(text) > 0 {
			t.Logf("%s:\n%s", path, text[max(0, len(text)-4000):])
		}
	}
}

func (c *testCluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.gale, args...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "STORM_CONF_DIR="+c.dir, "LC_ALL=C")
	return cmd
}

func (c *testCluster) startNimbus() {
	c.nimbus = fixture.Start(c.t, "nimbus", c.command("nimbus", "-c", "storm.local.dir=nimbus"))
}

func (c *testCluster) startSupervisor(i int) {
	name := fmt.Sprint("supervisor", i)
	c.supervisors[i] = fixture.Start(c.t, name, c.command("supervisor",
		"-c", "storm.local.dir="+name, "-c", fmt.Sprintf("supervisor.slots.ports=[67%d0, 67%[1]d1]", i)))
}

func (c *testCluster) untilSupervisors(n int) {
	c.t.Helper()
	c.nimbus.Until(fmt.Sprint("it leads ", n, " supervisors"), func() bool {
		info, err := storm.GetClusterInfo.Call(c.t.Context(), c.client, thrift.Void{})
		return err == nil && len(info.Supervisors) == n
	})
}

// cli returns gale as a client, which would otherwise prefer the user's ~/.storm.
func (c *testCluster) cli(args ...string) *exec.Cmd {
	cmd := c.command(append([]string{"--config", filepath.Join(c.dir, "storm.yaml")}, args...)...)
	cmd.Dir = fixture.Root(c.t)
	return cmd
}

func (c *testCluster) run(args ...string) string {
	c.t.Helper()
	return fixture.Run(c.t, c.cli(args...))
}

// untilSummary waits until Nimbus lists the topology with this status and number of workers.
func (c *testCluster) untilSummary(name, status string, workers int32) {
	c.t.Helper()
	c.nimbus.Until(fmt.Sprint(name, " is ", status, " on ", workers, " workers"), func() bool {
		s, err := storm.GetTopologySummaryByName.Call(c.t.Context(), c.client, storm.NameArgs{Name: name})
		return err == nil && s.Status == status && s.NumWorkers == workers
	})
}

// untilCleared waits until no topology is listed, and nothing runs but the daemons.
func (c *testCluster) untilCleared() {
	c.t.Helper()
	c.nimbus.Until("topologies, workers and their children are gone", func() bool {
		topologies, err := storm.GetTopologySummaries.Call(c.t.Context(), c.client, thrift.Void{})
		return err == nil && len(topologies) == 0 && !slices.ContainsFunc(fixture.Processes(c.t), func(p fixture.Running) bool {
			return p.Args[0] != "java" && filepath.Base(p.Args[0]) != "weed" && (p.Args[0] != c.gale || p.Args[1] == "worker")
		})
	})
}

// workers returns the ids of the workers' processes, in rising order, of the supervisors whose name starts so.
func (c *testCluster) workers(supervisor string) (pids []int) {
	for _, p := range fixture.Processes(c.t) {
		// A worker leads its process group, which tells it from its children.
		group, _ := syscall.Getpgid(p.Pid)
		if group == p.Pid && strings.HasPrefix(p.Getenv(workerlink.SpecEnv), filepath.Join(c.dir, supervisor)) {
			pids = append(pids, p.Pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// untilWorkerOnEach waits until each supervisor runs one worker, and returns the two.
func (c *testCluster) untilWorkerOnEach() (pids []int) {
	c.t.Helper()
	fixture.Until(c.t, "each supervisor runs one worker", func() bool {
		first, second := c.workers("supervisor0"), c.workers("supervisor1")
		pids = slices.Concat(first, second)
		return len(first) == 1 && len(second) == 1
	})
	return pids
}

// inBothModes runs a subtest for each mode of the transport, with the option that selects it.
func inBothModes(t *testing.T, test func(t *testing.T, option string)) {
	for name, sync := range map[string]bool{"pipelined": false, "sync": true} {
		t.Run(name, func(t *testing.T) { test(t, fmt.Sprint(conf.NettySyncMode.Name, "=", sync)) })
	}
}
