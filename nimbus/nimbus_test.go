package nimbus

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

func TestFromUploadToStatistics(t *testing.T) {
	n := start(t, newCluster(t))
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	jar := nimbustest.Jar(t, "resources/noise", noise)
	args := nimbustest.Submission("词频 wc", n.upload(jar))
	args.Options = &storm.SubmitOptions{InitialStatus: storm.InitiallyInactive}
	call(n, storm.SubmitTopologyWithOpts, args)

	idle := call(n, gale.AwaitWork, gale.AwaitWorkArgs{Node: "node"})
	state := openState(t, n.cfg)
	supervisor := cluster.Supervisor{ID: "node", Host: "host", Ports: []int32{6700, 6701}, Runtimes: []string{cluster.NativeRuntime}, Platform: "linux/arm64"}
	check(t, state.Supervisors.Announce(t.Context(), supervisor, time.Now()))
	work := call(n, gale.AwaitWork, gale.AwaitWorkArgs{Node: "node", Known: idle.Digest, WaitMillis: 60000}).Topologies[0]
	if platforms := call(n, gale.GetPlatforms, thrift.Void{}); work.Directive.Active || !slices.Equal(platforms, []string{"linux/arm64"}) {
		t.Errorf("got %+v on %q", work, platforms)
	}

	var downloaded bytes.Buffer
	if err := n.client.Download(t.Context(), work.Jar, &downloaded); err != nil || !bytes.Equal(downloaded.Bytes(), jar) {
		t.Errorf("the jar came back changed: %v", err)
	}
	if n.client.Download(t.Context(), gale.Blob{Key: work.Jar.Key, Version: 1}, io.Discard) == nil {
		t.Error("another version of the jar was accepted")
	}
	cfg := call(n, storm.GetTopologyConf, storm.IDArgs{ID: work.ID})
	if !strings.Contains(cfg, `"topology.workers":2`) || !strings.Contains(cfg, work.ID) || strings.Contains(cfg, conf.EmbeddedStore.Name) {
		t.Errorf("the configuration is %s", cfg)
	}
	if own := call(n, storm.GetUserTopology, storm.IDArgs{ID: work.ID}).Spouts["words"].Common.JSONConf; own != `{"topology.tasks":1}` {
		t.Errorf("the spout's configuration is %s", own)
	}

	spout := gale.TaskStats{Task: 7, Component: "words", Outputs: []gale.OutputStats{{Stream: "default", Acked: 42}}}
	// Statistics may be larger than the limit on clients' frames.
	spout.Metrics = map[string]float64{strings.Repeat("m", 2<<20): 1}
	worker := gale.WorkerID{TopologyID: work.ID, Port: 6700, Since: 1}
	call(n, gale.ReportWorkers, gale.ReportArgs{Node: "node", Workers: []gale.WorkerReport{{Worker: worker, Stats: &gale.WorkerStats{Tasks: []gale.TaskStats{spout}}}}})
	for _, text := range []string{"first", "second"} {
		check(t, state.Errors.Report(t.Context(), work.ID, "count", storm.ErrorInfo{Error: text}))
	}
	for choice, count := range map[storm.NumErrorsChoice]int{storm.AllErrors: 2, storm.OneError: 1, storm.NoErrors: 0} {
		info := call(n, storm.GetTopologyInfoByNameWithOpts, storm.InfoByNameArgs{Name: args.Name, Options: storm.GetInfoOptions{NumErrChoice: choice}})
		if errs := info.Errors["count"]; len(errs) != count || count > 0 && errs[0].Error != "second" {
			t.Errorf("choice %d gave %v", choice, errs)
		}
		if got := info.Executors[4].Stats.Specific.Spout.Acked[storm.AllTime]["default"]; got != 42 || info.Executors[3].Stats != nil {
			t.Errorf("got %+v", info.Executors)
		}
	}
	if reports := call(n, gale.GetWorkers, gale.GetWorkersArgs{Name: args.Name}); len(reports) != 1 || reports[0].Worker != worker {
		t.Errorf("got %d reports", len(reports))
	}
}

func TestStandbyRedirectsAndTakesOver(t *testing.T) {
	cfg := newCluster(t)
	first := start(t, cfg)
	standby := start(t, cfg, ownDisk(t))
	call(standby, storm.SubmitTopology, standby.submission("wc"))
	if !first.logged("topology submitted") {
		t.Error("the standby's client did not reach the leader")
	}
	direct := thrift.NewClient("tcp", standby.address)
	defer direct.Close()
	if _, err := gale.AwaitWork.Call(t.Context(), direct, gale.AwaitWorkArgs{}); !errors.As(err, new(*gale.Unavailable)) {
		t.Errorf("a standby answered for work with %v", err)
	}

	first.stop()
	until(t, "the standby to serve the topology", func() bool {
		_, err := storm.GetTopologySummaryByName.Call(t.Context(), standby.client, storm.NameArgs{Name: "wc"})
		return err == nil
	})
}

func TestRefusesToStart(t *testing.T) {
	cfg := newCluster(t)
	for key, value := range map[string]any{"nimbus.authorizer": "org.example.ACL", "nimbus.task.timeout.secs": "soon"} {
		if err := Run(t.Context(), conf.Merge(cfg, conf.Config{key: value})); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}

	check(t, openState(t, cfg).Topologies.PutBase(t.Context(), "java-1-1", storm.StormBase{}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	if err := serve(t.Context(), cfg, listener, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "no copy of the blob java-1-1-stormjar.jar") {
		t.Errorf("on Storm's state: %v", err)
	}
}
