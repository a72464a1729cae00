package nimbus

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

// A jstormPeer calls JStorm's port, as a client before 2.0 unless it has asked for the version.
type jstormPeer struct {
	*running
	port *thrift.Client
}

func startJStorm(t *testing.T, more conf.Config) jstormPeer {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, probe.Close())
	n := start(t, newCluster(t), more, conf.Config{conf.Dialect.Name: conf.JStormDialect, conf.NimbusThriftPort.Name: probe.Addr().(*net.TCPAddr).Port})
	n.join()
	p := jstormPeer{n, thrift.NewClient("tcp", probe.Addr().String())}
	t.Cleanup(p.port.Close)
	return p
}

func on[A, R any](p jstormPeer, m thrift.Method[A, R], args A) R {
	p.t.Helper()
	result, err := m.Call(p.t.Context(), p.port, args)
	check(p.t, err)
	return result
}

// submission uploads as JStorm 0.9.4 does: the jar first, and a library beside it.
func (p jstormPeer) submission(jsonConf string) storm.SubmitArgs {
	dir := on(p, jstorm.BeginFileUpload, thrift.Void{})
	for i, location := range []string{dir + "/stormjar-" + path.Base(dir) + ".jar", dir + "/extra.jar"} {
		if i > 0 {
			on(p, jstorm.BeginLibUpload, storm.NameArgs{Name: location})
		}
		on(p, jstorm.UploadChunk, storm.ChunkArgs{Location: location, Chunk: nimbustest.Jar(p.t, "resources/main.py", []byte(jsonConf))})
		on(p, jstorm.FinishFileUpload, storm.LocationArgs{Location: location})
	}
	args := nimbustest.Submission("wc", dir)
	args.JSONConf = `{"topology.workers": 2, "topology.lib.name": ["extra.jar"]` + jsonConf + "}"
	return args
}

// The types of the next two tests have the fields that the generated classes of JStorm 0.9 require, and no others.
func TestClientsOfJStorm096(t *testing.T) {
	type task struct {
		ID        int32      `thrift:"1,required"`
		Component string     `thrift:"2,required"`
		Host      string     `thrift:"3,required"`
		Port      int32      `thrift:"4,required"`
		Uptime    int32      `thrift:"5,required"`
		Errors    []struct{} `thrift:"6,required"`
	}
	type info struct {
		ID      string `thrift:"1,required"`
		Name    string `thrift:"2,required"`
		Uptime  int32  `thrift:"3,required"`
		Workers []struct {
			Port     int32  `thrift:"1,required"`
			Topology string `thrift:"2,required"`
			Tasks    []task `thrift:"3,required"`
		} `thrift:"4,required"`
		Status string `thrift:"5,required"`
		Tasks  []task `thrift:"6,required"`
	}
	type summary struct {
		Supervisors []jstorm.SupervisorSummary `thrift:"1,required"`
		Uptime      int32                      `thrift:"2,required"`
		Topologies  []struct {
			Status  string `thrift:"3,required"`
			Workers int32  `thrift:"6,required"`
			Errors  string `thrift:"7,required"`
		} `thrift:"3,required"`
	}
	p := startJStorm(t, nil)
	id := on(p, jstorm.SubmitTopology, p.submission(""))
	if got := on(p, thrift.NewMethod[storm.IDArgs, info]("getTopologyInfo"), storm.IDArgs{ID: id}); len(got.Workers) != 2 || len(got.Tasks) != 5 || got.Tasks[4].Component != "words" {
		t.Errorf("got %+v", got)
	}
	on(p, jstorm.Rebalance096, storm.RebalanceArgs{Name: "wc", Options: storm.RebalanceOptions{WaitSecs: new(int32(0)), NumWorkers: new(int32(1))}})
	if got := on(p, thrift.NewMethod[thrift.Void, summary]("getClusterInfo"), thrift.Void{}); fmt.Sprint(got.Topologies) != "[{ACTIVE 1 }]" {
		t.Errorf("got %+v", got)
	}
	java := p.submission("")
	java.Name, java.Topology.Bolts["count"] = "java", storm.Bolt{BoltObject: storm.ComponentObject{SerializedJava: []byte("object")}}
	if _, err := jstorm.SubmitTopology.Call(t.Context(), p.port, java); !strings.Contains(fmt.Sprint(err), "jstorm-core:2.2.1") {
		t.Errorf("Java code of 0.9: %v", err)
	}
}

