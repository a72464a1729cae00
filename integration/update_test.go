package integration

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestRollingUpdateHaltsRollsBackAndLosesNothing(t *testing.T) {
	// Old and new workers must share a secret, too.
	withNumbers(t, append([]string{"-c", "storm.messaging.netty.tls.enable=true"}, slowly...), func(r *numbersRun) {
		update := func(args ...string) (string, error) {
			return fixture.Try(t, r.cli(slices.Concat([]string{"update", "numbers"}, args)...))
		}
		kept := func(before []int) int {
			return len(slices.DeleteFunc(r.untilWorkerOnEach(), func(pid int) bool { return !slices.Contains(before, pid) }))
		}
		broken := slices.Concat([]string{"--settle", "60", numbersPackage}, r.args[:len(r.args)-1], []string{"missing.py"})
		if out, err := update(broken...); err == nil || !strings.Contains(out, `has a task of "shell" that crashed`) || kept(r.pids) != 1 {
			t.Fatalf("a broken update: %v\n%s", err, out)
		}
		r.nimbus.Kill()
		r.startNimbus()
		r.untilSupervisors(2)
		if out := r.run("list"); !strings.Contains(out, "the update is halted, with 0 of 2 workers replaced") {
			t.Errorf("after a restart of Nimbus:\n%s", out)
		}
		if out, err := update("--rollback"); err != nil || kept(r.pids) != 1 {
			t.Fatalf("the rollback: %v\n%s", err, out)
		}
		r.untilMoreAreAcked(500)

		before := r.untilWorkerOnEach()
		if out, err := update(slices.Concat([]string{"--settle", "0", "--canary", "1", numbersPackage}, r.args)...); err != nil || !strings.Contains(out, "Paused with 1 of 2") || kept(before) != 1 {
			t.Fatalf("the canary: %v\n%s", err, out)
		}
		r.untilMoreAreAcked(500)
		if out, err := update("--resume"); err != nil || kept(before) != 0 {
			t.Fatalf("the rest: %v\n%s", err, out)
		}
		r.untilMoreAreAcked(500)
		r.wantWorkersBehindTLS()
		if acked, arrived := r.count("acked"), r.count("arrived"); arrived < acked {
			t.Errorf("%d numbers were acked, and only %d have arrived", acked, arrived)
		}
	})
}

func (r *numbersRun) wantWorkersBehindTLS() {
	info, err := storm.GetTopologyInfoByName.Call(r.t.Context(), r.client, storm.NameArgs{Name: "numbers"})
	fixture.Check(r.t, err)
	conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", info.Executors[0].Port), &tls.Config{InsecureSkipVerify: true})
	fixture.Check(r.t, err)
	defer conn.Close()
	if _, err := conn.Read([]byte{0}); err == nil || !strings.Contains(err.Error(), "certificate required") {
		r.t.Errorf("a worker answers a stranger with %v", err)
	}
}

func TestExactlyOnceThroughAnUpdateAndItsRollback(t *testing.T) {
	fixture.Build(t, visitsPackage)
	withCluster(t, func(c *testCluster) {
		r, shared := newVisitsRun(c, 4), []string{"-c", "gale.checkpoint.dir=" + t.TempDir()}
		r.submit(3, true, shared...)
		for _, args := range [][]string{
			{"--settle", "0", "--step", "1", "--set", "topology.state.checkpoint.interval.ms=70", visitsPackage, "-tasks=3", "-follow", r.logs, r.results},
			{"--rollback"},
		} {
			r.untilCommit()
			r.write(5)
			before := r.workers("supervisor")
			r.run(append([]string{"update", "visits"}, args...)...)
			if slices.ContainsFunc(r.workers("supervisor"), func(pid int) bool { return slices.Contains(before, pid) }) {
				t.Errorf("%q has left one of the workers %v", args, before)
			}
		}
		r.untilCommit()
		if out, err := fixture.Try(t, r.cli("update", "visits", visitsPackage, "-tasks=4", r.logs, r.results)); err == nil || !strings.Contains(out, "from a savepoint") {
			t.Errorf("with other tasks: %s", out)
		}
		r.finish(3, shared...)
	})
}
