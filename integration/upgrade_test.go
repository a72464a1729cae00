package integration

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

// The first release's own daemons, client and library make the cluster's state, the jar and the checkpoints.
// At the end every window's count must have been committed exactly once.
func TestAClusterOfTheFirstReleaseRunsOnUnderTheNewDaemons(t *testing.T) {
	oldGale, oldSource := fixture.Release(t, fixture.FirstRelease)
	newGale := fixture.Gale(t)
	fixture.Build(t, visitsPackage)
	withClusterOf(t, oldGale, func(c *testCluster) {
		r, jar := newVisitsRun(c, 5), filepath.Join(t.TempDir(), "old.jar")
		shared := []string{"-c", "gale.checkpoint.dir=" + t.TempDir(), "-c", "topology.state.checkpoint.interval.ms=50"}
		args := []string{"-tasks=3", "-follow=true", r.logs, r.results}
		c.run(append([]string{"pack", filepath.Join(oldSource, visitsPackage), jar}, args...)...)
		c.run(append([]string{"submit", jar, "visits"}, shared...)...)
		r.untilCommit()
		workers := c.untilWorkerOnEach()

		c.gale = newGale
		c.nimbus.Kill()
		c.startNimbus()
		for i, supervisor := range c.supervisors {
			supervisor.Kill()
			c.startSupervisor(i)
			c.supervisors[i].UntilPrinted("adopted=1")
		}
		c.untilSummary("visits", "ACTIVE", 2)
		r.untilCommit()
		if adopted := c.untilWorkerOnEach(); !slices.Equal(adopted, workers) {
			t.Errorf("the workers were %v before the upgrade, and are %v after it", workers, adopted)
		}

		t.Log("A new supervisor starts the old binary, which restores its checkpoint.")
		r.killWorker()
		fixture.Until(t, "the worker is replaced", func() bool { return !slices.Equal(c.untilWorkerOnEach(), workers) })
		r.untilCommit()

		t.Log("The new client submits the old jar, which starts from its own savepoint.")
		c.run(append([]string{"submit", jar, "visits", "--from", r.stop()}, shared...)...)
		r.untilCommit()

		t.Log("The new library takes the old one's place, and its checkpoint.")
		c.run(append([]string{"update", "visits", visitsPackage, "--settle", "0"}, args...)...)
		r.untilCommit()
		r.finish(2, shared...)
	})
}
