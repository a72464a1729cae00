package scale

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	smallCluster = 50 // topologies
	workersEach  = 6
	// timedSubmits are the last ones, made one by one under the full load.
	timedSubmits = 10
	timedLists   = 50
)

var hosts = []string{"127.0.0.1", "127.0.0.2"}

// BenchmarkScale runs twice as many supervisors as topologies, each topology
// with 100 executors. It fails if a median misses its target.
func BenchmarkScale(b *testing.B) {
	for _, topologies := range []int{smallCluster, 1000} {
		b.Run(fmt.Sprint(topologies, "-topologies"), func(b *testing.B) {
			gale, zookeeper := fixture.ShippedGale(b), fixture.ZooKeeper(b)
			fixture.Sandbox(b, func() {
				fixture.StartZooKeeper(b, zookeeper, b.TempDir())
				measure(b, gale, topologies)
			})
		})
	}
}

type harness struct {
	*testing.B
	gale, dir   string
	jar         []byte
	client      *nimbusclient.Client
	state       *cluster.State
	supervisors *simulatedSupervisors
}

func measure(b *testing.B, gale string, topologies int) {
	cfg := conf.Config{conf.NimbusSeeds.Name: hosts, conf.ZooKeeperServers.Name: "127.0.0.1"}
	nodes, err := store.Open(b.Context(), cfg, slog.Default())
	fixture.Check(b, err)
	defer nodes.Close()
	r := harness{B: b, gale: gale, dir: b.TempDir(), client: nimbusclient.New(cfg), state: cluster.New(nodes), supervisors: &simulatedSupervisors{cfg: cfg, started: map[string]int{}}}
	defer r.client.Close()
	fixture.WriteFile(b, filepath.Join(r.dir, "storm.yaml"), "storm.zookeeper.servers: [127.0.0.1]\nstorm.zookeeper.session.timeout: 10000\n")
	r.jar, err = os.ReadFile(fixture.Jar(b, filepath.Dir(fixture.WriteFile(b, filepath.Join(b.TempDir(), "main.py"), "pass"))))
	fixture.Check(b, err)

	supervisors := 2 * topologies
	r.supervisors.filling = make(chan struct{}, fillersAtOnce)
	for i := range supervisors {
		s := cluster.Supervisor{ID: nodeID(i), Host: fmt.Sprintf("host%04d", i), Ports: []int32{6700, 6701, 6702, 6703}, Runtimes: []string{cluster.NativeRuntime}}
		fixture.Check(b, r.state.Supervisors.Announce(b.Context(), s, time.Now()))
	}
	leader := r.startNimbus(0)
	leader.UntilPrinted("leading")
	var filling errgroup.Group
	filling.SetLimit(8)
	for i := timedSubmits; i < topologies; i++ {
		filling.Go(func() error { return r.submit(fmt.Sprint("topology", i)) })
	}
	fixture.Check(b, filling.Wait())

	standby := r.startNimbus(1)
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for i := range supervisors {
		running.Go(func() {
			r.supervisors.supervise(ctx, nodeID(i), time.Duration(i)*5*time.Second/time.Duration(supervisors))
		})
	}
	for round := range fillingRounds + 1 {
		leader.Until("the windows fill", func() bool { return r.supervisors.reports.Load() >= int64((round+1)*supervisors) })
	}
	r.untilCopied(topologies - timedSubmits)

	begun, reports := time.Now(), r.supervisors.reports.Load()
	r.timed("submit", timedSubmits, time.Second, func(i int) error {
		name := fmt.Sprint("topology", i)
		err := r.submit(name)
		r.poll(func() bool { return err != nil || r.supervisors.workersOf(name) == workersEach })
		return err
	})
	r.timed("list", timedLists, 100*time.Millisecond, func(int) error { return r.list(r.client, topologies) })
	r.timed("list-1.x", timedLists, 100*time.Millisecond, func(int) error {
		_, err := storm.GetClusterInfo.Call(ctx, r.client, thrift.Void{})
		return err
	})
	b.ReportMetric(float64(r.supervisors.reports.Load()-reports)/time.Since(begun).Seconds(), "reports/s")
	r.memory(leader)

	leader.Kill()
	r.poll(func() bool {
		winner, _, err := r.state.Nimbuses.Leader(ctx)
		return err == nil && winner.Host != hosts[0]
	})
	r.takeover("takeover-after-expiry", hosts[1], topologies)
	r.startNimbus(0)
	r.untilCopied(topologies)
	standby.Signal(syscall.SIGTERM)
	r.takeover("takeover-after-stop", hosts[0], topologies)
	for i := range topologies {
		if started := r.supervisors.workersOf(fmt.Sprint("topology", i)); started != workersEach {
			b.Fatalf("topology %d has started %d workers, not %d", i, started, workersEach)
		}
	}
}

