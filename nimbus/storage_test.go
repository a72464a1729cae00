package nimbus

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/checkpoint"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

func fileWrite(topologyID, dir, name, content string) gale.WriteFileArgs {
	return gale.WriteFileArgs{File: gale.FileArgs{Directory: dir, Name: name}, TopologyID: topologyID, WriteID: rand.Text(), Exclusive: true, Data: []byte(content)}
}

// reportCheckpoint speaks for the workers of a topology.
func (n *running) reportCheckpoint(id string, stats gale.CheckpointStats) {
	n.t.Helper()
	var work gale.TopologyWork
	until(n.t, "the topology's workers", func() bool {
		all := n.awaitWork(0).Topologies
		i := slices.IndexFunc(all, func(w gale.TopologyWork) bool { return w.ID == id })
		if i >= 0 {
			work = all[i]
		}
		return i >= 0
	})
	stats.Location = checkpoint.NimbusScheme + work.Storage.Lineage
	report := gale.ReportArgs{Node: "node"}
	for _, slot := range work.Directive.Assignment.Slots {
		worker := gale.WorkerID{TopologyID: id, Port: slot.Port, Since: slot.Since}
		report.Workers = append(report.Workers, gale.WorkerReport{Worker: worker, Stats: &gale.WorkerStats{UptimeSecs: 1, Checkpoints: &stats}})
	}
	call(n, gale.ReportWorkers, report)
}

// runAndKill leaves checkpoint 7 of a topology, with one file.
func (n *running) runAndKill(name string) (id string) {
	n.t.Helper()
	id = n.submit(name, "{}", nil)
	call(n, gale.WriteFile, fileWrite(id, id, "data/file", "state"))
	n.reportCheckpoint(id, gale.CheckpointStats{ID: 7})
	n.killAtOnce(name)
	return id
}

func (n *running) killAtOnce(name string) {
	n.t.Helper()
	call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: name, Options: atOnce})
	until(n.t, "the kill", func() bool { return call(n, storm.IsTopologyNameAllowed, storm.NameArgs{Name: name}) })
}

func TestASubmitResumesFromTheKilledTopologyOfItsName(t *testing.T) {
	cfg := newCluster(t)
	n := start(t, cfg)
	n.join()
	first := n.runAndKill("wc")
	n.stop()

	n = start(t, cfg)
	n.join()
	n.submit("other", "{}", nil)
	if got := call(n, gale.GetStorage, storm.NameArgs{Name: "other"}); got.Resumes != "" || got.Checkpoint != 0 {
		t.Errorf("another name has %+v", got)
	}
	n.submit("wc", "{}", nil)
	if got := call(n, gale.GetStorage, storm.NameArgs{Name: "wc"}); got.Resumes != first || got.Lineage != first || got.Checkpoint != 7 || got.Generation != 1 {
		t.Errorf("the second has %+v", got)
	}
	n.killAtOnce("wc")
	fresh := n.submit("wc", `{"`+conf.CheckpointFresh.Name+`": true}`, nil)
	if got := call(n, gale.GetStorage, storm.NameArgs{Name: "wc"}); got.Resumes != "" || got.Lineage != fresh || got.Checkpoint != 0 || got.Superseded != checkpoint.NimbusScheme+first {
		t.Errorf("the fresh one has %+v", got)
	}
}

func TestOldCheckpointsAreRemovedAndASubmitSaysSo(t *testing.T) {
	cfg := conf.Merge(newCluster(t), conf.Config{conf.NimbusMonitorFreqSecs.Name: 1})
	n := start(t, cfg)
	n.join()
	old, recent := n.runAndKill("old"), n.runAndKill("recent")
	n.stop()

	state, daysAgo := openState(t, n.cfg), func(days int) int64 { return time.Now().AddDate(0, 0, -days).Unix() }
	ages := map[string]int64{old: daysAgo(31), recent: daysAgo(29)}
	retained, err := state.Checkpoints.AllRetained(t.Context())
	check(t, err)
	for _, r := range retained {
		r.KilledSecs = ages[r.TopologyID]
		check(t, state.Checkpoints.PutRetained(t.Context(), r))
	}
	dirs, err := state.Checkpoints.Directories(t.Context())
	check(t, err)
	for _, f := range dirs {
		f.WrittenSecs = ages[f.Name]
		check(t, state.Checkpoints.PutDirectory(t.Context(), f))
	}

	n = start(t, cfg)
	until(t, "the old folder to go", func() bool { return len(call(n, gale.ListFiles, gale.FileArgs{Directory: old})) == 0 })
	if !call(n, gale.ReadFile, gale.FileArgs{Directory: recent, Name: "data/file"}).Found {
		t.Error("the recent folder has gone too")
	}
	refused[*storm.InvalidTopologyException](n, storm.SubmitTopology, n.submission("old"), "submit with --fresh")
	n.submit("old", `{"`+conf.CheckpointFresh.Name+`": true}`, nil)
}

