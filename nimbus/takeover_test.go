package nimbus

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/nimbustest"
)

// Storm 2.4 takes a file's time for a blob's version, and restarts the workers when that changes.
func TestTakesOverAndFollowsStorm24(t *testing.T) {
	const id, written = "old-1-1", 1_600_000_000_123
	cfg, ctx := newCluster(t), t.Context()
	nodes := openStore(t, cfg)
	put := func(path string, v any) {
		data, err := stormwire.Encode(v)
		check(t, errors.Join(err, nodes.Put(ctx, path, data)))
	}
	fileOf := func(key string) string {
		return filepath.Join(conf.StormLocalDir.Get(cfg), "blobs", stormwire.BlobDirectory("data_"+key), "data")
	}
	putBlob := func(key string, content []byte, sequence uint32) {
		file := fileOf(key)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.RemoveAll(file), os.WriteFile(file, content, 0o644),
			os.Chtimes(file, time.Time{}, time.UnixMilli(written+int64(sequence))),
			nodes.Put(ctx, "/blobstoremaxkeysequencenumber/"+key, binary.BigEndian.AppendUint32(nil, sequence))))
	}
	place := func(port int32) storm.Assignment {
		slot := gale.Slot{Node: "node", Host: "host", Port: port, Executors: []model.Executor{{First: 1, Last: 1}, {First: 2, Last: 2}}}
		slot.Resources = &storm.WorkerResources{MemOnHeap: new(333.0), SharedResources: map[string]float64{"x": 1}}
		a := cluster.Assignment{Assignment: gale.Assignment{Slots: []gale.Slot{slot}}, StartSecs: []int64{5}}.Storm("owner", conf.StormLocalDir.Get(cfg))
		put("/assignments/"+id, a)
		return a
	}
	code, codeErr := stormwire.Encode(storm.StormTopology{StormVersion: "2.4.0", Spouts: map[string]storm.SpoutSpec{
		"s": {SpoutObject: storm.ComponentObject{SerializedJava: []byte("object")}},
	}})
	own, confErr := stormwire.EncodeConf(conf.Config{conf.TopologyBlobstoreMap.Name: map[string]any{"words": map[string]any{}}})
	check(t, errors.Join(codeErr, confErr))
	blobs := map[string][]byte{
		stormwire.JarKey(id): nimbustest.Jar(t, "A.class", nil), stormwire.CodeKey(id): code, stormwire.ConfKey(id): own,
		"words": []byte("first"), stormwire.JarKey("dead-1-1"): []byte("of no live topology"),
	}
	for key, content := range blobs {
		putBlob(key, content, 1)
	}
	put("/supervisors/node", storm.SupervisorInfo{Hostname: "host", Meta: []int64{6700, 6701}, Version: "2.4.0"})
	put("/storms/"+id, storm.StormBase{Name: "old", Status: storm.Active, NumWorkers: 1, Owner: "owner"})
	check(t, nodes.Put(ctx, "/unknown", []byte("kept")))

	lead := func(want storm.Assignment, wordsVersion int64, words string) gale.Slot {
		t.Helper()
		n := start(t, cfg)
		defer n.stop()
		if diff := cmp.Diff(want, call(n, storm.GetSupervisorAssignments, storm.NodeArgs{Node: "node"}).StormAssignment[id]); diff != "" {
			t.Errorf("-Storm's +gale's:\n%s", diff)
		}
		for key, want := range map[string]int64{stormwire.JarKey(id): written + 1, "words": wordsVersion} {
			until(t, "the blob to lie where Storm looks", func() bool { link, _ := os.Readlink(fileOf(key)); return link != "" })
			info, err := os.Stat(fileOf(key))
			check(t, err)
			meta, download := call(n, storm.GetBlobMeta, storm.KeyArgs{Key: key}), call(n, storm.BeginBlobDownload, storm.KeyArgs{Key: key})
			if meta.Version != want || download.Version != want || info.ModTime().UnixMilli() != want {
				t.Errorf("%s has the versions %d, %d and %d, want %d", key, meta.Version, download.Version, info.ModTime().UnixMilli(), want)
			}
		}
		var content strings.Builder
		work := n.awaitWork(0).Topologies[0]
		check(t, n.client.Download(ctx, work.Files[0].Blob, &content))
		if content.String() != words || work.Runtime != "storm@2.4.0" {
			t.Errorf("the work has the blob %q and the runtime %q", &content, work.Runtime)
		}
		return work.Directive.Assignment.Slots[0]
	}
	first := lead(place(6700), written+1, "first")
	if again := lead(place(6700), written+1, "first"); again.Since != first.Since {
		t.Errorf("the worker of epoch %d is replaced by one of %d", first.Since, again.Since)
	}
	// Storm leads for a while.
	putBlob("words", []byte("second"), 2)
	lead(place(6701), written+2, "second")

	_, nodeErr := nodes.Get(ctx, "/unknown")
	_, fileErr := os.Stat(fileOf(stormwire.JarKey("dead-1-1")))
	check(t, errors.Join(nodeErr, fileErr))
}
