package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

func TestALogShipperInTheDaemonsGroupReadsTheLogs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can read as another user")
	}
	const daemonsGroup, shipper = 4242, 4243
	for _, asOwner := range []bool{false, true} {
		t.Run(fmt.Sprint("as owner ", asOwner), func(t *testing.T) {
			fixture.Build(t, chatty)
			withCluster(t, func(c *testCluster) {
				for _, dir := range []string{os.TempDir(), filepath.Dir(c.dir), c.dir} {
					fixture.Check(t, os.Chmod(dir, 0o711))
				}
				for _, old := range c.supervisors {
					old.Signal(syscall.SIGTERM)
					fixture.Check(t, old.Wait())
				}
				c.untilSupervisors(0)
				syscall.Umask(0o077)
				logs := filepath.Join(c.dir, "shipped")
				supervisor := c.command("supervisor", "-c", "storm.local.dir=third", "-c", "storm.log.dir="+logs, "-c", fmt.Sprint("supervisor.run.worker.as.user=", asOwner))
				supervisor.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Gid: daemonsGroup}}
				fixture.Start(t, "supervisor", supervisor)
				c.untilSupervisors(1)
				c.run("submit", chatty, "chat", "-c", "topology.submitter.user=nobody")
				c.run("debug", "chat", "-p", "100")
				dir := filepath.Dir(untilFile(t, logs+"/workers-artifacts/*/*/events.log", "clock"))
				untilFile(t, dir+"/worker.log.out", "printed")

				read := func(group uint32, script string) string {
					cmd := exec.Command("sh", "-c", script)
					cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: shipper, Gid: shipper, Groups: []uint32{group}}}
					out, _ := cmd.CombinedOutput()
					return string(out)
				}
				wantMatch(t, read(daemonsGroup, fmt.Sprintf("cat %s/*.log %[1]s/*/*/*/*.log*", logs)), "started a worker", "worker started", "printed", ",clock,")
				for _, file := range []string{logs + "/supervisor.log", dir + "/worker.log", dir + "/worker.log.out", dir + "/events.log"} {
					if got := read(shipper, "cat "+file); !strings.Contains(got, "denied") {
						t.Errorf("another account reads %s: %.200s", file, got)
					}
				}
			})
		})
	}
}
