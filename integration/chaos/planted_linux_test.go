package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/integration/chaos/internal/history"
	"github.com/gale/gale/integration/internal/fixture"
)

// A bug is some edits of gale's source, with a fault that exposes it and the rule that it breaks.
type bug struct {
	edits []edit
	fault string
	rule  history.Rule
}

type edit struct{ file, original, broken string }

// apply returns the file's text with the edit.
func (e edit) apply(t *testing.T) string {
	source, err := os.ReadFile(filepath.Join(fixture.Root(t), e.file))
	fixture.Check(t, err)
	if n := strings.Count(string(source), e.original); n != 1 {
		t.Fatalf("%s has %q %d times: plant the bug in the code as it is now", e.file, e.original, n)
	}
	return strings.Replace(string(source), e.original, e.broken, 1)
}

var bugs = map[string]bug{
	"timeouts_are_acked": {
		[]edit{{"internal/engine/flow/acktracker.go", "t.end(s, s.serial(i), TimedOut)", "t.end(s, s.serial(i), Acked)"}},
		"crash a host", history.NoNumberLost,
	},
	"state_is_not_restored": {
		[]edit{{"worker/internal/task/statefiles.go", "r.store.Adopt(tables)", "r.store.Adopt(tables[:0])"}},
		"kill a worker", history.StateIsExact,
	},
	"acks_do_not_wait_for_checkpoints": {
		[]edit{{"internal/engine/flow/acktracker.go", "!t.holdForCheckpoint(s, root, outcome)", "outcome == Acked || !t.holdForCheckpoint(s, root, outcome)"}},
		"kill a worker", history.NoNumberLost,
	},
	"a_leader_outlives_its_session": {
		[]edit{
			{"internal/cluster/store/election.go", "c.hold(term, connection, changed)", "_ = connection; <-term.Done()"},
			{"internal/cluster/store/zookeeper.go", "if !fenced {", "if fenced = false; !fenced {"},
		},
		expiry, history.OneLeader,
	},
	"strays_are_not_swept": {
		[]edit{{"supervisor/internal/adopt/adopt.go", "filepath.Dir(dir) == root && !kept[dir]", "filepath.Dir(dir) == root && false"}},
		wipe, history.NoOrphan,
	},
}

// build compiles gale with the bug's edits, and returns its path. It uses an overlay, so the source stays unchanged,
// and the test's later builds get the edits too.
func (b bug) build(t *testing.T) string {
	dir, replaced := t.TempDir(), map[string]string{}
	for _, e := range b.edits {
		replaced[filepath.Join(fixture.Root(t), e.file)] = fixture.WriteFile(t, filepath.Join(dir, e.file), e.apply(t))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replaced})
	fixture.Check(t, err)
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -overlay="+fixture.WriteFile(t, dir+"/overlay.json", string(overlay)))
	build := exec.Command("go", "build", "-o", dir+"/gale", "./cmd/gale")
	build.Dir, build.Env = fixture.Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, out)
	}
	return dir + "/gale"
}

// This is quick, so a change that outdates a bug shows before the next run of make chaos.
func TestPlantedBugsFitTheSource(t *testing.T) {
	for _, bug := range bugs {
		for _, e := range bug.edits {
			e.apply(t)
		}
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	fixture.Slow(t, "chaos")
	for name, bug := range bugs {
		t.Run(name, func(t *testing.T) {
			tools := provisionTools(t)
			fixture.Sandbox(t, func() {
				tools.gale = bug.build(t)
				r := startRun(t, tools, lightLoad)
				r.waitTimeout = 20 * time.Second
				// Not every fault hits the process in which the bug would show.
				var found []history.Violation
				for seed, healthy := uint64(0), true; seed < 20 && healthy; seed++ {
					healthy = r.runRound(roundPlan{kinds: []string{bug.fault}, seed: seed, duration: expiryDuration})
					found = r.checkHistory(recoveryBound)
					if i := slices.IndexFunc(found, func(v history.Violation) bool { return v.Rule == bug.rule }); i >= 0 {
						t.Logf("caught after %d faults: %v", seed+1, found[i])
						return
					}
				}
				t.Errorf("nothing was found against %q, only %v", bug.rule, found)
			})
		})
	}
}
