package integration

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/engine/checkpoint/checkpointtest"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const visitsPackage = "./examples/visits"

// visitsRun writes logs for the visits example, and counts them itself.
type visitsRun struct {
	*testCluster
	random        *rand.Rand
	logs, results string
	// minute is the next to be written, and want counts the visits of each minute and page so far.
	minute time.Time
	want   map[string]int
}

func newVisitsRun(c *testCluster, seed uint64) *visitsRun {
	r := &visitsRun{
		testCluster: c, random: rand.New(rand.NewPCG(seed, 0)), logs: c.t.TempDir(), results: c.t.TempDir(),
		minute: time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC), want: map[string]int{},
	}
	r.write(1)
	return r
}

// write adds minutes to each of five logs, out of order by up to nine seconds.
func (r *visitsRun) write(minutes int) {
	for file := range 5 {
		var text []byte
		for second := range 60 * minutes {
			for range r.random.IntN(8) {
				at, page := r.minute.Add(time.Duration(second-r.random.IntN(10))*time.Second), fmt.Sprint("/page/", r.random.IntN(1+r.random.IntN(300)))
				text = fmt.Appendf(text, "%s %s\n", at.Format(time.RFC3339), page)
				r.want[at.Truncate(time.Minute).Format(time.RFC3339)+"\t"+page]++
			}
		}
		f, err := os.OpenFile(filepath.Join(r.logs, fmt.Sprint(file, ".log")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		fixture.Check(r.t, err)
		_, err = f.Write(text)
		fixture.Check(r.t, err)
		fixture.Check(r.t, f.Close())
	}
	r.minute = r.minute.Add(time.Duration(minutes) * time.Minute)
}

func (r *visitsRun) submit(tasks int, follow bool, options ...string) {
	r.t.Helper()
	r.run(slices.Concat(
		[]string{"submit", visitsPackage, "visits", "-c", "topology.state.checkpoint.interval.ms=50"}, options,
		[]string{fmt.Sprint("-tasks=", tasks), fmt.Sprint("-follow=", follow), r.logs, r.results})...)
}

func (r *visitsRun) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.results, pattern))
	fixture.Check(r.t, err)
	return paths
}

const committed, prepared = "[^.]*", ".*"

// untilCommit keeps writing input until a new result is visible.
func (r *visitsRun) untilCommit() {
	r.t.Helper()
	before := len(r.files(committed))
	r.write(3)
	fixture.Until(r.t, "more results are committed", func() bool { return len(r.files(committed)) > before })
}

// untilTransientFile keeps writing input until it sees a file that exists only for a moment.
func (r *visitsRun) untilTransientFile(pattern string) {
	r.t.Helper()
	for range 100 {
		r.write(2)
		for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
			if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
				return
			}
		}
	}
	r.t.Fatalf("%s was never seen", pattern)
}

// finish runs to the end of the logs from a savepoint, and compares the results with the test's own count.
func (r *visitsRun) finish(tasks int, options ...string) {
	r.t.Helper()
	r.submit(tasks, false, append(options, "--from", r.stop())...)
	want := map[string]int{}
	for key, n := range r.want {
		want[fmt.Sprintf("%s\t%d\n", key, n)] = 1
	}
	read := func() (got map[string]int, lines int) {
		got = map[string]int{}
		for _, path := range r.files(committed) {
			text, err := os.ReadFile(path)
			fixture.Check(r.t, err)
			for line := range strings.Lines(string(text)) {
				got[line], lines = got[line]+1, lines+1
			}
		}
		return got, lines
	}
	fixture.Until(r.t, fmt.Sprint(len(want), " windows are committed"), func() bool { _, lines := read(); return lines >= len(want) })
	r.stop()
	if got, lines := read(); !maps.Equal(got, want) || len(r.files(prepared)) > 0 {
		maps.DeleteFunc(got, func(line string, n int) bool { return want[line] == n })
		r.t.Errorf("%d lines for %d windows; wrong: %.1000s; left over: %q", lines, len(want), fmt.Sprint(got), r.files(prepared))
	}
	r.t.Logf("%d windows", len(want))
}

func (r *visitsRun) stop() (savepoint string) {
	r.t.Helper()
	out, err := r.cli("savepoint", "--stop", "visits").Output()
	fixture.Check(r.t, err)
	r.untilCleared()
	return strings.TrimSpace(string(out))
}

func (r *visitsRun) killWorker() {
	if pids := r.workers("supervisor"); len(pids) > 0 {
		_ = syscall.Kill(pids[r.random.IntN(len(pids))], syscall.SIGKILL) // it may have just exited
	}
}

func TestExactlyOnceThroughKillsAndRescaling(t *testing.T) {
	fixture.Build(t, visitsPackage)
	withCluster(t, func(c *testCluster) {
		r, dir := newVisitsRun(c, 1), t.TempDir()
		shared := []string{"-c", "gale.checkpoint.dir=" + dir}
		r.submit(3, true, shared...)
		moments := []func(){
			func() { r.untilTransientFile(filepath.Join(dir, "*", "log", ".writing*")) },
			func() { r.untilTransientFile(filepath.Join(r.results, prepared)) },
			func() { r.write(1 + r.random.IntN(20)) },
		}
		victims := []func(){r.killWorker, r.killWorker, func() {
			i := r.random.IntN(2)
			r.supervisors[i].Kill()
			r.killWorker()
			r.startSupervisor(i)
		}, func() {
			r.nimbus.Kill()
			r.killWorker()
			r.untilCommit()
			r.startNimbus()
		}}
		for round, fault := range r.random.Perm(len(moments) * len(victims)) {
			r.untilCommit()
			moments[fault%len(moments)]()
			victims[fault/len(moments)]()
			r.untilCommit()
			r.untilSupervisors(2)
			switch round {
			case 3:
				r.run("rebalance", "visits", "-w", "0", "-n", "3")
				r.untilSummary("visits", "ACTIVE", 3)
			case 5:
				// The windows that are open now, and the positions in the logs, move to other tasks.
				r.run("scale", "visits", "-w", "0", "logs=2", "count=4", "files=1")
				r.nimbus.Until("the tasks have changed", func() bool {
					info, err := storm.GetTopologyInfoByName.Call(t.Context(), r.client, storm.NameArgs{Name: "visits"})
					tasks := map[string]int32{}
					for _, e := range info.Executors {
						tasks[e.ComponentID] += e.ExecutorInfo.TaskEnd - e.ExecutorInfo.TaskStart + 1
					}
					return err == nil && info.Status == "ACTIVE" && tasks["logs"] == 2 && tasks["count"] == 4 && tasks["files"] == 1
				})
			case 7:
				r.submit(5, true, append(shared, "-c", "storm.messaging.netty.sync.mode=true", "--from", r.stop())...)
			}
		}
		r.finish(2, shared...)
	})
}

