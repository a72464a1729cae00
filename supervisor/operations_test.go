package supervisor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/localdir"
	"github.com/gale/gale/supervisor/internal/process"
)

func TestErrorsOutlastTheSupervisor(t *testing.T) {
	t.Run("that stops the worker", func(t *testing.T) {
		h := newHost(t, conf.Config{conf.SupervisorStopsWorkers.Name: true, conf.SupervisorWorkerShutdownSleepSecs.Name: 60})
		h.launch("t", "error-on-stop")
		h.stop()
		h.start()
		h.untilError("t", "last word")
	})
	t.Run("that is away when the worker ends", func(t *testing.T) {
		h := newHost(t, nil)
		_, pid := h.launch("t", "error-on-stop")
		h.stop()
		h.check(syscall.Kill(pid, syscall.SIGTERM))
		h.untilDead(pid)
		h.start()
		h.untilError("t", "last word")
		h.until("the end is reported", func() bool {
			errs, _ := h.state.Errors.Of(t.Context(), "t", "words")
			return len(errs) == 2 && strings.Contains(errs[0].Error, " ended")
		})
	})
	t.Run("that had no time to store them", func(t *testing.T) {
		h := newHost(t, nil)
		h.self()
		h.stop()
		dir := h.files("errors")[0]
		h.check(os.WriteFile(filepath.Join(dir, "1.json"), []byte("{damaged"), 0o600))
		h.check(localdir.WriteJSON(filepath.Join(dir, "2.json"), map[string]any{"topologyId": "t", "port": 1, "errors": []gale.TaskError{
			{Component: strings.Repeat("too long for the store", 200), Message: "refused"}, {Component: "words", Message: "waited"},
		}}))
		h.start()
		h.untilError("t", "waited")
		h.until("none waits", func() bool { return len(h.files("errors/*")) == 0 })
	})
}

func TestHeapOptionBecomesTheMemoryLimit(t *testing.T) {
	h := newHost(t, conf.Config{"worker.childopts": "-Xmx1g -XX:+UseConcMarkSweepGC -Dpassword=secret -Xmx300m"})
	h.assign(h.offer("t", "", h.scriptJar(`echo "limit $GOMEMLIMIT"; sleep 300`, jar.Contents{})))
	if got := h.numbers("t", "limit", 1)[0]; got != 300<<20 {
		t.Errorf("the limit is %d", got)
	}
	log, _ := os.ReadFile(filepath.Join(artifacts.Dir(h.cfg, "t", h.port), artifacts.Stderr))
	if !strings.Contains(string(log), `only a JVM has" options="-XX:+UseConcMarkSweepGC -Dpassword"`) {
		t.Errorf("the log is\n%s", log)
	}
}

func TestARestartedWorkerFindsTheFilesOfItsState(t *testing.T) {
	h := newHost(t, conf.Config{})
	script := `state=$(dirname "$GALE_WORKER_SPEC")/pids/state; mkdir -p "$state"; echo >>"$state/file"; echo "starts $(wc -l <"$state/file")"; exit 1`
	h.assign(h.offer("t", "", h.scriptJar(script, jar.Contents{})))
	if got := h.numbers("t", "starts", 2); got[1] != 2 {
		t.Errorf("got %v", got)
	}
	h.assign()
	h.until("the files are gone", func() bool { return len(h.files("state/*"))+len(h.files("workers/*")) == 0 })
}

func TestLogsOfACrashLoopRotateAndExpire(t *testing.T) {
	h := newHost(t, conf.Config{conf.LogRotationSizeMB.Name: 1})
	dir := artifacts.Dir(h.cfg, "t", h.port)
	h.stop()
	old := filepath.Join(artifacts.Dir(h.cfg, "old", 1), artifacts.Stderr)
	h.check(os.MkdirAll(filepath.Dir(old), 0o700))
	h.check(os.WriteFile(old, nil, 0o600))
	h.check(os.Chtimes(old, time.Time{}, time.Now().AddDate(0, 0, -8)))
	h.start()
	h.assign(h.offer("t", "", h.scriptJar(`seq 200000; exit 1`, jar.Contents{})))
	h.until("one log is rotated and the other gone", func() bool {
		rotated, _ := filepath.Glob(filepath.Join(dir, artifacts.Stdout+".[12].gz"))
		_, err := os.Stat(filepath.Dir(filepath.Dir(old)))
		return len(rotated) == 2 && os.IsNotExist(err)
	})
}

