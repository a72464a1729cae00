package topologyhealth

import (
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/thrift/gale"
)

func TestSoundTopologiesAreOK(t *testing.T) {
	newSimulation(t).stays("OK flowing", 300, flow, checkpoint).run(10, checkpoint).stays("OK idle", 900, checkpoint)

	blocksInNext := func(m *simulation) { m.spout.Load.Working += int64(time.Second) }
	newSimulation(t).stays("OK idle", 300, blocksInNext)

	saturated := newSimulation(t)
	saturated.bolt.Queued, saturated.spout.Unacked = 1, 2
	saturated.run(5, flow).stays("OK flowing", 300, boltWorks, spoutBlocked, every(8, flow))

	batches := newSimulation(t)
	batches.bolt.Unacked, batches.spout.Unacked = 50, 50
	for range 300 {
		if c := batches.run(1, every(25, flow), func(m *simulation) { m.spout.Load.Limited += int64(time.Second) }).tracker.Evaluate(); c.Level != gale.OK && batches.stats.UptimeSecs > 25 {
			t.Fatalf("a bolt that batches: %v", c)
		}
	}

	backlog := newSimulation(t).run(5, flow, checkpoint)
	backlog.bolt.Queued = 10
	backlog.stays("OK flowing", 100, boltWorks, spoutBlocked, every(5, flow))

	throttled := newSimulation(t)
	throttled.bolt.Queued = 1
	throttled.stays("OK waiting", 100, spoutBlocked, func(m *simulation) { m.bolt.Load.Throttled += int64(time.Second) })

	finished := newSimulation(t).run(5, flow)
	finished.stats.IdleCount = new(int64)
	finished.stays("OK finished", 60)

	inactive := newSimulation(t).run(5, flow, checkpoint)
	inactive.Active = false
	inactive.stays("OK inactive", 300)
}

func TestAWorkerThatIsNotHeard(t *testing.T) {
	m := newSimulation(t).run(100, flow)
	m.mute = true
	m.run(5).want("UNKNOWN no-figures", "5 s old").run(5).want("CRITICAL silent", "a:6700 has not been heard from for 10 s")
	m.Workers[0] = Worker{Address: "a:6700", ExpectedAt: m.Workers[0].ExpectedAt}
	m.failOver().run(1).want("UNKNOWN no-figures").run(10).want("CRITICAL silent")

	heartbeats := newSimulation(t).run(100, flow)
	heartbeats.mute = true
	heartbeats.run(60, func(m *simulation) { m.Workers[0].AliveAt = m.now }).want("UNKNOWN no-figures", "60 s old")

	starting := newSimulation(t)
	starting.mute = true
	starting.stays("WARNING starting", 59).run(1).want("CRITICAL silent")
}

func TestAnObserverThatWasAwayBlamesNoWorker(t *testing.T) {
	m := newSimulation(t).run(100, flow)
	m.now, m.mute = m.now.Add(25*time.Second), true
	m.run(1).want("UNKNOWN no-figures")
	m.mute = false
	m.run(1, flow).want("OK flowing")
}

func TestPlacement(t *testing.T) {
	m := newSimulation(t).run(5, flow)
	m.Shortfall = "4 of 6 workers"
	m.run(1, flow).want("WARNING too-few-slots", "4 of 6")
	m.Workers = nil
	m.tracker.Observe(m.Observation, m.now)
	m.want("CRITICAL no-slot")
}

func TestACallThatDoesNotReturn(t *testing.T) {
	m := newSimulation(t).run(100, flow)
	m.bolt.Stack, m.bolt.StuckIn = "main.query\n\tmain.go:7\n", "net.Read, called by main.query"
	m.run(9, boltWorks).want("OK flowing")
	if age := m.tracker.Evaluate().EvidenceAgeMillis; age != 9000 {
		t.Errorf("the evidence is %d ms old", age)
	}
	m.run(1, boltWorks).want("WARNING stuck").run(20, boltWorks).want("CRITICAL stuck", "for 30 s; it is in net.Read", "main.go:7")
	m.failOver().stays("UNKNOWN no-figures", 10, boltWorks).run(21, boltWorks).want("CRITICAL stuck")
	m.run(1, flow).want("OK flowing")

	opening := newSimulation(t)
	opening.spout.Opening = true
	opening.stays("WARNING starting", 9).run(21).want("CRITICAL stuck", `"orders" (task 1 on a:6700) has been in Open for 30 s`)

	inAck := newSimulation(t).run(5, flow)
	inAck.spout.OutsideNext = true
	inAck.run(31, func(m *simulation) { m.spout.Load.Working += int64(time.Second) }).want("CRITICAL stuck", `"orders"`)

	emits := newSimulation(t).run(5, flow)
	emits.bolt.Outputs = []gale.OutputStats{{Stream: "default"}}
	emits.run(30, boltWorks, func(m *simulation) { m.bolt.Outputs[0].Emitted++ }).want("CRITICAL stuck")

	patient := newSimulation(t).run(5, flow)
	patient.Conf[conf.TopologyMessageTimeoutSecs.Name] = 600
	patient.stays("OK flowing", 59, boltWorks)
}

