package nimbus

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestEveryMethodIsServedAndSurvivesEmptyArguments(t *testing.T) {
	n := start(t, newCluster(t))
	if count := len(storm.NimbusMethods()); count != 56 {
		t.Errorf("%d methods are declared", count)
	}
	for _, m := range storm.NimbusMethods() {
		err := n.client.Invoke(t.Context(), m, thrift.Void{}, reflect.New(m.Result).Interface())
		failure, undeclared := errors.AsType[*thrift.ApplicationError](err)
		if undeclared && failure.Kind != thrift.InternalError || errors.As(err, new(*thrift.ConnectionError)) || n.logged("panic") {
			t.Errorf("%s: %v", m.Name, err)
		}
		// Each call that can say so must, of a topology that does not exist.
		if slices.Contains(m.Throws, reflect.TypeFor[*storm.NotAliveException]()) && !errors.As(err, new(*storm.NotAliveException)) {
			t.Errorf("%s: got %v, want a NotAliveException", m.Name, err)
		}
	}
}

func TestNamesAndIDsFindTheSameTopology(t *testing.T) {
	n, name := start(t, newCluster(t), conf.Config{"mine": 1.0}), storm.NameArgs{Name: "wc"}
	free := call(n, storm.IsTopologyNameAllowed, name)
	call(n, storm.SubmitTopology, n.submission(name.Name))
	wantText(t, "true false false", free, call(n, storm.IsTopologyNameAllowed, name), call(n, storm.IsTopologyNameAllowed, storm.NameArgs{Name: "a.b"}))
	call(n, storm.KillTopology, name)
	id := storm.IDArgs{ID: call(n, storm.GetTopologySummaryByName, name).ID}
	wantText(t, "KILLED KILLED KILLED KILLED KILLED", call(n, storm.GetTopologySummary, id).Status, call(n, storm.GetTopologySummaries, thrift.Void{})[0].Status,
		call(n, storm.GetTopologyInfoByName, name).Status, call(n, storm.GetTopologyInfoWithOpts, storm.InfoArgs{ID: id.ID}).Status,
		call(n, storm.GetClusterInfo, thrift.Void{}).Topologies[0].Status)
	wantText(t, "1 3", len(call(n, storm.GetUserTopology, id).Bolts), len(call(n, storm.GetTopology, id).Bolts))
	if cfg := call(n, storm.GetNimbusConf, thrift.Void{}); !strings.Contains(cfg, `"mine":1.0`) {
		t.Errorf("the configuration is %s", cfg)
	}
}

func TestTheManualNamesEveryMethodAndOnlyRealTests(t *testing.T) {
	manual, err := os.ReadFile("../docs/compatibility.md")
	check(t, err)
	for _, m := range storm.NimbusMethods() {
		if !bytes.Contains(manual, []byte("`"+m.Name+"`")) {
			t.Errorf("%s is missing", m.Name)
		}
	}
	var sources []byte
	for dirs := "../"; len(dirs) < len("../*/*/*/*/*/"); dirs += "*/" {
		paths, _ := filepath.Glob(dirs + "*_test.go")
		for _, path := range paths {
			source, err := os.ReadFile(path)
			check(t, err)
			sources = append(sources, source...)
		}
	}
	for _, name := range regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(string(manual), -1) {
		if !bytes.Contains(sources, []byte("func "+name+"(")) {
			t.Errorf("there is no %s", name)
		}
	}
}

