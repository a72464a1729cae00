package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// secondYAML is for a cluster that shares the first one's ZooKeeper and host.
const secondYAML = `
storm.zookeeper.servers: [127.0.0.1]
storm.zookeeper.root: /second
nimbus.seeds: [localhost]
nimbus.thrift.port: 7627
storm.scheduler: org.apache.storm.scheduler.resource.ResourceAwareScheduler
supervisor.memory.capacity.mb: 1000
supervisor.slots.ports: auto
gale.log.rotation.size.mb: 1
jstorm.log.dir: %s/jstorm-logs
`

func TestDaemonMannersInASecondCluster(t *testing.T) {
	withCluster(t, func(c *testCluster) {
		current, logs := filepath.Join(c.dir, "current"), filepath.Join(c.dir, "jstorm-logs")
		o := newOperator(t, filepath.Join(current, "gale"), fmt.Sprintf(secondYAML, c.dir))
		release := func(name string) {
			o.types(fmt.Sprintf("cd %s; rm -rf release*; mkdir %s; cp %s %[2]s/gale; ln -sfn %[2]s current", c.dir, name, c.gale))
		}
		var daemons []*fixture.Process
		start := func() {
			daemons = nil
			for i, verb := range []string{"nimbus", "supervisor", "supervisor"} {
				line := fmt.Sprintf("exec storm %s -c storm.local.dir=%s/second%d", verb, c.dir, i)
				if i > 0 {
					line += fmt.Sprintf(" -c storm.local.hostname=127.0.0.1%d -c supervisor.slots.ports.base=%[1]d0000", i)
				}
				daemons = append(daemons, fixture.Start(t, verb, o.command(line)))
			}
			fixture.Until(t, "both hosts are ready", func() bool {
				hosts, _ := fixture.Try(t, o.command("storm hosts"))
				return strings.Count(hosts, "ready") == 2
			})
		}
		release("release1")
		start()

		jar := filepath.Join(c.dir, "probe.jar")
		c.run("pack", "./integration/internal/probe", jar)
		o.types("storm submit " + jar + " probe")
		o.types("storm submit " + jar + " greedy -c topology.component.resources.offheap.memory.mb=2000")
		o.types("storm list", `greedy: .*do not fit.*2 short of memory`)
		wantMatch(t, c.run("list"), "No topologies running")
		c.untilSupervisors(2)

		// The memory that two executors are granted becomes the worker's memory limit.
		output := filepath.Join(logs, "workers-artifacts", "probe-*", "*", "worker.log.out")
		file := untilFile(t, output, "limit=268435456")
		pids := c.workers("second")
		o.types("storm upload-credentials probe flood yes")
		untilFile(t, output+".1.gz", ".")

		for _, daemon := range daemons {
			daemon.Signal(syscall.SIGHUP)
		}
		fixture.Check(t, syscall.Kill(pids[0], syscall.SIGHUP))
		o.types("storm upload-credentials probe after hangup")
		untilFile(t, output, "after:hangup")
		release("release2")
		for _, daemon := range daemons {
			if daemon.Exited() {
				t.Error("SIGHUP has stopped a daemon")
			}
			daemon.Signal(syscall.SIGTERM)
			fixture.Check(t, daemon.Wait())
		}
		start()
		o.types("storm upload-credentials probe after upgrade")
		untilFile(t, output, "after:upgrade")
		if now := c.workers("second"); len(pids) != 1 || !slices.Equal(pids, now) {
			t.Errorf("the workers were %v, and are %v", pids, now)
		}
		untilFile(t, filepath.Join(logs, "nimbus.log"), "topology assigned")
		untilFile(t, filepath.Join(logs, "supervisor.log"), "adopted=1")

		busy, spare := filepath.Base(filepath.Dir(file))[:1], "1"
		if busy == spare {
			spare = "2"
		}
		o.types("storm drain 127.0.0.1"+busy, "Drained host")
		fixture.Until(t, "the worker has moved", func() bool { return len(c.workers("second"+busy)) == 0 && len(c.workers("second"+spare)) == 1 })
		o.failsWith("storm drain 127.0.0.1"+spare, "still has those of probe")
		o.types("storm drain --undo 127.0.0.1"+spare+"; storm hosts", busy+` +drained +\d+ +0`, spare+` +ready +\d+ +1 +probe`)
		if _, err := os.Stat(filepath.Join(o.home, "logs")); err == nil {
			t.Error("something was logged outside jstorm.log.dir")
		}
	})
}