func nodeID(i int) string { return fmt.Sprintf("%036d", i) }

func (r harness) startNimbus(i int) *fixture.Process {
	cmd := exec.Command(r.gale, "nimbus", "-c", "gale.bind.host="+hosts[i], "-c", "storm.local.dir="+hosts[i])
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "STORM_CONF_DIR="+r.dir)
	p := fixture.Start(r.B, "nimbus "+hosts[i], cmd)
	p.UntilPrinted("listening")
	return p
}

func (r harness) untilCopied(topologies int) {
	fixture.Until(r.B, "the standby has every blob", func() bool {
		summaries, _ := storm.GetTopologySummaries.Call(r.Context(), r.client, thrift.Void{})
		return len(slices.DeleteFunc(summaries, func(s storm.TopologySummary) bool { return s.ReplicationCount < 2 })) == topologies
	})
}

// poll is fixture.Until with a fine step.
func (r harness) poll(holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("waited a minute in vain")
		}
	}
}

// submit makes a chain of a spout and three bolts, with 25 executors each.
func (r harness) submit(name string) (err error) {
	args := storm.SubmitArgs{Name: name, JSONConf: fmt.Sprintf(`{"topology.workers": %d, "topology.acker.executors": 0}`, workersEach)}
	shell := storm.ComponentObject{Shell: &storm.ShellComponent{ExecutionCommand: "python3", Script: "main.py"}}
	common := storm.ComponentCommon{ParallelismHint: new(int32(25)), Streams: map[string]storm.StreamInfo{"default": {OutputFields: []string{"line"}}}}
	args.Topology.Spouts, args.Topology.Bolts = map[string]storm.SpoutSpec{"stage0": {SpoutObject: shell, Common: common}}, map[string]storm.Bolt{}
	for i := range 3 {
		common.Inputs = map[storm.GlobalStreamID]storm.Grouping{{ComponentID: fmt.Sprint("stage", i), StreamID: "default"}: {Shuffle: new(storm.NullStruct)}}
		args.Topology.Bolts[fmt.Sprint("stage", i+1)] = storm.Bolt{BoltObject: shell, Common: common}
	}
	args.UploadedJarLocation, err = r.client.Upload(r.Context(), bytes.NewReader(r.jar))
	if err == nil {
		_, err = storm.SubmitTopology.Call(r.Context(), r.client, args)
	}
	return err
}

func (r harness) list(nimbus thrift.Caller, want int) error {
	summaries, err := storm.GetTopologySummaries.Call(r.Context(), nimbus, thrift.Void{})
	if err == nil && (len(summaries) != want || slices.ContainsFunc(summaries, func(s storm.TopologySummary) bool { return s.NumExecutors != 100 })) {
		err = fmt.Errorf("%d topologies are listed, and there should be %d with 100 executors each", len(summaries), want)
	}
	return err
}

func (r harness) timed(what string, count int, target time.Duration, f func(i int) error) {
	times := make([]time.Duration, count)
	for i := range times {
		begun := time.Now()
		fixture.Check(r.B, f(i))
		times[i] = time.Since(begun)
	}
	slices.Sort(times)
	median := times[count/2]
	r.ReportMetric(median.Seconds()*1000, what+"-ms")
	r.Logf("%s: median %v, longest %v", what, median, times[count-1])
	if median > target {
		r.Errorf("%s misses its target of %v", what, target)
	}
}

// takeover times how long the Nimbus at host needs, from now, to list every topology.
func (r harness) takeover(what, host string, topologies int) {
	direct := thrift.NewClient("tcp", host+":6627")
	defer direct.Close()
	// A new leader first reads all state, for which a large cluster has no target.
	target := time.Second
	if topologies > smallCluster {
		target = time.Minute
	}
	r.timed(what, 1, target, func(int) error {
		r.poll(func() bool { return r.list(direct, topologies) == nil })
		return nil
	})
}

func (r harness) memory(p *fixture.Process) {
	status, err := os.ReadFile(fmt.Sprint("/proc/", p.Pid(), "/status"))
	fixture.Check(r.B, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	fixture.Check(r.B, err)
	r.ReportMetric(float64(peak>>10), "peak-MiB")
	r.Logf("peak resident memory: %d MiB", peak>>10)
	if peak > 1<<20 {
		r.Error("Nimbus has passed 1 GiB")
	}
}
