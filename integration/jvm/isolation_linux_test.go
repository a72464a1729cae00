package jvm

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// shareAt shows a directory of the test's user at a path that all can reach, inside the sandbox.
func shareAt(t *testing.T, dir, path string) string {
	fixture.Check(t, os.Mkdir(path, 0o755))
	fixture.Check(t, syscall.Mount(dir, path, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { fixture.Check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	return path
}

func TestWorkersRunAsTheirOwnerAndAuthenticate(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run a worker as another user")
	}
	gale, runtimes, worker, zookeeper := fixture.Gale(t), installed(t), fixture.StormWorker(t), fixture.ZooKeeper(t)
	fixture.Sandbox(t, func() {
		home := t.TempDir()
		fixture.WriteFile(t, home+"/conf/storm.yaml", quickSettings+`
gale.runtime.dir: `+shareAt(t, runtimes, home+"/runtimes")+`
storm.messaging.netty.authentication: true
`)
		s := newInstallation(t, shareAt(t, filepath.Dir(gale), home+"/bin")+"/gale", home)
		for dir, mode := range map[string]os.FileMode{os.TempDir(): 0o711, filepath.Dir(home): 0o711, s.results: 0o777} {
			fixture.Check(t, os.Chmod(dir, mode))
		}
		t.Cleanup(func() { logWorkers(t, home+"/logs") })
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		s.start("nimbus")
		s.start("supervisor", "-c", "supervisor.run.worker.as.user=true")
		own := buildJar(t, worker, "org.apache.storm", "Numbers.java")
		fixture.Until(t, "Nimbus knows the supervisor", func() bool {
			info, _ := storm.GetClusterInfo.Call(t.Context(), s.nimbus, thrift.Void{})
			return len(info.Supervisors) == 1
		})

		submit := []string{"jar", own, "Numbers", s.results, "-c", "gale.runtime=storm@2.8.3", "-c", "topology.submitter.user=nobody"}
		s.wantRefusal("netty.tls.enable is set, and gale cannot give that to the workers of storm@2.8.3", append(submit, "-c", "storm.messaging.netty.tls.enable=true", "java:2")...)
		s.want("", append(submit, "java:2")...)
		s.want("", "jar", own, "Numbers", s.results, "shell:1", "-c", "topology.submitter.user=nobody", "-c", "gale.runtime=native")
		s.want("", "jar", own, "Numbers", s.results, "hosted:1", "-c", "topology.submitter.user=nobody")
		s.untilCounted("java", "counter")
		s.untilCounted("hosted", "counter")
		s.untilScriptRunsUnder("shell", "gale")
		for _, pid := range append(s.lines("shell"), fmt.Sprint(s.pids("java")[0]), fmt.Sprint(s.pids("java")[1]), fmt.Sprint(s.hosts()[0].Pid)) {
			status, err := os.ReadFile("/proc/" + pid + "/status")
			fixture.Check(t, err)
			s.match(string(status), `Uid:(\s+65534){4}.*CapEff:\s+0+\n`)
		}
		logs, _ := filepath.Glob(home + "/logs/workers-artifacts/java-*/*/worker.log")
		log, err := os.ReadFile(logs[0])
		fixture.Check(t, err)
		s.match(string(log), `o.a.s.m.n.SaslStorm(Client|Server)Handler `)
		s.want(`(has written \S+/jstack-.*){2}`, "profile", "java", "stacks")
		s.want(`has written \S+/jstack-`, "profile", "hosted", "stacks")
	})
}
