package slot

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

var (
	a, b   = Job{"a", 1}, Job{"a", 2}
	limits = Timeouts{Start: 120 * time.Second, Heartbeat: 30 * time.Second, Grace: 3 * time.Second}
)

type scenario struct {
	Machine
	t   *testing.T
	now time.Time
}

func launched(t *testing.T) *scenario {
	s := &scenario{t: t, now: time.Unix(1, 0)}
	s.Want(a)
	s.expect(0, Launch)
	s.Started(s.now, a, limits)
	return s
}

// expect follows the machine's waits, and checks its next action and the time to it.
func (s *scenario) expect(after time.Duration, want Action) {
	s.t.Helper()
	start := s.now
	got, wake := s.Next(s.now)
	if got == Wait && !wake.IsZero() {
		s.now = wake
		got, _ = s.Next(s.now)
	}
	if got != want || s.now.Sub(start) != after {
		s.t.Fatalf("got action %d after %v, want %d after %v", got, s.now.Sub(start), want, after)
	}
}

func (s *scenario) end(wantFailed bool) {
	s.t.Helper()
	if s.Ended(s.now) != wantFailed {
		s.t.Fatalf("Ended did not report %t", wantFailed)
	}
}

func TestRestartsBackOffUntilAWorkerLasts(t *testing.T) {
	s := launched(t)
	for _, millis := range []int{250, 500, 1000, 2000, 4000, 5000, 5000} {
		s.end(true)
		s.expect(time.Duration(millis)*time.Millisecond, Launch)
		s.Started(s.now, a, limits)
	}
	s.now = s.now.Add(stableAfter)
	s.end(true)
	s.expect(0, Launch)
}

func TestNewJobSkipsTheBackOff(t *testing.T) {
	s := launched(t)
	s.end(true)
	s.Want(b)
	s.expect(0, Launch)
}

func TestHeartbeatTimeout(t *testing.T) {
	s := launched(t)
	s.expect(limits.Start, KillTimedOut)
	s = launched(t)
	s.Heartbeat(s.now)
	s.expect(limits.Heartbeat, KillTimedOut)
	s.end(true)
}

func TestReplacementWaitsForTheOldWorker(t *testing.T) {
	s := launched(t)
	s.Want(b)
	s.expect(0, Terminate)
	s.Heartbeat(s.now)
	s.expect(limits.Grace, Kill)
	s.expect(0, Wait)
	s.end(false)
	s.expect(0, Launch)
	s.Want(Job{})
	s.expect(0, Abort)
	s.end(false)
	s.expect(0, Wait)
}

func TestNeverTwoWorkersAndAlwaysTheWantedOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Machine
		var wanted, job Job
		var inLaunch, alive, doomed bool
		now := time.Unix(1, 0)
		end := func() { m.Ended(now); inLaunch, alive, doomed = false, false, false }
		start := func() { m.Started(now, job, limits); inLaunch, alive, doomed = false, true, false }
		step := func() {
			switch action, _ := m.Next(now); action {
			case Launch:
				if inLaunch || alive {
					t.Fatal("a second launch")
				}
				job, inLaunch = wanted, true
			case Abort, Terminate, Kill, KillTimedOut:
				if action == Abort && !inLaunch || action != Abort && !alive {
					t.Fatalf("action %d has no object", action)
				}
				doomed = true
			}
		}
		for _, event := range rapid.SliceOf(rapid.IntRange(0, 5)).Draw(t, "events") {
			switch {
			case event < 3:
				wanted = []Job{{}, a, b}[event]
				m.Want(wanted)
			case event == 3 && inLaunch:
				start()
			case event == 4 && (inLaunch || alive):
				end()
			default:
				now = now.Add(time.Minute)
			}
			step()
		}
		for range 6 {
			now = now.Add(restartBackoff.Max)
			m.Heartbeat(now)
			step()
			if doomed {
				end()
			} else if inLaunch {
				start()
			}
		}
		if alive != (wanted != Job{}) || alive && job != wanted {
			t.Fatalf("want %v; the slot has %v, alive: %t", wanted, job, alive)
		}
	})
}

func TestAHeartbeatDuringTheLaunchEndsTheStartTimeout(t *testing.T) {
	now, job := time.Unix(1, 0), Job{TopologyID: "t", Since: 1}
	for heard, want := range map[bool]time.Duration{false: limits.Start, true: limits.Heartbeat} {
		var m Machine
		m.Want(job)
		m.Next(now)
		if heard {
			m.Heartbeat(now)
		}
		m.Started(now, job, limits)
		if _, deadline := m.Next(now); deadline.Sub(now) != want {
			t.Errorf("heard is %t, and the worker has %v", heard, deadline.Sub(now))
		}
	}
}
