package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/gale/gale/integration/internal/fixture"
)

const numbersPackage = "./integration/internal/numbers"

// numbersRun is a cluster that runs the numbers topology, with a bolt on pystorm.
type numbersRun struct {
	*testCluster
	marks string
	args  []string
	// pids are the first workers of the two supervisors.
	pids []int
}

const millionNumbers = 1_000_000

func withNumbers(t *testing.T, options []string, body func(r *numbersRun)) {
	t.Helper()
	fixture.Build(t, numbersPackage)
	python, script := filepath.Join(fixture.Streamparse(t), "python"), filepath.Join(fixture.Root(t), "integration/testdata/pystorm/relay.py")
	withCluster(t, func(c *testCluster) {
		r := &numbersRun{testCluster: c, marks: t.TempDir()}
		for _, name := range []string{"acked", "arrived"} {
			fixture.WriteFile(t, filepath.Join(r.marks, name), strings.Repeat("\x00", millionNumbers))
		}
		r.args = slices.Concat([]string{"-dir", r.marks}, options, []string{python, script})
		r.submit()
		body(r)
		r.kill()
	})
}

func (r *numbersRun) submit() {
	r.t.Helper()
	r.run(append([]string{"submit", numbersPackage, "numbers"}, r.args...)...)
	r.pids = r.untilWorkerOnEach()
	r.untilMoreAreAcked(1)
}

func (r *numbersRun) kill() {
	r.t.Helper()
	r.run("kill", "numbers", "-w", "0")
	r.untilCleared()
}

// slowly keeps the topology running for longer than any test.
var slowly = []string{"-pause", "1ms"}

func (r *numbersRun) count(name string) int {
	marks, err := os.ReadFile(filepath.Join(r.marks, name))
	fixture.Check(r.t, err)
	return bytes.Count(marks, []byte{1})
}

func (r *numbersRun) untilAcked(n int) {
	r.t.Helper()
	// A slow machine may take long for all numbers, so the timeout applies to each step of progress.
	for acked := r.count("acked"); acked < n; acked = r.count("acked") {
		step := min(n, acked+50_000)
		fixture.Until(r.t, fmt.Sprint(step, " numbers are acked"), func() bool { return r.count("acked") >= step })
	}
}

func (r *numbersRun) untilMoreAreAcked(n int) {
	r.t.Helper()
	r.untilAcked(r.count("acked") + n)
}

func (r *numbersRun) checkSameWorkers() {
	r.t.Helper()
	r.untilMoreAreAcked(2000)
	if now := r.untilWorkerOnEach(); !slices.Equal(now, r.pids) {
		r.t.Errorf("the workers were %v, and are now %v", r.pids, now)
	}
}

func TestNoNumberIsLostWhenWorkersAreKilled(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		withNumbers(t, []string{"-c", mode}, func(r *numbersRun) {
			// One of the two has the spout, and the other has only bolts.
			for _, pid := range r.pids {
				r.untilMoreAreAcked(millionNumbers / 4)
				fixture.Check(t, syscall.Kill(pid, syscall.SIGKILL))
			}
			if r.count("arrived") == millionNumbers {
				t.Fatal("the kills came too late to show anything")
			}
			r.untilAcked(millionNumbers)
			if arrived := r.count("arrived"); arrived != millionNumbers {
				t.Errorf("all numbers were acked, but only %d reached the sink", arrived)
			}
		})
	})
}

func TestWorkersOutliveTheDaemonsAndAreAdopted(t *testing.T) {
	withNumbers(t, slowly, func(r *numbersRun) {
		r.nimbus.Kill()
		r.supervisors[0].Kill()
		r.supervisors[1].Kill()
		r.checkSameWorkers()

		r.startNimbus()
		r.startSupervisor(0)
		r.startSupervisor(1)
		r.untilSupervisors(2)
		r.checkSameWorkers()

		// Only a supervisor that has adopted a worker can notice its end.
		fixture.Check(t, syscall.Kill(r.pids[0], syscall.SIGKILL))
		fixture.Until(t, "the adopted worker is replaced", func() bool { return r.untilWorkerOnEach()[0] != r.pids[0] })
		r.untilMoreAreAcked(2000)
	})
}

func TestTasksLeaveADeadHost(t *testing.T) {
	withNumbers(t, slowly, func(r *numbersRun) {
		r.supervisors[0].Kill()
		fixture.Check(t, syscall.Kill(r.pids[0], syscall.SIGKILL))
		fixture.Until(t, "the other supervisor runs both workers", func() bool { return len(r.workers("supervisor1")) == 2 })
		r.untilMoreAreAcked(2000)
	})
}

func TestDaemonsRecoverFromExpiredSessions(t *testing.T) {
	withNumbers(t, slowly, func(r *numbersRun) {
		conn, _, err := zk.Connect([]string{fixture.ZooKeeperAddr}, 30*time.Second, zk.WithLogInfo(false))
		fixture.Check(t, err)
		defer conn.Close()
		signalUntilNodes := func(signal os.Signal, want ...int) {
			t.Helper()
			for _, daemon := range []*fixture.Process{r.nimbus, r.supervisors[0], r.supervisors[1]} {
				daemon.Signal(signal)
			}
			for i, parent := range []string{"nimbuses", "leader-lock", "supervisors"} {
				fixture.Until(t, fmt.Sprint(parent, " has ", want[i], " nodes"), func() bool {
					children, _, err := conn.Children(clusterRoot + "/" + parent)
					return err == nil && len(children) == want[i]
				})
			}
		}
		signalUntilNodes(syscall.SIGSTOP, 0, 0, 0)
		signalUntilNodes(syscall.SIGCONT, 1, 1, 2)
		r.untilSupervisors(2)
		r.checkSameWorkers()

		// New work needs the new sessions' watches, and code that no supervisor has yet.
		r.kill()
		r.submit()
	})
}
