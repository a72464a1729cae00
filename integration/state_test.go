package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/multilang"
	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

const seenPackage = "./integration/internal/seen"

// queueSpout is a queue that forgets a line of the file "put" when it is acked, and can otherwise only replay.
const queueSpout = `import os, storm
here = os.path.dirname(__file__)
class Queue(storm.Spout):
    def initialize(self, conf, context):
        self.acked = open(os.path.join(here, "acked"), "a+", buffering=1)
        self.acked.seek(0)
        self.done, self.put = set(self.acked.read().split()), open(os.path.join(here, "put"))
    def nextTuple(self):
        for line in iter(self.put.readline, ""):
            if line.strip() not in self.done:
                return self.fail(line.strip())
    def fail(self, id):
        storm.emit([int(id)], id=id)
    def ack(self, id):
        self.acked.write(id + "\n")
Queue().run()
`

func (c *testCluster) untilCheckpointIsKnown(name string) {
	c.t.Helper()
	c.nimbus.Until("it knows a checkpoint of "+name, func() bool { return ask(c, gale.GetStorage, storm.NameArgs{Name: name}).Checkpoint > 0 })
}

func TestStateOfAShellSpoutsTuplesOutlastsKillsOnTwoHosts(t *testing.T) {
	fixture.Build(t, seenPackage)
	stormPy := fixture.StormPy(t)
	withCluster(t, func(c *testCluster) {
		dir, count := t.TempDir(), 0
		fixture.WriteFile(t, filepath.Join(dir, "storm.py"), stormPy)
		script := fixture.WriteFile(t, filepath.Join(dir, "queue_spout.py"), queueSpout)
		put, err := os.Create(filepath.Join(dir, "put"))
		fixture.Check(t, err)
		defer put.Close()
		acked := func() int {
			text, _ := os.ReadFile(filepath.Join(dir, "acked"))
			distinct := map[string]bool{}
			for id := range strings.FieldsSeq(string(text)) {
				distinct[id] = true
			}
			return len(distinct)
		}
		const batch = 3000
		untilBusy := func() {
			for range batch - 1 {
				count++
				_, err = fmt.Fprintln(put, count)
			}
			count++
			_, err = fmt.Fprintln(put, -count)
			fixture.Check(t, err)
			fixture.Until(t, "new numbers are acked", func() bool { return acked() > count-batch })
		}
		submit := func(options ...string) string {
			return c.run(append(append([]string{"submit"}, options...), seenPackage, "seen", "python3", script)...)
		}
		keys := func() int {
			fixture.Until(t, "all are acked", func() bool { return acked() == count })
			c.untilCheckpointIsKnown("seen")
			return strings.Count(c.run("state", "dump", "seen", "seen"), `"state":"numbers"`)
		}

		submit()
		for victim := range 2 {
			untilBusy()
			fixture.Check(t, syscall.Kill(c.untilWorkerOnEach()[victim], syscall.SIGKILL))
		}
		untilBusy()
		c.nimbus.Kill()
		c.supervisors[1].Kill()
		for _, pid := range c.workers("supervisor1") {
			fixture.Check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		fixture.Check(t, os.RemoveAll(filepath.Join(c.dir, "supervisor1")))
		c.startNimbus()
		untilBusy()
		c.run("kill", "seen", "-w", "0")
		c.untilCleared()
		if out, err := c.cli("dead-letters", "nosuch").CombinedOutput(); err == nil || !strings.Contains(string(out), `no topology "nosuch" runs`) {
			t.Errorf("%v: %s", err, out)
		}
		if out := submit(); !strings.Contains(out, "Resuming from the last checkpoint of seen-1-") {
			t.Error(out)
		}
		if got := keys(); got != count-count/batch {
			t.Errorf("the state has %d of %d numbers", got, count-count/batch)
		}

		letters := c.run("dead-letters", "seen", "--json")
		for n := batch; n <= count; n += batch {
			if want := fmt.Sprintf(`"reason":"it is negative","sources":[{"component":"queue","position":"message id \"-%d\""}],"record":{"n":-%[1]d}`, n); !strings.Contains(letters, want) {
				t.Errorf("no %s in %s", want, letters)
			}
		}

		// Workers that are still restoring would write the letters of their checkpoint again.
		c.run("kill", "seen", "-w", "0")
		c.untilCleared()
		c.run("dead-letters", "seen", "--json", "--delete")
		if out := c.run("dead-letters", "seen"); out != "No dead letters.\n" {
			t.Error(out)
		}

		submit("--fresh")
		untilBusy()
		if got := keys(); got != batch-1 {
			t.Errorf("after a fresh start the state has %d numbers", got)
		}
	})
}

func TestCheckpointsAndSavepointsAreNotLostOrMixedUp(t *testing.T) {
	fixture.Build(t, visitsPackage)
	withCluster(t, func(c *testCluster) {
		r, mount := newVisitsRun(c, 4), filepath.Join(t.TempDir(), "mount")
		shared := []string{"-c", "gale.checkpoint.dir=" + mount}
		if out, err := fixture.Try(t, r.cli("submit", "--from", "/no/such/path", visitsPackage, "visits", r.logs, r.results)); err == nil || !strings.Contains(out, "/no/such/path") {
			t.Errorf("from a savepoint that is not there: %v, %s", err, out)
		}
		r.untilCleared()
		r.submit(2, true, shared...)
		r.untilCommit()

		// The directory comes late at a restart.
		c.untilCheckpointIsKnown("visits")
		r.run("kill", "visits", "-w", "0")
		r.untilCleared()
		fixture.Check(t, os.Rename(mount, mount+".away"))
		r.submit(2, true, shared...)
		fixture.Until(t, "the missing folder is reported", func() bool { return strings.Contains(r.run("get-errors", "visits"), mount) })
		fixture.Check(t, os.RemoveAll(mount))
		fixture.Check(t, os.Rename(mount+".away", mount))
		r.untilCommit()

		const plain = 4
		var clients sync.WaitGroup
		for range plain {
			clients.Go(func() { _ = r.cli("savepoint", "visits").Run() }) // Its turn may come after the kill.
		}
		r.write(10)
		r.finish(3, shared...)
		clients.Wait()
		if all, _ := filepath.Glob(filepath.Join(mount, "savepoints", "*")); len(all) > plain+2 {
			t.Errorf("%d commands have left %q", plain+2, all)
		}
	})
}

const slowRelay = `import time, storm
class Relay(storm.BasicBolt):
    def process(self, tup):
        time.sleep(0.02)
        storm.emit(tup.values)
Relay().run()
`

// Behind full queues a tuple would wait for minutes.
func TestSlowShellBoltsAcrossWorkersTimeNothingOut(t *testing.T) {
	const n = 400
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "storm.py"), fixture.StormPy(t))
	script := fixture.WriteFile(t, filepath.Join(dir, "relay.py"), slowRelay)
	top := topology.New().Set("topology.message.timeout.secs", 3)
	top.Spout("hop0", func() topology.Spout {
		next := 0
		return topology.SpoutFunc(func(_ context.Context, out *topology.SpoutCollector) error {
			next++
			if next > n {
				return topology.ErrEnd
			}
			out.Track(topology.Int(next)).Emit(topology.Int(next))
			return nil
		})
	}).Emits("n")
	for hop := range 3 {
		top.Bolt(fmt.Sprint("hop", hop+1), multilang.Bolt("python3", script)).From(fmt.Sprint("hop", hop), topology.Shuffle()).Emits("n")
	}
	if got := workertest.Run(t, top, workertest.Workers(3), workertest.Unrecorded()); got.Acked != n {
		t.Errorf("%d of %d are acked", got.Acked, n)
	}
}
