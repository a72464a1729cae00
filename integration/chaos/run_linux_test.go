package chaos

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// run is a cluster under its load, with the history so far.
type run struct {
	*cluster
	history history.History
	began   time.Time
	log     *log.Logger
	streams map[string]stream
	// due is how far each stream had to get after the last healing.
	due  map[string]int
	jobs *jobClient
	// leader is the Nimbus that led at the last snapshot.
	leader *daemon
	// waitTimeout bounds the wait for a recovery, and the wait for a steady state.
	waitTimeout time.Duration
	// faultCounts counts the faults by kind.
	faultCounts map[string]int
	// singleFault says that the round under way has one fault.
	singleFault bool
}

// startRun starts a cluster and its streams, and returns once all of them flow. pause is the time between two numbers of a stream.
func startRun(t *testing.T, tools tools, pause time.Duration) *run {
	r := &run{cluster: startCluster(t, tools), began: time.Now(), due: map[string]int{}, faultCounts: map[string]int{}, waitTimeout: time.Minute}
	progress, err := os.Create(r.out + "/progress.log")
	fixture.Check(t, err)
	t.Cleanup(func() { _ = progress.Close() })
	r.log = log.New(progress, "", log.Ltime|log.Lmicroseconds)
	fixture.Until(t, "the supervisors have joined", func() bool {
		summary, err := storm.GetClusterInfo.Call(t.Context(), r.client, thrift.Void{})
		return err == nil && len(summary.Supervisors) == len(r.supervisors)
	})
	r.jobs = newJobClient(r)
	r.streams = map[string]stream{
		"pipelined": r.startAcked("pipelined", "false", pause), "sync": r.startAcked("sync", "true", pause), "ledger": r.startLedger("ledger", pause),
		"stateful": r.startStateful("stateful", pause),
	}
	if r.runtimes != "" {
		r.streams["java"] = r.startJava("java", pause)
	}
	for name, s := range r.streams {
		r.jobs.record(history.Call{Name: name}, nil)
		fixture.Until(t, name+" flows", func() bool { settled, _ := s.progress(); return settled > 0 })
	}
	if _, wrong := r.awaitSteadyState(); len(wrong) > 0 {
		t.Fatalf("before any fault: %v", wrong)
	}
	return r
}

func (r *run) now() time.Duration              { return time.Since(r.began) }
func (r *run) logf(format string, args ...any) { r.log.Printf(format, args...) }
func (r *run) isStream(name string) bool       { return r.streams[name] != nil }