func TestAStandbyHasEachFileThatWasWritten(t *testing.T) {
	cfg := newCluster(t)
	leader := start(t, cfg)
	standby := start(t, cfg, ownDisk(t))
	id := leader.submit("wc", "{}", nil)
	leader.untilCopies("wc", 2)
	write := fileWrite(id, id, "data/file", "state")
	call(leader, gale.WriteFile, write)
	if !call(leader, gale.WriteFile, write) || call(leader, gale.WriteFile, fileWrite(id, id, "data/file", "rival")) {
		t.Error("a repeated write must succeed, and another of the same file fail")
	}
	leader.stop()
	until(t, "the standby to lead", func() bool {
		_, err := storm.GetClusterInfo.Call(t.Context(), standby.client, thrift.Void{})
		return err == nil
	})
	if got := call(standby, gale.ReadFile, write.File); string(got.Data) != "state" {
		t.Errorf("the standby has %+v", got)
	}
}

func TestAFolderIsItsOwnersAlone(t *testing.T) {
	n := start(t, newCluster(t), authtest.Secured(t))
	alice, bob := n.as("alice"), n.as("bob")
	id, bobs := alice.submit("wc", "{}", nil), bob.submit("own", "{}", nil)
	write := fileWrite(id, id, "data/file", "state")
	call(alice, gale.WriteFile, write)
	for _, killed := range []bool{false, true} {
		if killed {
			alice.killAtOnce("wc")
		}
		refused[*thrift.ApplicationError](bob, gale.ReadFile, write.File, "not authorized")
		refused[*thrift.ApplicationError](bob, gale.ListFiles, write.File, "not authorized")
		refused[*thrift.ApplicationError](bob, gale.RemoveFile, write.File, "not authorized")
		refused[*thrift.ApplicationError](bob, gale.WriteFile, fileWrite(id, id, "data/more", ""), "not authorized")
		refused[*thrift.ApplicationError](bob, gale.WriteFile, fileWrite(bobs, id, "data/more", ""), "not authorized")
		if got := call(alice, gale.ReadFile, write.File); string(got.Data) != "state" {
			t.Errorf("the owner reads %+v", got)
		}
	}
	bobs = bob.submit("wc", "{}", nil)
	if call(bob, gale.GetStorage, storm.NameArgs{Name: "wc"}).Lineage != bobs {
		t.Error("a topology has taken over the state of another user's")
	}
}

func TestSavepointRequestsTakeTurnsAndEndByThemselves(t *testing.T) {
	n := start(t, newCluster(t))
	n.join()
	id := n.submit("wc", "{}", nil)
	n.reportCheckpoint(id, gale.CheckpointStats{ID: 1})
	plain := gale.SavepointArgs{Name: "wc", Request: gale.SavepointRequest{Label: "plain"}}
	stop := gale.SavepointArgs{Name: "wc", Request: gale.SavepointRequest{Label: "stop", Last: true}}
	answer := func(location string) {
		n.reportCheckpoint(id, gale.CheckpointStats{ID: 2, Savepoint: &gale.SavepointResult{Label: n.workOf(id).Savepoint.Label, Location: location}})
	}

	call(n, gale.RequestSavepoint, stop)
	call(n, gale.RequestSavepoint, plain)
	answer("first")
	if !n.workOf(id).Savepoint.Last || call(n, gale.FinishSavepoint, plain).Label != "" {
		t.Error("the second request has taken the first one's turn or result")
	}
	// The client of the first has died.
	until(t, "the second request's turn", func() bool {
		call(n, gale.RequestSavepoint, plain)
		asked := n.workOf(id).Savepoint
		return asked.Label != "" && !asked.Last
	})
	answer("second")
	if call(n, gale.FinishSavepoint, plain).Location != "second" || n.workOf(id).Savepoint.Label != "" {
		t.Error("the second request has not ended with its own result")
	}

	call(n, gale.RequestSavepoint, stop)
	answer("third")
	if call(n, gale.FinishSavepoint, stop).Location != "third" {
		t.Error("the last request has no result")
	}
	if s, err := storm.GetTopologySummary.Call(t.Context(), n.client, storm.IDArgs{ID: id}); err == nil && !strings.EqualFold(s.Status, "killed") {
		t.Errorf("after its last savepoint the topology is %s", s.Status)
	}
}