func TestControlsReachTheSupervisorAndOutlastNimbus(t *testing.T) {
	cfg := newCluster(t)
	n := start(t, cfg)
	n.join()
	args := n.submission("wc")
	args.JSONConf = `{"topology.workers": 2, "topology.submitter.user": "alice"}`
	args.Options = &storm.SubmitOptions{InitialStatus: storm.InitiallyActive, Creds: &storm.Credentials{Creds: map[string]string{"a": "1", "b": "1"}}}
	call(n, storm.SubmitTopologyWithOpts, args)
	work := n.awaitWork(0)
	id := work.Topologies[0].ID
	pushed := func(thrift.Void) {
		t.Helper()
		work = n.awaitWork(work.Digest)
	}
	levels := func(logger string, action storm.LogLevelAction, level string, secs int32) storm.LogConfigArgs {
		changes := map[string]storm.LogLevel{logger: {Action: action, TargetLogLevel: level, ResetLogLevelTimeoutSecs: secs}}
		return storm.LogConfigArgs{Name: id, Config: storm.LogConfig{NamedLoggerLevel: changes}}
	}
	profile := func(port int64, action storm.ProfileAction, stamp int64) storm.ProfilerArgs {
		return storm.ProfilerArgs{ID: id, ProfileRequest: storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: "host", Port: []int64{port}}, Action: action, TimeStamp: stamp}}
	}

	begun := time.Now()
	pushed(call(n, storm.SetLogConfig, levels("ROOT", storm.UpdateLevel, "DEBUG", 60)))
	pushed(call(n, storm.SetLogConfig, levels("brief", storm.UpdateLevel, "WARN", 0)))
	pushed(call(n, storm.SetLogConfig, levels("brief", storm.RemoveLevel, "", 0)))
	pushed(call(n, storm.UploadNewCredentials, storm.CredentialsArgs{Name: "wc", Creds: storm.Credentials{Creds: map[string]string{"b": "2"}, TopoOwner: "alice"}}))
	pushed(call(n, storm.Debug, storm.DebugArgs{Name: "wc", Enable: true, SamplingPercentage: 250}))
	pushed(call(n, storm.Debug, storm.DebugArgs{Name: "wc", Component: "count", Enable: true, SamplingPercentage: 5}))
	pushed(call(n, storm.Debug, storm.DebugArgs{Name: "wc", Component: "count"}))
	pushed(call(n, storm.SetWorkerProfiler, profile(6700, storm.DumpHeap, 1)))
	pushed(call(n, storm.SetWorkerProfiler, profile(6701, storm.DumpStacks, 1)))
	pushed(call(n, storm.SetWorkerProfiler, profile(6701, storm.DumpStacks, 2)))
	call(n, gale.FinishProfile, profile(6701, storm.DumpStacks, 1))
	pushed(call(n, gale.FinishProfile, profile(6700, storm.DumpHeap, 1)))

	type undeclared = *thrift.ApplicationError
	refused[undeclared](n, storm.SetLogConfig, levels("", storm.UpdateLevel, "INFO", 0), "ROOT")
	refused[undeclared](n, storm.SetLogConfig, levels("ROOT", storm.UpdateLevel, "LOUD", 0), "no log level")
	refused[undeclared](n, storm.Debug, storm.DebugArgs{Name: "wc", Component: "typo"}, "no component")
	refused[undeclared](n, storm.Debug, storm.DebugArgs{Name: "wc", SamplingPercentage: math.NaN()}, "not a number")
	refused[undeclared](n, storm.SetWorkerProfiler, profile(1, storm.DumpHeap, 1), "no worker")
	refused[undeclared](n, storm.SetWorkerProfiler, profile(6700, 9, 1), "no action")
	refused[*storm.AuthorizationException](n, storm.UploadNewCredentials, storm.CredentialsArgs{Name: "wc", Creds: storm.Credentials{TopoOwner: "bob"}}, "belongs to")

	n.stop()
	n = start(t, cfg)
	if again := n.awaitWork(0); !reflect.DeepEqual(again, work) {
		t.Errorf("a restart turned %+v into %+v", work, again)
	}
	top := work.Topologies[0]
	if ends := top.LogLevels["ROOT"].ResetLogLevelTimeoutEpoch; len(top.LogLevels) != 1 || ends < begun.Add(time.Minute).UnixMilli() ||
		!reflect.DeepEqual(call(n, storm.GetLogConfig, storm.NameArgs{Name: id}).NamedLoggerLevel, top.LogLevels) {
		t.Errorf("the levels are %+v", top.LogLevels)
	}
	whole, count := top.Debug[id], top.Debug["count"]
	if got := fmt.Sprint(top.Credentials, *whole.Enable, *whole.SamplingPct, *count.Enable, *count.SamplingPct, top.Profiles); got != "map[a:1 b:2] true 100 false 5 [{{host [6701]} JSTACK_DUMP 2}]" {
		t.Errorf("the controls are %s", got)
	}
	for component, want := range map[string]int{"count": 1, "words": 0} {
		if got := call(n, storm.GetComponentPendingProfileActions, storm.PendingProfilesArgs{ID: id, ComponentID: component, Action: storm.DumpStacks}); len(got) != want {
			t.Errorf("%s waits for %v", component, got)
		}
	}
}