func TestExactlyOnceInABucket(t *testing.T) {
	fixture.Slow(t, "test-extended")
	fixture.Build(t, visitsPackage)
	weed := fixture.SeaweedFS(t)
	for name, key := range fixture.BucketKeys {
		fixture.SetenvInside(t, name, key)
	}
	withCluster(t, func(c *testCluster) {
		bucket, r := fixture.StartBucket(t, weed, "checkpoints"), newVisitsRun(c, 2)
		checkpointtest.Run(t, bucket, fixture.BucketKeys)
		wrong, err := checkpoint.Open(bucket, map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "wrong"})
		fixture.Check(t, err)
		if _, err := wrong.IDs(t.Context()); err == nil {
			t.Error("a wrong key lists an empty log, from which a topology would start anew")
		}

		shared := []string{"-c", "gale.checkpoint.dir=" + bucket}
		r.submit(2, true, shared...)
		r.untilCommit()
		r.untilTransientFile(filepath.Join(r.results, prepared))
		r.killWorker()
		r.untilCommit()
		savepoint := strings.TrimSpace(r.run("savepoint", "visits"))
		r.untilCommit()
		if list, dump := r.run("state", "list", "visits"), r.run("state", "dump", savepoint, "count"); !strings.Contains(list, "windows") || !strings.Contains(dump, `"key":["/page/0"]`) {
			t.Errorf("%s\n%.1000s", list, dump)
		}
		r.finish(3, shared...)
	})
}

func TestExactlyOnceOnTheOnlyHostsDisk(t *testing.T) {
	fixture.Build(t, visitsPackage)
	withCluster(t, func(c *testCluster) {
		r := newVisitsRun(c, 3)
		r.supervisors[1].Signal(syscall.SIGTERM)
		r.untilSupervisors(1)
		r.submit(2, true)
		r.untilCommit()
		r.startSupervisor(1)
		r.untilSupervisors(2)
		first := r.workers("supervisor0")
		r.run("rebalance", "visits", "-w", "0", "-n", "1")
		r.untilSummary("visits", "ACTIVE", 1)
		r.run("rebalance", "visits", "-w", "0", "-n", "2")
		r.untilSummary("visits", "ACTIVE", 2)
		r.untilCommit()
		if len(first) != 2 || len(r.workers("supervisor1")) > 0 {
			t.Error("a worker has left the host that has its checkpoints")
		}
		r.finish(1, "-c", "gale.checkpoint.dir="+t.TempDir())
	})
}

// upTo emits numbers, and can resume from a checkpoint.
type upTo struct{ next, end int }

func (u *upTo) Positions() (map[string]topology.Value, error) {
	return map[string]topology.Value{"next": topology.Int(u.next)}, nil
}

func (u *upTo) Resume(positions map[string]topology.Value) error {
	if next, ok := positions["next"]; ok {
		u.next = next.Int()
	}
	return nil
}

func (u *upTo) Next(_ context.Context, out *topology.SpoutCollector) error {
	if u.next == u.end {
		return topology.ErrEnd
	}
	out.Emit(topology.Int(u.next))
	u.next++
	return nil
}

// The child is far behind each barrier. It exits at one number and fails another, once each.
const flakyRelay = `import os, storm
def first(name):
    path = os.path.join(os.path.dirname(__file__), name)
    return not os.path.exists(path) and open(path, "w")
class Relay(storm.Bolt):
    def process(self, tup):
        storm.emit(tup.values, anchors=[tup])
        if tup.values[0] == 2000 and first("exit"):
            os._exit(1)
        (storm.fail if tup.values[0] == 4000 and first("fail") else storm.ack)(tup)
Relay().run()
`

func TestExactlyOnceThroughAShellBolt(t *testing.T) {
	const n = 6000
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "storm.py"), fixture.StormPy(t))
	top := topology.New().ExactlyOnce().Set("topology.state.checkpoint.interval.ms", 10).Set("topology.executor.receive.buffer.size", 200)
	top.Spout("numbers", func() topology.Spout { return &upTo{end: n} }).Emits("n")
	top.Bolt("python", multilang.Bolt("python3", fixture.WriteFile(t, filepath.Join(dir, "relay.py"), flakyRelay))).
		From("numbers", topology.Shuffle()).Emits("n").Set("gale.shell.stateless", true)
	rows := workertest.Run(t, top, workertest.AllowCrashes()).Emitted("python")
	for i, row := range rows {
		if row[0].Int() != i {
			t.Fatalf("row %d is %v", i, row)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "fail")); err != nil || len(rows) != n {
		t.Errorf("%d rows, %v", len(rows), err)
	}
}
