package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/crash"
	"github.com/gale/gale/supervisor/internal/launch"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/worker"
)

func TestLifeOfAWorker(t *testing.T) {
	h := newHost(t, nil)
	work, pid := h.launch("t", "error")
	h.untilError("t", "bad word")
	h.untilNimbusSees("statistics arrive", func() bool {
		return len(h.reports) == 1 && h.reports[0].Stats != nil && h.reports[0].Stats.Tasks[0].Outputs[0].Emitted == 42
	})
	var beat storm.ClusterWorkerHeartbeat
	h.until("statistics are stored", func() bool {
		data, err := h.store.Get(t.Context(), fmt.Sprintf("/workerbeats/t/%s-%d", h.self().ID, h.port))
		return err == nil && stormwire.Decode(data, &beat) == nil
	})
	if s := beat.ExecutorStats[storm.ExecutorInfo{TaskStart: 2, TaskEnd: 2}]; s.Emitted[storm.AllTime]["default"] != 42 || s.Specific.Spout == nil {
		t.Errorf("the stored statistics are %+v", s)
	}

	work.Directive.Active = false
	h.assign(work)
	h.untilPrinted("t", "active false")

	work.Directive.Assignment.Slots = slices.Clone(work.Directive.Assignment.Slots)
	work.Directive.Assignment.Epoch, work.Directive.Assignment.Slots[0].Since = 2, 2
	h.assign(work)
	if n := h.numbers("t", "incarnation", 2); n[1] <= n[0] || alive(pid) {
		t.Errorf("the incarnations are %v, and the first is alive: %t", n, alive(pid))
	}

	h.assign()
	h.until("the files are gone", func() bool { return len(h.files("*/*")) == 0 })
	if n := strings.Count(h.stdout("t"), "stopped gracefully"); n != 2 {
		t.Errorf("%d workers stopped gracefully, want 2", n)
	}
	h.locked(func() {
		if h.downloads != 3 || len(h.exits) != 0 {
			t.Errorf("got %d downloads and the exits %v, want 3 and none", h.downloads, h.exits)
		}
	})
}

func TestExitCodeAndLogTailAreReported(t *testing.T) {
	h := newHost(t, nil)
	h.assign(h.offer("t", "$calm", h.scriptJar(`seq 3000 >&2; echo "$1|$FAKE_BEHAVIOUR|$(cat words.txt)" >&2; exit 3`, jar.Contents{
		Args:      []string{"two; words"},
		Resources: fstest.MapFS{"words.txt": {Data: []byte("resource")}},
	})))
	if text := h.untilError("t", "exited with code 3", "\n3000\ntwo; words|$calm|resource"); len(text) > 2*crash.MaxExcerpt {
		t.Errorf("the error has %d bytes", len(text))
	}
	h.untilNimbusSees("the worker is restarted", func() bool { return len(h.exits) >= 3 })
}

func TestPanicIsReportedByItsCause(t *testing.T) {
	h := newHost(t, nil)
	h.assign(h.offer("t", "panic", emptyJar))
	h.untilError("t", "exited with code 2: panic: out of cheese (not traced to a component)\n")
}

func TestBadJarIsReported(t *testing.T) {
	h := newHost(t, nil)
	h.assign(h.offer("t", "", []byte("not a jar")))
	h.untilError("t", "could not start", "zip")
	h.launch("next", "")
}

func TestTakenPortAsksForAMove(t *testing.T) {
	h := newHost(t, conf.Config{conf.SupervisorHeartbeatFrequencySecs.Name: 1})
	other := h.listen(h.port)
	h.assign(h.offer("t", "", emptyJar))
	h.untilError("t", launch.ErrPortTaken.Error())
	h.untilNimbusSees("a move is asked for", func() bool { return len(h.exits) > 0 && h.exits[0].Move })
	h.check(other.Close())
	h.untilPrinted("t", "pid")
	h.until("the port is still listed, and in use", func() bool {
		self := h.self()
		return slices.Equal(self.Ports, []int32{h.port}) && slices.Equal(self.UsedPorts, self.Ports)
	})
}

func TestWorkerThatNeverReportsIsKilled(t *testing.T) {
	h := newHost(t, conf.Config{conf.SupervisorWorkerStartTimeoutSecs.Name: 1})
	h.assign(h.offer("t", "silent", emptyJar))
	h.untilError("t", "no heartbeat")
}

