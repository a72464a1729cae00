package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// nimbusHosts share a port, since nimbus.seeds names none.
var nimbusHosts = []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}

const availableYAML = `
storm.zookeeper.servers: ["127.0.0.1"]
storm.zookeeper.root: "` + clusterRoot + `"
storm.zookeeper.session.timeout: 5000
nimbus.seeds: ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
`

// A submitter submits topologies that wait for slots, and notes those that Nimbus acknowledges.
type submitter struct {
	client *nimbusclient.Client
	jar    []byte

	mu           sync.Mutex
	attempts     int
	acknowledged []string
}

func (s *submitter) submit(ctx context.Context) {
	s.attempts++
	args := storm.SubmitArgs{Name: fmt.Sprint("queued", s.attempts)}
	args.Topology.Spouts = map[string]storm.SpoutSpec{"idle": {SpoutObject: storm.ComponentObject{Shell: &storm.ShellComponent{ExecutionCommand: "cat"}}}}
	var err error
	args.UploadedJarLocation, err = s.client.Upload(ctx, bytes.NewReader(s.jar))
	if err == nil {
		_, err = storm.SubmitTopology.Call(ctx, s.client, args)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.acknowledged = append(s.acknowledged, args.Name)
	}
}

func (s *submitter) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acknowledged)
}

// during calls fault in the middle of a stream of submits, which goes on until Nimbus has acknowledged more.
func (s *submitter) during(t *testing.T, fault func()) {
	before, struck := len(s.names()), make(chan struct{})
	var stream sync.WaitGroup
	stream.Go(func() {
		for i := 0; i < 50 && t.Context().Err() == nil; i++ {
			select {
			case <-struck:
				return
			default:
				s.submit(t.Context())
			}
		}
	})
	fixture.Until(t, "submits are acknowledged", func() bool { return len(s.names()) >= before+2 })
	fault()
	close(struck)
	stream.Wait()
	before = len(s.names())
	fixture.Until(t, "a submit is acknowledged again", func() bool {
		s.submit(t.Context())
		return len(s.names()) > before
	})
}

func TestStandbysTakeOver(t *testing.T) {
	gale, zookeeper, classes := fixture.Gale(t), fixture.ZooKeeper(t), fixture.Storm(t)
	python, scripts := filepath.Join(fixture.Streamparse(t), "python"), stormPyScripts(t)
	fixture.Sandbox(t, func() {
		c := &testCluster{t: t, gale: gale, dir: t.TempDir(), client: nimbusclient.New(conf.Config{conf.NimbusSeeds.Name: nimbusHosts})}
		defer c.client.Close()
		fixture.WriteFile(t, filepath.Join(c.dir, "storm.yaml"), availableYAML)
		fixture.StartZooKeeper(t, zookeeper, t.TempDir())
		relay := startRelay(t, fixture.ZooKeeperAddr)
		nimbuses := map[string]*fixture.Process{}
		startNimbus := func(host string, options ...string) {
			args := []string{"nimbus", "-c", "gale.bind.host=" + host, "-c", "storm.local.dir=" + host}
			nimbuses[host] = fixture.Start(t, "nimbus "+host, c.command(append(args, options...)...))
			nimbuses[host].UntilPrinted("listening")
		}
		untilLeaderOtherThan := func(host string) (leader string) {
			fixture.Until(t, "another Nimbus than "+host+" leads", func() bool {
				info, err := storm.GetClusterInfo.Call(t.Context(), c.client, thrift.Void{})
				if err == nil {
					leader = info.Nimbuses[0].Host
				}
				return err == nil && leader != host
			})
			c.nimbus = nimbuses[leader]
			return leader
		}
		startNimbus(nimbusHosts[0], "-c", "storm.zookeeper.servers="+relay.Addr().String())
		leader := untilLeaderOtherThan("none")
		startNimbus(nimbusHosts[1])
		startNimbus(nimbusHosts[2])
		for i := range c.supervisors {
			name := fmt.Sprint("supervisor", i)
			c.supervisors[i] = fixture.Start(t, name, c.command("supervisor", "-c", "storm.local.dir="+name, "-c", fmt.Sprintf("supervisor.slots.ports=[67%d0]", i)))
		}
		c.untilSupervisors(2)

		// Storm's client knows only a standby, which redirects it to the leader.
		jar, out := jarOfScripts(t, scripts), t.TempDir()
		stock := startStockClient(t, "2.8.3", classes, c.dir, "-Dstorm.jar="+jar, `-Dstorm.options=nimbus.seeds=["127.0.0.3"],topology.min.replication.count=3`)
		stock.run([]string{"jar", "words", python, out}, "succeeded", "")
		words := storm.NameArgs{Name: "words"}
		if copies := ask(c, storm.GetTopologySummaryByName, words).ReplicationCount; copies != 3 {
			t.Errorf("the submit returned with %d copies", copies)
		}
		pids := c.untilWorkerOnEach()
		content, err := os.ReadFile(jar)
		fixture.Check(t, err)
		submits := &submitter{client: c.client, jar: content}

		t.Log("the leader is cut off from ZooKeeper")
		deposed := thrift.NewClient("tcp", leader+":6627")
		defer deposed.Close()
		relay.mute.Store(true)
		if _, err := storm.Deactivate.Call(t.Context(), deposed, words); err == nil {
			t.Error("it acknowledged a change")
		}
		leader = untilLeaderOtherThan(leader)
		relay.mute.Store(false)
		fixture.Until(t, "it is a standby that names the new leader", func() bool {
			named, err := storm.GetLeader.Call(t.Context(), deposed, thrift.Void{})
			return err == nil && named.Host == leader && ask(c, storm.GetTopologySummaryByName, words).ReplicationCount == 3
		})

		t.Log("the leader is killed, and loses its disk")
		submits.during(t, c.nimbus.Kill)
		fixture.Check(t, os.RemoveAll(filepath.Join(c.dir, leader)))
		startNimbus(leader)
		leader = untilLeaderOtherThan(leader)

		t.Log("the leader is stopped")
		submits.during(t, func() { c.nimbus.Signal(syscall.SIGTERM) })
		fixture.Check(t, c.nimbus.Wait())
		untilLeaderOtherThan(leader)

		for _, name := range append(submits.names(), "words") {
			c.nimbus.Until(name+" is whole on both that are left", func() bool {
				return ask(c, storm.GetTopologySummaryByName, storm.NameArgs{Name: name}).ReplicationCount == 2
			})
		}
		// A new leader reads the status from ZooKeeper, where the first leader's change must never have been stored.
		summary := ask(c, storm.GetTopologySummaryByName, words)
		fixture.Check(t, c.client.ReadBlob(t.Context(), summary.ID+"-stormjar.jar", io.Discard))
		if now := c.untilWorkerOnEach(); summary.Status != "ACTIVE" || !slices.Equal(now, pids) {
			t.Errorf("the topology is %s on the workers %v, and had %v", summary.Status, now, pids)
		}
		c.run("deactivate", "words")
		fixture.Until(t, "the spout hears of the last leader's change", func() bool {
			journal, _ := os.ReadFile(filepath.Join(out, "spout"))
			return bytes.Contains(journal, []byte("deactivate"))
		})
	})
}