// await reports whether a condition came about in time.
func (r *run) await(holds func() bool) bool {
	for deadline := time.Now().Add(r.waitTimeout); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A roundPlan names the faults that are injected together in one round, and how long they last.
type roundPlan struct {
	kinds    []string
	seed     uint64
	duration time.Duration
	// override replaces the faults of these kinds.
	override fault
}

// planRounds returns a generator of rounds with one to three faults. It uses every kind of fault before it repeats any.
func planRounds(seed uint64) func(atMost int) roundPlan {
	random := rand.New(rand.NewPCG(seed, 0))
	var remaining []string
	return func(atMost int) roundPlan {
		if len(remaining) == 0 {
			remaining = slices.Sorted(maps.Keys(faults))
			random.Shuffle(len(remaining), func(i, j int) { remaining[i], remaining[j] = remaining[j], remaining[i] })
		}
		size := min(1+random.IntN(3), atMost, len(remaining))
		b := roundPlan{kinds: remaining[:size], seed: random.Uint64(), duration: time.Duration(200+random.IntN(7800)) * time.Millisecond}
		// Some rounds are long, so that the back-offs of TCP and of gale reach their longest delays.
		if random.IntN(8) == 0 {
			b.duration = 10*time.Second + 3*b.duration
		}
		remaining = remaining[size:]
		if slices.Contains(b.kinds, expiry) {
			b.duration = max(b.duration, expiryDuration)
		}
		return b
	}
}

// uncheckpointed is the stateful stream's work that no checkpoint covers when a round begins: a checkpoint's interval and duration, and one window.
const uncheckpointed = 3 * time.Second

// runRound injects a round's faults, heals them and waits for the recovery. It reports whether the cluster has recovered.
func (r *run) runRound(b roundPlan) bool {
	var round history.Round
	var heals []func()
	r.singleFault = len(b.kinds) == 1
	struck := r.now()
	stopClient := repeat(callPause, r.jobs.step)
	for i, kind := range b.kinds {
		inject := faults[kind]
		if b.override != nil {
			inject = b.override
		}
		where, heal := inject(r, rand.New(rand.NewPCG(b.seed, uint64(i))))
		if heal != nil {
			heals = append(heals, heal)
		}
		if where != "" {
			r.faultCounts[kind]++
			round.Faults = append(round.Faults, kind+": "+where)
		}
	}
	r.logf("round %d, for %v: %q", len(r.history.Rounds)+1, b.duration, round.Faults)
	time.Sleep(b.duration)
	for _, heal := range heals {
		heal()
	}
	round.Exits = r.restartDaemons()
	// The time that ZooKeeper takes to start and to elect is part of the fault.
	fixture.Until(r.t, "ZooKeeper has a quorum", func() bool { return slices.ContainsFunc(r.zooKeepers, serves) })
	round.Healed = r.now()
	round.Rework = map[string]time.Duration{"stateful": round.Healed - struck + uncheckpointed}
	r.logf("healed")
	watch := r.watchRecovery(round.Healed)
	recovered := r.await(watch.recovered)
	stopClient()
	snapshot, wrong := r.awaitSteadyState()
	// The moves that lead to the steady state may stall a stream once more.
	if recovered {
		watch.raiseTargets()
		recovered = r.await(watch.recovered)
	}
	round.Recovery = watch.end()
	round.Snapshot, round.Exits = snapshot, append(round.Exits, r.restartDaemons()...)
	r.logf("recovered in %v, and at rest after %v: %v %v", round.Recovery, (r.now() - round.Healed).Round(time.Millisecond), wrong, round.Exits)
	r.history.Rounds = append(r.history.Rounds, round)
	return recovered && len(wrong) == 0
}

// awaitSteadyState waits for a snapshot without violations. If none comes in time, it returns the last one.
func (r *run) awaitSteadyState() (snapshot history.Snapshot, wrong []history.Violation) {
	fixture.Until(r.t, "every ZooKeeper serves", r.zooKeepersServe)
	r.await(func() bool {
		snapshot = r.snapshot()
		wrong = history.CheckSnapshot(snapshot, r.jobs.recordedCalls())
		return len(wrong) == 0
	})
	r.jobs.adopt(snapshot)
	return snapshot, wrong
}

// checkHistory completes the history, stores it, and returns its violations.
func (r *run) checkHistory(bound time.Duration) []history.Violation {
	h := &r.history
	h.Calls, h.Log, h.Streams = r.jobs.recordedCalls(), r.committedLog(), nil
	for name, s := range r.streams {
		s.record(h, r.due[name])
	}
	text, err := json.Marshal(h)
	fixture.Check(r.t, err)
	fixture.WriteFile(r.t, r.out+"/history.json", string(text))
	terms, writes := history.Terms(h.Log)
	if writes < len(r.streams) {
		r.t.Errorf("ZooKeeper's log was not understood: it has %d writes of a leader", writes)
	}
	outcomes := map[string]int{}
	for _, call := range h.Calls {
		outcomes[fmt.Sprint(map[bool]string{false: "submit ", true: "kill "}[call.Kill], call.Outcome)]++
	}
	r.report("%d rounds in %v; faults %v", len(h.Rounds), r.now().Round(time.Second), r.faultCounts)
	r.report("numbers %v; calls %v; %d writes by %d leaders", r.due, outcomes, writes, terms)
	violations := history.Check(*h, bound)
	r.logf("violations: %v", violations)
	return violations
}

func (r *run) report(format string, args ...any) {
	r.t.Helper()
	r.t.Logf(format, args...)
	r.logf(format, args...)
}

func (r *run) mustPass(bound time.Duration) {
	for _, violation := range r.checkHistory(bound) {
		r.t.Error(violation)
	}
	if r.t.Failed() {
		r.t.Logf("the history and the logs are in %s", r.out)
	}
}