func TestWorkThatWaits(t *testing.T) {
	for name, wait := range map[string]func(*simulation){
		"blocked": spoutBlocked,
		"unacked": func(m *simulation) { m.spout.Unacked = 3 },
		"queued":  func(m *simulation) { m.bolt.Queued = 3 },
		"unread": func(m *simulation) {
			m.spout.Source = &gale.Source{Partitions: []gale.Partition{{End: int64(m.stats.UptimeSecs)}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newSimulation(t).run(100, flow).run(15, wait).want("WARNING stalled").run(20, wait).want("CRITICAL stalled")
			m.run(1, flow).want("OK flowing")
		})
	}
	m := newSimulation(t).run(100, flow).run(40, spoutBlocked)
	m.failOver().stays("UNKNOWN no-figures", 11, spoutBlocked).run(1, spoutBlocked).want("WARNING stalled")
}

func TestTuplesThatFail(t *testing.T) {
	m := newSimulation(t).run(100, flow)
	m.fail("store", "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'sku'")
	m.run(2, failAll).want("WARNING failing", "KeyError: 'sku'").run(4, failAll).want("CRITICAL all-failing", `600 tuples of "store"`)
	m.run(1, flow).want("WARNING failing").run(80, flow).want("WARNING errors").run(600, flow).want("OK flowing")

	poison := newSimulation(t).run(100)
	poison.run(1, failAll).run(20).want("WARNING failing")

	timeouts := newSimulation(t).run(100, flow)
	timeouts.bolt.Overdue, timeouts.bolt.Unacked = 5, 5
	timeOut := every(30, func(m *simulation) {
		m.spout.Outputs[0].TimedOut += 5
		m.spout.Outputs[0].Emitted += 5
	})
	timeouts.run(30, timeOut).stays("CRITICAL all-failing", 200, timeOut).want("CRITICAL all-failing", `timed out; "store" keeps them`)
}

func crash(m *simulation) {
	m.bolt.Restarts++
	m.fail("store", "the task crashed: no such table\nstack")
}

func TestCrashes(t *testing.T) {
	emitsAndCrashes := every(5, func(m *simulation) {
		m.spout.Outputs[0].Emitted, m.spout.Restarts = m.spout.Outputs[0].Emitted+1, m.spout.Restarts+1
	})
	newSimulation(t).run(15, emitsAndCrashes).want("CRITICAL crash-loop")
	newSimulation(t).run(15, every(5, crash)).want("CRITICAL crash-loop", "no such table")
	newSimulation(t).run(15, flow, every(15, crash)).stays("WARNING task-crashes", 200, flow, every(15, crash)).run(600, flow).want("OK flowing")
	newSimulation(t).run(15, every(15, crash)).stays("WARNING task-crashes", 200, every(15, crash))
}

func exit(m *simulation) {
	m.tracker.WorkerExited("a:6700", "exited with code 3", m.now)
	m.startWorker()
}

func TestWorkerExits(t *testing.T) {
	m := newSimulation(t).run(2)
	for range 3 {
		exit(m)
		m.run(2)
	}
	m.want("CRITICAL crash-loop", "3 times", "exited with code 3").run(1, flow).want("WARNING worker-exits", "3 exits since the submit")
	for range 5 {
		exit(m)
		m.run(2, flow).want("WARNING worker-exits")
	}
}

func rollBack(m *simulation) {
	m.stats.Checkpoints.Rollbacks++
	m.stats.Checkpoints.Failure = "no space left on device"
}

func TestCheckpoints(t *testing.T) {
	// Each run takes a checkpoint as it begins, and moves some tuples.
	loop := newSimulation(t).run(100, flow, checkpoint)
	loop.run(15, flow, every(5, rollBack), every(5, checkpoint)).want("CRITICAL rollback-loop", "no space left")
	loop.run(2, flow, checkpoint).want("WARNING rollbacks")

	newSimulation(t).run(20, flow, checkpoint, every(15, rollBack)).stays("WARNING rollbacks", 200, flow, checkpoint, every(15, rollBack))

	halted := newSimulation(t).run(100, flow, checkpoint)
	halted.stats.Checkpoints.WaitsFor = "the sinks to commit"
	halted.run(25, flow).want("WARNING checkpoints-overdue").run(40, flow).want("CRITICAL checkpoints-overdue", "waits for the sinks")
	halted.failOver().run(2, flow).want("CRITICAL checkpoints-overdue")
	halted.stats.Checkpoints.Error = "permission denied"
	halted.run(1).want("CRITICAL checkpoints-failing", "permission denied")

	rare := newSimulation(t)
	rare.Conf[conf.CheckpointIntervalMillis.Name] = 300_000
	rare.run(1, flow, checkpoint).stays("OK flowing", 900, flow, every(300, checkpoint))
}

func TestDiscardedRecordsAndWatermarks(t *testing.T) {
	m := newSimulation(t).run(100, flow)
	m.bolt.Metrics[deadletter.Metric], m.bolt.Metrics[lateMetric] = 2, 1
	m.run(60, flow).want("WARNING late-records dead-letters", "2 dead letters, the last 59 s ago").run(600, flow).want("OK flowing")

	follow := func(m *simulation) { m.bolt.WatermarkMillis = new(m.now.UnixMilli()) }
	m.stays("OK flowing", 200, flow, follow).run(10).stays("OK idle", 600).stays("OK flowing", 100, flow).run(30, flow).want("WARNING watermark-stuck")
	m.run(1, flow, follow).want("OK flowing")
	m.bolt.WatermarkMillis = new(m.now.Add(3 * time.Hour).UnixMilli())
	m.run(1, flow).want("WARNING watermark-ahead", "2 h ahead")

	none := newSimulation(t)
	none.bolt.AwaitsWatermark = true
	none.run(130, flow).want("WARNING watermark-stuck", "has not begun")
}

func TestStockWorkers(t *testing.T) {
	m := newSimulation(t)
	m.makeStock()
	m.run(1).stays("WARNING starting", 59, flow).stays("OK flowing", 300, flow).run(200).stays("OK idle", 600)
	m.failOver().run(1, flow).want("UNKNOWN no-figures", "only once").run(60, flow).want("OK flowing")
	m.run(130, failAll).want("CRITICAL all-failing").run(300, flow).want("OK flowing")
	m.run(130)
	m.spout.Outputs[0].Failed += stockSampleSize
	m.run(60).stays("WARNING all-failing", 600).run(300, flow).want("OK flowing")
	m.run(130, func(m *simulation) { m.spout.Outputs[0].Emitted += 100 }).run(600).want("CRITICAL stalled", `"store" has executed nothing`)
	m.stats.NoCounters = true
	m.run(130, flow).want("UNKNOWN no-figures", "no counts")
	m.mute = true
	m.run(30).want("CRITICAL silent")
}

func TestCountsOutlastWorkersAndTrackers(t *testing.T) {
	m := newSimulation(t).run(20, flow, checkpoint)
	want := func(restarts, rollbacks, exits int64) {
		t.Helper()
		if h := m.tracker.Record.History; h.Restarts["store"] != restarts || h.Rollbacks != rollbacks || h.WorkerExits != exits {
			t.Fatalf("the history is %+v, want %d restarts, %d rollbacks and %d exits", h, restarts, rollbacks, exits)
		}
	}
	m.run(2, crash, rollBack).failOver().run(2)
	want(2, 2, 0)
	m.run(1, crash)
	exit(m)
	m.run(3, checkpoint, crash, rollBack)
	want(6, 5, 1)
	// The worker is replaced while no tracker looks, and its counts pass the old ones.
	m.run(20).startWorker()
	m.bolt.Restarts = 4
	m.failOver().run(1)
	want(10, 5, 1)

	m.run(1000, every(11, crash))
	events := m.tracker.Record.History.Events
	if last := events[len(events)-1]; len(events) != maxEvents || last.Serial != events[0].Serial+maxEvents-1 {
		t.Errorf("the events are %v", events)
	}
}