func TestClientsOfJStorm094(t *testing.T) {
	type summary struct {
		Supervisors []struct {
			UsedDisk int32 `thrift:"11,required"`
		} `thrift:"1,required"`
		Topologies []struct {
			CPU   int32  `thrift:"7,required"`
			Group string `thrift:"10,required"`
		} `thrift:"3,required"`
		Used    map[string]map[int32]int32 `thrift:"6,required"`
		ByGroup bool                       `thrift:"7,required"`
	}
	type info struct {
		Tasks []struct {
			Disk   string     `thrift:"6,required"`
			Port   int32      `thrift:"7,required"`
			Errors []struct{} `thrift:"9,required"`
		} `thrift:"4,required"`
	}
	p := startJStorm(t, conf.Config{conf.JStormOldClients.Name: "0.9.4"})
	id := on(p, jstorm.SubmitTopology, p.submission(""))
	cluster, topology := on(p, thrift.NewMethod[thrift.Void, summary]("getClusterInfo"), thrift.Void{}), on(p, thrift.NewMethod[storm.IDArgs, info]("getTopologyInfo"), storm.IDArgs{ID: id})
	if len(cluster.Supervisors) != 1 || len(cluster.Topologies) != 1 || len(topology.Tasks) != 5 || topology.Tasks[0].Port < 6700 {
		t.Errorf("got %+v and %+v", cluster, topology)
	}
}

func TestGrayUpgradeOfJStorm24(t *testing.T) {
	p, name := startJStorm(t, nil), storm.NameArgs{Name: "wc"}
	on(p, jstorm.GetVersion, thrift.Void{})
	id := on(p, jstorm.SubmitTopology, p.submission(""))
	first := p.awaitWork(0).Topologies[0]
	// reach reports every worker as sound until the update is in a phase, and returns the ports that run the first jar.
	reach := func(phase gale.UpdatePhase) (old []int32) {
		until(t, string(phase), func() bool {
			for _, slot := range p.awaitWork(0).Topologies[0].Directive.Assignment.Slots {
				report := gale.WorkerReport{Worker: gale.WorkerID{TopologyID: id, Port: slot.Port, Since: slot.Since}, Stats: &gale.WorkerStats{UptimeSecs: 60}}
				call(p.running, gale.ReportWorkers, gale.ReportArgs{Node: "node", Workers: []gale.WorkerReport{report}})
			}
			return call(p.running, gale.GetUpdate, name).Phase == phase
		})
		work := p.awaitWork(0).Topologies[0]
		for _, slot := range work.Directive.Assignment.Slots {
			own := work.For(slot)
			check(t, errors.Join(p.client.Download(t.Context(), own.Jar, io.Discard), p.client.Download(t.Context(), own.Files[0].Blob, io.Discard)))
			if own.Jar.Version == first.Jar.Version && own.Files[0].Blob.Version == first.Files[0].Blob.Version {
				old = append(old, slot.Port)
			}
		}
		return old
	}
	want := func(step string, old []int32, ports, status string) {
		t.Helper()
		if got := on(p, jstorm.GetTopologyInfoByName, name).Topology.Status; fmt.Sprint(old) != ports || got != status {
			t.Errorf("%s: it is %s, with the first jar on %v", step, got, old)
		}
	}
	if again := on(p, jstorm.SubmitTopology, p.submission(`, "topology.upgrade": true, "topology.upgrade.workers": "host:6701"`)); again != id {
		t.Errorf("the upgrade has the id %s", again)
	}
	want("one worker", reach(gale.UpdatePaused), "[6700]", "UPGRADING")
	refused[*storm.InvalidTopologyException](p.running, storm.Rebalance, storm.RebalanceArgs{Name: "wc"}, "the update of \"wc\" is paused")
	on(p, jstorm.RollbackTopology, name)
	want("the rollback", reach(gale.UpdateDone), "[6700 6701]", "ACTIVE")
	if since := p.awaitWork(0).Topologies[0].Directive.Assignment.Slots[0].Since; since != 1 {
		t.Errorf("the worker that was never upgraded is of epoch %d", since)
	}
	on(p, jstorm.SubmitTopology, p.submission(`, "topology.upgrade": true, "topology.upgrade.worker.num": 1`))
	want("by number", reach(gale.UpdatePaused), "[6701]", "UPGRADING")
	on(p, jstorm.GrayUpgrade, jstorm.UpgradeArgs{Name: "wc", Workers: []string{"host:6700"}})
	want("the same again", reach(gale.UpdatePaused), "[6701]", "UPGRADING")
	on(p, jstorm.CompleteUpgrade, name)
	want("the rest", reach(gale.UpdateDone), "[]", "ACTIVE")
	on(p, jstorm.KillTopologyWithOpts, storm.KillArgs{Name: "wc", Options: storm.KillOptions{WaitSecs: new(int32(0))}})
	if keys := on(p, jstorm.ListBlobs, storm.SessionArgs{}).Keys; len(keys) > 0 {
		t.Errorf("the kill has left %q", keys)
	}
}