func TestFrozenWorkerIsReplaced(t *testing.T) {
	h := newHost(t, conf.Config{conf.SupervisorWorkerTimeoutSecs.Name: 3})
	_, pid := h.launch("t", "")
	h.untilNimbusSees("the worker reports", func() bool { return len(h.reports) == 1 && h.reports[0].Stats != nil })
	h.check(syscall.Kill(pid, syscall.SIGSTOP))
	h.untilError("t", "no heartbeat")
	h.untilDead(pid)
	h.numbers("t", "pid", 2)
}

func TestKilledWorkerLeavesNoOrphans(t *testing.T) {
	for _, when := range []string{"watched", "adopted"} {
		t.Run(when, func(t *testing.T) {
			h := newHost(t, nil)
			_, pid := h.launch("t", "parent")
			descendants := h.numbers("t", "descendant", 4)
			if when == "adopted" {
				h.stop()
				h.start()
				h.self()
			}
			h.check(syscall.Kill(pid, syscall.SIGKILL))
			h.untilDead(descendants...)
			h.numbers("t", "descendant", 8)
			h.assign()
			h.until("the files are gone", func() bool { return len(h.files("*/*")) == 0 })
		})
	}
}

func TestRestartAdoptsWorkers(t *testing.T) {
	for _, lost := range []string{"nothing", worker.IdentityFile} {
		t.Run("without "+lost, func(t *testing.T) {
			h := newHost(t, nil)
			work, pid := h.launch("t", "parent")
			descendants := h.numbers("t", "descendant", 4)
			h.stop()
			for _, file := range h.files("workers/*/" + lost) {
				h.check(os.Remove(file))
			}
			work.Directive.Active = false
			h.assign(work)
			h.start()
			h.untilPrinted("t", "active false")
			if pids := h.numbers("t", "pid", 1); len(pids) != 1 || !alive(pid) {
				t.Fatalf("the workers were %v, want only %d", pids, pid)
			}
			h.launch("next", "")
			h.untilDead(append(descendants, pid)...)
			h.untilPrinted("t", "stopped gracefully")
		})
	}
}

func TestAdoptedWorkerIsRestartedWithoutNimbus(t *testing.T) {
	h := newHost(t, nil)
	_, pid := h.launch("t", "")
	h.stop()
	h.locked(func() { h.work.Digest, h.blobs = 0, nil })
	h.start()
	h.self()
	h.check(syscall.Kill(pid, syscall.SIGKILL))
	h.numbers("t", "pid", 2)
}

func TestWorkerWithoutItsDirectoryIsKilled(t *testing.T) {
	h := newHost(t, nil)
	_, pid := h.launch("t", "ignore-sigterm")
	h.stop()
	h.check(os.RemoveAll(h.files("workers/*")[0]))
	h.start()
	h.untilDead(pid)
	h.numbers("t", "pid", 2)
}

func TestProcessWithAReusedIDIsLeftAlone(t *testing.T) {
	h := newHost(t, nil)
	_, pid := h.launch("t", "")
	h.stop()
	h.check(syscall.Kill(pid, syscall.SIGKILL))
	h.untilDead(pid)
	file := h.files("workers/*/" + worker.IdentityFile)[0]
	var id process.Identity
	h.check(localdir.ReadJSON(file, &id))
	// Start times count in ticks of 10 ms. No id is reused that quickly, but this test may get here within one tick.
	h.until("a bystander has started later than the worker", func() bool {
		bystander := exec.Command("sleep", "300")
		bystander.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		h.check(bystander.Start())
		t.Cleanup(func() { _, _ = bystander.Process.Kill(), bystander.Wait() })
		id.Pid = bystander.Process.Pid
		return !id.Alive()
	})
	h.check(localdir.WriteJSON(file, id))

	h.start()
	h.launch("next", "")
	if !alive(id.Pid) {
		t.Error("the bystander was killed")
	}
}

func TestStopCanTakeTheWorkersAlong(t *testing.T) {
	h := newHost(t, conf.Config{conf.SupervisorStopsWorkers.Name: true, conf.SupervisorWorkerShutdownSleepSecs.Name: 1})
	_, pid := h.launch("t", "ignore-sigterm")
	h.stop()
	if alive(pid) {
		t.Error("the worker has outlived its supervisor")
	}
}

func TestRefusals(t *testing.T) {
	h := newHost(t, nil)
	h.self()
	for want, settings := range map[string]conf.Config{
		"another supervisor uses":        nil,
		"asks for containers":            {"storm.resource.isolation.plugin": "DockerManager"},
		"supervisor.slots.ports: item 2": {conf.SupervisorSlotsPorts.Name: []int{6700, 70000}},
	} {
		if err := Run(t.Context(), conf.Merge(h.cfg, settings)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("Run gave %v, want %q", err, want)
		}
	}
}