func TestFailedHealthCheckStopsAll(t *testing.T) {
	h := newHost(t, nil)
	_, pid := h.launch("t", "")
	h.stop()
	checks := t.TempDir()
	h.check(os.Symlink("/usr/bin/false", filepath.Join(checks, "disk")))
	err := Run(t.Context(), conf.Merge(h.cfg, conf.Config{conf.HealthCheckDir.Name: checks}))
	if !strings.Contains(fmt.Sprint(err), "disk failed") || alive(pid) {
		t.Errorf("got %v, and the worker is alive: %t", err, alive(pid))
	}
}

func TestAStopDuringTheStartIsNoError(t *testing.T) {
	h := newHost(t, nil)
	h.stop()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	h.check(Run(stopped, h.cfg))
}

func TestStopWorkers(t *testing.T) {
	h := newHost(t, conf.Config{conf.SupervisorWorkerShutdownSleepSecs.Name: 1})
	_, pid := h.launch("t", "ignore-sigterm")
	h.stop()
	if n, err := StopWorkers(t.Context(), h.cfg); n != 1 || err != nil || alive(pid) {
		t.Errorf("got %d, %v, and the worker is alive: %t", n, err, alive(pid))
	}
}

// usage counts what a supervisor could leak.
type usage struct{ descriptors, goroutines, zombies, files int }

// resourceUsage returns the lowest counts that it sees for a while, since calls come and go.
func (h *host) resourceUsage(enough func(usage) bool, timeout time.Duration) usage {
	least := usage{1 << 30, 1 << 30, 1 << 30, 1 << 30}
	for end := time.Now().Add(timeout); !enough(least) && time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		descriptors, _ := os.ReadDir("/proc/self/fd")
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		zombies := slices.DeleteFunc(stats, func(file string) bool {
			stat, _ := os.ReadFile(file)
			return !strings.Contains(string(stat), fmt.Sprintf(") Z %d ", os.Getpid()))
		})
		least = usage{
			min(least.descriptors, len(descriptors)), min(least.goroutines, runtime.NumGoroutine()),
			min(least.zombies, len(zombies)), min(least.files, len(h.files("*/*"))),
		}
	}
	return least
}

// It runs alone, because it counts what the whole process holds.
func TestAThousandRestartsLeakNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	const slots = 10
	h := newSerialHost(t, nil)
	// One slot's workers talk to the supervisor. The others are scripts, which start much faster.
	work := []gale.TopologyWork{h.offer("linked", "", emptyJar), h.offer("script", "", h.scriptJar("echo pid $$; exec sleep 300", jar.Contents{}))}
	slot := work[0].Directive.Assignment.Slots[0]
	var ports []int32
	for len(ports) < slots {
		port, err := process.ProbePort("127.0.0.1:0")
		h.check(err)
		ports = slices.Compact(slices.Sorted(slices.Values(append(ports, int32(port)))))
	}
	var round int64
	restartUntil := func(total int64) {
		for ; (round-1)*slots < total; round++ {
			var all []gale.Slot
			for _, slot.Port = range ports {
				slot.Since = round + 1
				all = append(all, slot)
			}
			work[0].Directive.Assignment = gale.Assignment{Epoch: round + 1, Slots: all[:1]}
			work[1].Directive.Assignment = gale.Assignment{Epoch: round + 1, Slots: all[1:]}
			h.assign(slices.Clone(work)...)
			for i, port := range ports {
				h.port = port
				pids := h.numbers(work[min(i, 1)].ID, "pid", int(round)+1)
				// Every other worker crashes, and the rest are stopped.
				if round%2 == 0 && alive(pids[len(pids)-1]) {
					h.check(syscall.Kill(pids[len(pids)-1], syscall.SIGKILL))
				}
			}
		}
		h.assign()
	}
	restartUntil(10)
	h.until("the files are gone", func() bool { return len(h.files("*/*")) == 0 })
	early := h.resourceUsage(func(usage) bool { return false }, time.Second)
	restartUntil(1000)
	asEarly := func(late usage) bool {
		// The client may have filled its pool of connections to Nimbus, whose ends are here too.
		const pooled = 4
		return late.descriptors <= early.descriptors+2*pooled && late.goroutines <= early.goroutines+pooled && late.zombies <= early.zombies && late.files == 0
	}
	// The wait is shorter than a long poll, whose end would hide a leak.
	late := h.resourceUsage(asEarly, 20*time.Second)
	t.Logf("after 10 restarts %+v, after 1,000 %+v", early, late)
	if !asEarly(late) {
		t.Fail()
	}
}