func TestJStormsPathsStayInsideTheInboxAndTheBlobs(t *testing.T) {
	p := startJStorm(t, nil)
	outside := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(outside, []byte("kept"), 0o600))
	dir := on(p, jstorm.BeginFileUpload, thrift.Void{})
	for _, path := range []string{"", outside, dir + "/../../../.." + outside, dir + "/lib/../x.jar", dir + "/lib/", dir + "x/lib/a.jar"} {
		_, upload := jstorm.BeginLibUpload.Call(t.Context(), p.port, storm.NameArgs{Name: path})
		_, download := jstorm.BeginFileDownload.Call(t.Context(), p.port, storm.FileArgs{File: path})
		if upload == nil || download == nil {
			t.Errorf("%q: %v, and %v", path, upload, download)
		}
	}
	if text, _ := os.ReadFile(outside); string(text) != "kept" {
		t.Errorf("the file holds %q", text)
	}
}

func TestJStormsMetricsAndOldAssignment(t *testing.T) {
	p := startJStorm(t, nil)
	on(p, jstorm.GetVersion, thrift.Void{})
	id := on(p, jstorm.SubmitTopology, p.submission(`, "use.userdefine.assignment": [{"port": 6701, "componentToNum": {"words": 1, "count": 2}}]`))
	name := "TC@" + id + "@count@3@@sys@Acked"
	number := on(p, jstorm.RegisterMetrics, jstorm.RegisterArgs{ID: id, Metrics: thrift.Set[string]{name}})[name]
	sent := jstorm.MetricInfo{Metrics: map[string]map[int32]jstorm.MetricSnapshot{name: {60: {MetricID: number, LongValue: new(int64(7))}}}}
	on(p, jstorm.UploadTopologyMetrics, jstorm.UploadMetricsArgs{ID: id, Metrics: jstorm.TopologyMetric{TaskMetric: sent}})
	if got := on(p, jstorm.GetTaskMetrics, jstorm.NamedMetricsArgs{ID: id, Name: "count"}).Metrics[name][60]; number <= 0 || got.MetricID != number || *got.LongValue != 7 {
		t.Errorf("got %+v for the number %d", got, number)
	}
	placed := func() (ports []int32) {
		for _, task := range on(p, jstorm.GetTopologyInfoByName, storm.NameArgs{Name: "wc"}).Tasks {
			ports = append(ports, task.Port)
		}
		return ports
	}
	before := fmt.Sprint(placed())
	on(p, jstorm.SubmitTopology, p.submission(`, "use.old.assignment": true, "topology.hot.deploy.enable": true`))
	if after := fmt.Sprint(placed()); after != before || strings.Count(before, "6701") != 3 {
		t.Errorf("the tasks were on %s, and are on %s", before, after)
	}
}