// reportRates has each task do 10 tuples a second for an hour, and 100 for ten minutes more. A tuple takes a bolt 2 ms.
func (n *running) reportRates(top gale.TopologyWork) {
	for uptime := int64(60); uptime <= 4200; uptime += 60 {
		done, report := 10*uptime+90*max(uptime-3600, 0), gale.ReportArgs{Node: "node"}
		tasks := []gale.TaskStats{{
			Task: 7, Component: "words", Latency: gale.Histogram{Count: done, SumNanos: done * 8e6},
			Outputs: []gale.OutputStats{{Stream: "default", Emitted: 4 * done, Transferred: 4 * done, Acked: 3 * done, TimedOut: done}},
		}}
		for task := int32(3); task <= 6; task++ {
			tasks = append(tasks, gale.TaskStats{
				Task: task, Component: "count", Latency: gale.Histogram{Count: done, SumNanos: done * 2e6},
				Inputs: []gale.InputStats{{Component: "words", Stream: "default", Executed: done, Acked: done}, {Component: "__system", Stream: "__tick", Executed: 1}},
			})
		}
		for _, slot := range top.Directive.Assignment.Slots {
			worker := gale.WorkerID{TopologyID: top.ID, Port: slot.Port, Since: slot.Since}
			report.Workers = append(report.Workers, gale.WorkerReport{Worker: worker, Stats: &gale.WorkerStats{UptimeSecs: int32(uptime), Tasks: tasks}})
		}
		call(n, gale.ReportWorkers, report)
	}
}

func wantText(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestPagesShowWindowedStatistics(t *testing.T) {
	n := start(t, newCluster(t))
	n.join()
	call(n, storm.SubmitTopology, n.submission("wc"))
	top := n.awaitWork(0).Topologies[0]
	empty := call(n, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: top.ID})
	wantText(t, "0 4", empty.TopologyStats.WindowToAcked["600"], empty.IDToBoltAggStats["count"].CommonStats.NumTasks)
	n.reportRates(top)
	check(t, openState(t, n.cfg).Errors.Report(t.Context(), top.ID, "count", storm.ErrorInfo{Error: "oops"}))

	page := call(n, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: top.ID, Window: "600"})
	count, sums := page.IDToBoltAggStats["count"], page.TopologyStats
	wantText(t, "map[10800:288000 600:180000 86400:288000 :all-time:288000] 60000 8", sums.WindowToAcked, sums.WindowToFailed["600"], sums.WindowToCompleteLatenciesMs["600"])
	wantText(t, "{2 2 240000 0.2} oops 1", *count.SpecificStats.Bolt, count.LastError.Error, len(page.IDToBoltAggStats))
	wantText(t, "240000 4200 map[count:2 words:1]", page.IDToSpoutAggStats["words"].CommonStats.Emitted, page.Workers[0].UptimeSecs, page.Workers[0].ComponentToNumTasks)
	system := call(n, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: top.ID, IsIncludeSys: true}).IDToBoltAggStats
	wantText(t, "384004 2", system["count"].SpecificStats.Bolt.Executed, system["__acker"].CommonStats.NumTasks)

	bolt := call(n, storm.GetComponentPageInfo, storm.ComponentPageArgs{TopologyID: top.ID, ComponentID: "%63ount", Window: "600"})
	input := bolt.GSIDToInputStats[storm.GlobalStreamID{ComponentID: "words", StreamID: "default"}]
	wantText(t, "240000 384000 120000 1 oops", input.CommonStats.Acked, bolt.WindowToStats[storm.AllTime].CommonStats.Acked,
		bolt.ExecStats[1].Stats.CommonStats.Acked, len(bolt.GSIDToInputStats), bolt.Errors[0].Error)
	spout := call(n, storm.GetComponentPageInfo, storm.ComponentPageArgs{TopologyID: top.ID, ComponentID: "words", Window: "600"})
	wantText(t, "2 60000", spout.ComponentType, spout.SIDToOutputStats["default"].CommonStats.Failed)
	wantText(t, "240000", call(n, storm.GetTopologyInfo, storm.IDArgs{ID: top.ID}).Executors[4].Stats.Emitted["600"]["default"])

	refused[*thrift.ApplicationError](n, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: top.ID, Window: "60"}, "use one of :all-time, 600")
	refused[*thrift.ApplicationError](n, storm.GetComponentPageInfo, storm.ComponentPageArgs{TopologyID: top.ID, ComponentID: "typo"}, "no component")
}

