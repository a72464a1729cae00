package advice

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func kinds(r Report) (all []Kind) {
	for _, f := range r.Findings {
		all = append(all, f.Kind)
	}
	return all
}

func TestCommandsSurviveTheShell(t *testing.T) {
	words := []string{"scale", "it's $(a) `name`", "a b=2", `{"x":"\n"}`, "*"}
	out, err := exec.Command("sh", "-c", `gale() { printf '%s\0' "$@"; }; `+commandLine(words...)).Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
		t.Errorf("got %q, %v", got, err)
	}
}

// executor has reported ten minutes of 1,000 tuples a second, at so many milliseconds each.
func executor(component string, first, last int32, millis float64) storm.ExecutorSummary {
	input := storm.GlobalStreamID{ComponentID: "spout", StreamID: model.DefaultStream}
	stats := &storm.ExecutorStats{Emitted: map[string]map[string]int64{recent: {model.DefaultStream: 600_000}}}
	if component != "spout" {
		stats.Specific.Bolt = &storm.BoltStats{
			Executed:     map[string]map[storm.GlobalStreamID]int64{recent: {input: 600_000}},
			ExecuteMsAvg: map[string]map[storm.GlobalStreamID]float64{recent: {input: millis}},
		}
	}
	return storm.ExecutorSummary{ExecutorInfo: storm.ExecutorInfo{TaskStart: first, TaskEnd: last}, ComponentID: component, UptimeSecs: 3600, Stats: stats}
}

// pair has shell components, which both kinds of worker can run.
func pair() *model.Topology {
	return &model.Topology{Components: []model.Component{
		{ID: "spout", Role: model.Spout, Kind: model.Shell},
		{ID: "bolt", Role: model.Bolt, Kind: model.Shell, Inputs: []model.Input{{Component: "spout", Stream: model.DefaultStream}}},
	}}
}

// report returns the report of a worker whose bolt has always been busy, and was waiting in so many of ten stack
// samples a second.
func report(secs, waits int64) []gale.WorkerReport {
	clock := secs * int64(time.Second)
	return []gale.WorkerReport{{Stats: &gale.WorkerStats{UptimeSecs: int32(secs), Cores: 4, Tasks: []gale.TaskStats{
		{Task: 1, Component: "bolt", Load: &gale.TaskLoad{ElapsedNanos: clock, Working: clock, StackSamples: 10 * secs, WaitingSamples: waits * secs}, Inputs: []gale.InputStats{{Executed: 100 * secs}}},
		{Task: 2, Component: "spout", Load: &gale.TaskLoad{ElapsedNanos: clock}, Outputs: []gale.OutputStats{{Stream: model.DefaultStream, Emitted: 100 * secs}}},
	}}}}
}

func TestNativeReports(t *testing.T) {
	for want, c := range map[Kind]struct{ secs, waits int64 }{CPUBound: {10, 2}, SlowBolt: {10, 6}, Waiting: {10, 9}, Silent: {0, 0}} {
		snap := NewSnapshot("native", pair(), nil)
		snap.AddWorkerReports(report(100, c.waits), report(100+c.secs, c.waits))
		if r := Diagnose(snap); !slices.Equal(kinds(r), []Kind{want}) {
			t.Errorf("want %s: %v", want, r)
		}
	}
}

func TestNoAdvicePassesTheAuthorsBound(t *testing.T) {
	top := pair()
	top.Components[1].Conf = conf.Config{conf.TopologyMaxTaskParallelism.Name: 1}
	snap := NewSnapshot("native", top, conf.Config{conf.AutoscaleMaxTasks.Name: 8})
	snap.Workers = 1
	snap.AddWorkerReports(report(100, 0), report(110, 0))
	if step, due := new(Scaler).Next(snap); due {
		t.Errorf("it steps: %+v", step)
	}
	if size := PlanFor(snap, 200); size.Command != "" || !strings.Contains(size.String(), `"bolt" needs 3 tasks`) {
		t.Error(size)
	}
	if r := Diagnose(snap); strings.Contains(r.String(), "gale scale") || !strings.Contains(r.String(), "allows it only 1") {
		t.Error(r)
	}
}

func TestJavaTopologies(t *testing.T) {
	for name, c := range map[string]struct {
		acker, bolt float64
		want        []Kind
		says        string
	}{
		"healthy": {0.1, 0.5, nil, `"bolt", works 50%`},
		"ackers":  {0.95, 0.5, []Kind{FewAckers}, "Give it 3 ackers, by topology.acker.executors. It has only 1 task"},
		"bolt":    {0.1, 0.95, []Kind{SlowBolt}, "gale rebalance java -e bolt=3"},
	} {
		t.Run(name, func(t *testing.T) {
			snap := NewSnapshot("java", pair(), nil)
			executors := []storm.ExecutorSummary{executor(model.AckerID, 1, 1, c.acker), executor("bolt", 2, 5, c.bolt), executor("spout", 6, 6, 0)}
			snap.SetPlacement(storm.TopologyInfo{Executors: executors})
			snap.AddExecutorSummaries(executors)
			if r := Diagnose(snap); !slices.Equal(kinds(r), c.want) || !strings.Contains(r.String(), c.says) {
				t.Error(r)
			}
		})
	}
}

func TestEachProblemOfAnEnvironmentIsFoundAlone(t *testing.T) {
	for want, spoil := range map[Kind]func(*Environment){
		"":                   func(*Environment) {},
		NoNimbus:             func(s *Environment) { s.NimbusError = errors.New("refused") },
		ManySlots:            func(s *Environment) { s.Hosts[0].Slots = 9 },
		SharedHost:           func(s *Environment) { s.Nimbuses[0] = "B" },
		ClockSkew:            func(s *Environment) { s.Hosts[1].ClockAheadMillis = -3000 },
		FewDescriptors:       func(s *Environment) { s.Descriptors = 4096 },
		FewPorts:             func(s *Environment) { s.EphemeralInUse = 25000 },
		SlowZooKeeper:        func(s *Environment) { s.ZooKeepers[0].Latency = time.Second },
		ZooKeeperConnections: func(s *Environment) { s.ZooKeepers[0].Connections = 50 },
		InsideInstall:        func(s *Environment) { s.Directories[0].InInstall = true },
		FullDisk:             func(s *Environment) { s.Directories[0].Free = 1 << 30 },
	} {
		s := Environment{
			Nimbuses: []string{"n"}, Hosts: []gale.Host{{Name: "a", Slots: 8, Cores: 8}, {Name: "b", Slots: 4, Cores: 2, ClockAheadMillis: 300}},
			Descriptors: 65536, FirstEphemeral: 32768, LastEphemeral: 60999, EphemeralInUse: 900,
			ZooKeepers:  []ZooKeeper{{Latency: time.Millisecond, Connections: 5, MaxConnections: 60}},
			Directories: []Directory{{Free: 50 << 30, Total: 1 << 40}},
		}
		spoil(&s)
		if r := DiagnoseEnvironment(s); len(r.Findings) > 1 || append(kinds(r), "")[0] != want {
			t.Errorf("want %q: %v", want, r)
		}
	}
}
