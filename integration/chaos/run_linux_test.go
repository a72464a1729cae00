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
	// leader is that of the last census.
	leader *daemon
	// patience bounds the wait for a recovery, and that for the cluster to come to rest.
	patience time.Duration
	// struck counts the faults by kind.
	struck map[string]int
	// single says that the round under way has one fault.
	single bool
}

// startRun returns once all flows. Each stream has pause between two numbers.
func startRun(t *testing.T, tools tools, pause time.Duration) *run {
	r := &run{cluster: startCluster(t, tools), began: time.Now(), due: map[string]int{}, struck: map[string]int{}, patience: time.Minute}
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
	for name, s := range r.streams {
		r.jobs.note(history.Call{Name: name}, nil)
		fixture.Until(t, name+" flows", func() bool { settled, _ := s.progress(); return settled > 0 })
	}
	if _, wrong := r.settle(); len(wrong) > 0 {
		t.Fatalf("before any fault: %v", wrong)
	}
	return r
}

func (r *run) now() time.Duration              { return time.Since(r.began) }
func (r *run) logf(format string, args ...any) { r.log.Printf(format, args...) }
func (r *run) isStream(name string) bool       { return r.streams[name] != nil }

// await reports whether a condition came about in time.
func (r *run) await(holds func() bool) bool {
	for deadline := time.Now().Add(r.patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A blow is the plan of a round: faults that strike together, and how long they last.
type blow struct {
	kinds []string
	seed  uint64
	hold  time.Duration
	// aimed replaces the faults of these kinds.
	aimed fault
}

// deal returns blows of one to three faults, each time through all kinds before any comes again.
func deal(seed uint64) func(atMost int) blow {
	dice := rand.New(rand.NewPCG(seed, 0))
	var deck []string
	return func(atMost int) blow {
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(faults))
			dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		size := min(1+dice.IntN(3), atMost, len(deck))
		b := blow{kinds: deck[:size], seed: dice.Uint64(), hold: time.Duration(200+dice.IntN(7800)) * time.Millisecond}
		// These outlast what TCP and gale's own retries do at first, and meet their longest pauses.
		if dice.IntN(8) == 0 {
			b.hold = 10*time.Second + 3*b.hold
		}
		deck = deck[size:]
		if slices.Contains(b.kinds, expiry) {
			b.hold = max(b.hold, expiryHold)
		}
		return b
	}
}

// uncheckpointed is the work that the stateful stream has in hand as a round begins: a checkpoint's interval, its duration, and a window.
const uncheckpointed = 3 * time.Second

// play runs a round, and reports whether the cluster is fit for another.
func (r *run) play(b blow) bool {
	var round history.Round
	var heals []func()
	r.single = len(b.kinds) == 1
	struck := r.now()
	stopClient := repeat(callPause, r.jobs.step)
	for i, kind := range b.kinds {
		strike := faults[kind]
		if b.aimed != nil {
			strike = b.aimed
		}
		where, heal := strike(r, rand.New(rand.NewPCG(b.seed, uint64(i))))
		if heal != nil {
			heals = append(heals, heal)
		}
		if where != "" {
			r.struck[kind]++
			round.Faults = append(round.Faults, kind+": "+where)
		}
	}
	r.logf("round %d, for %v: %q", len(r.history.Rounds)+1, b.hold, round.Faults)
	time.Sleep(b.hold)
	for _, heal := range heals {
		heal()
	}
	round.Exits = r.revive()
	// The time that ZooKeeper takes to start and to elect is part of the fault.
	fixture.Until(r.t, "ZooKeeper has a quorum", func() bool { return slices.ContainsFunc(r.zooKeepers, serves) })
	round.Healed = r.now()
	round.Rework = map[string]time.Duration{"stateful": round.Healed - struck + uncheckpointed}
	r.logf("healed")
	watch := r.watchRecovery(round.Healed)
	recovered := r.await(watch.recovered)
	stopClient()
	census, wrong := r.settle()
	// Coming to rest may stop a stream once more.
	if recovered {
		watch.demandMore()
		recovered = r.await(watch.recovered)
	}
	round.Recovery = watch.end()
	round.Census, round.Exits = census, append(round.Exits, r.revive()...)
	r.logf("recovered in %v, and at rest after %v: %v %v", round.Recovery, (r.now() - round.Healed).Round(time.Millisecond), wrong, round.Exits)
	r.history.Rounds = append(r.history.Rounds, round)
	return recovered && len(wrong) == 0
}

// settle waits for a census without fault, and else returns the last.
func (r *run) settle() (census history.Census, wrong []history.Violation) {
	fixture.Until(r.t, "every ZooKeeper serves", r.zooKeepersServe)
	r.await(func() bool {
		census = r.census()
		wrong = history.CheckCensus(census, r.jobs.made())
		return len(wrong) == 0
	})
	r.jobs.adopt(census)
	return census, wrong
}

// judge completes the history, stores it, and returns its violations.
func (r *run) judge(bound time.Duration) []history.Violation {
	h := &r.history
	h.Calls, h.Log, h.Streams = r.jobs.made(), r.committedLog(), nil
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
	r.report("%d rounds in %v; faults %v", len(h.Rounds), r.now().Round(time.Second), r.struck)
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
	for _, violation := range r.judge(bound) {
		r.t.Error(violation)
	}
	if r.t.Failed() {
		r.t.Logf("the history and the logs are in %s", r.out)
	}
}