func TestPagesShowResources(t *testing.T) {
	pools := map[string]any{"alice": map[string]any{"cpu": 100, "memory": 1000}, "idle": map[string]any{"cpu": 1}}
	n := start(t, newCluster(t), conf.Config{conf.StormScheduler.Name: "resource-aware", conf.UserPools.Name: pools})
	n.join()
	args := n.submission("wc")
	args.JSONConf = `{"topology.submitter.user": "alice", "topology.acker.executors": 0}`
	call(n, storm.SubmitTopology, args)

	owners := call(n, storm.GetOwnerResourceSummaries, storm.OwnerArgs{})
	alice := owners[0]
	wantText(t, "2 3 5 384 384 616 70", len(owners), alice.TotalExecutors, alice.TotalTasks, alice.RequestedTotalMemory, alice.MemoryUsage,
		*alice.MemoryGuaranteeRemaining, *alice.CPUGuaranteeRemaining)
	stranger := call(n, storm.GetOwnerResourceSummaries, storm.OwnerArgs{Owner: "bob"})
	wantText(t, "1 0 <nil>", len(stranger), stranger[0].TotalTopologies, stranger[0].CPUGuarantee)
	for _, pick := range []storm.SupervisorPageArgs{{ID: "node"}, {Host: "host"}} {
		page := call(n, storm.GetSupervisorPageInfo, pick)
		s, w := page.SupervisorSummaries[0], page.WorkerSummaries[0]
		wantText(t, "384 30 4096 4096 wc 384", s.UsedMem, s.UsedCPU, s.TotalResources[cluster.Memory],
			s.TotalResources[conf.SupervisorMemoryCapacityMB.Name], w.TopologyName, w.AssignedMemOnHeap)
	}
}

func TestHistoryShowsEachUserTheirTopologies(t *testing.T) {
	me, err := user.Current()
	check(t, err)
	group, err := user.LookupGroupId(me.Gid)
	if err != nil {
		t.Skip("this user's group has no name:", err)
	}
	cfg := conf.Merge(newCluster(t), conf.Config{conf.NimbusAdmins.Name: "an admin"})
	n := start(t, cfg)
	for _, c := range []struct{ name, conf string }{
		{"dead", `{"topology.submitter.user": "an owner", "logs.users": ["a reader"]}`},
		{"live", `{"topology.submitter.user": "an owner", "topology.groups": ["` + group.Name + `"]}`},
	} {
		args := n.submission(c.name)
		args.JSONConf = c.conf
		call(n, storm.SubmitTopology, args)
	}
	call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: "dead", Options: atOnce})
	n.stop()
	n = start(t, cfg)
	for name, want := range map[string]string{"": "dead live", "an admin": "dead live", "an owner": "dead live", "a reader": "dead", me.Username: "live", "a stranger": ""} {
		var names []any
		for _, id := range call(n, storm.GetTopologyHistory, storm.UserArgs{User: name}).TopoIDs {
			names = append(names, id[:4])
		}
		wantText(t, want, names...)
	}
}

func TestCallsOfStormsSupervisors(t *testing.T) {
	n := start(t, newCluster(t))
	n.join()
	call(n, storm.SubmitTopology, n.submission("wc"))
	id := n.awaitWork(0).Topologies[0].ID
	assignment := call(n, storm.GetSupervisorAssignments, storm.NodeArgs{Node: "node"}).StormAssignment[id]
	idle := call(n, storm.GetSupervisorAssignments, storm.NodeArgs{Node: "other"}).StormAssignment
	wantText(t, "map[node:host] 5 2 true", assignment.NodeHost, len(assignment.ExecutorNodePort), len(assignment.WorkerResources), idle != nil && len(idle) == 0)

	metrics := storm.WorkerMetrics{TopologyID: id, Hostname: "host", Port: 6701}
	metrics.MetricList.Metrics = []storm.WorkerMetricPoint{{MetricName: "memory", MetricValue: 12}}
	call(n, storm.ProcessWorkerMetrics, storm.MetricsArgs{Metrics: metrics})
	metrics.MetricList.Metrics[0].MetricName = strings.Repeat("m", 257)
	refused[*thrift.ApplicationError](n, storm.ProcessWorkerMetrics, storm.MetricsArgs{Metrics: metrics}, "256 bytes")
	report := call(n, gale.GetWorkers, gale.GetWorkersArgs{Name: "wc"})[0]
	wantText(t, "6701 map[memory:12]", report.Worker.Port, report.Measured)
}
