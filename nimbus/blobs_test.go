package nimbus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

var atOnce = storm.KillOptions{WaitSecs: new(int32(0))}

func (n *running) create(key, content string) {
	n.t.Helper()
	check(n.t, n.client.CreateBlob(n.t.Context(), key, storm.SettableBlobMeta{}, strings.NewReader(content)))
}

func (n *running) read(key string) string {
	n.t.Helper()
	var content strings.Builder
	check(n.t, n.client.ReadBlob(n.t.Context(), key, &content))
	return content.String()
}

func (n *running) keys() []string {
	n.t.Helper()
	keys, err := n.client.BlobKeys(n.t.Context())
	check(n.t, err)
	return keys
}

// files lists the files of its blob store.
func (n *running) files() (names []string) {
	// A standby may be removing directories meanwhile.
	_ = filepath.WalkDir(filepath.Join(conf.StormLocalDir.Get(n.cfg), "blobs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, path)
		}
		return nil
	})
	return names
}

func TestBlobLifecycle(t *testing.T) {
	cfg := newCluster(t)
	n, key := start(t, cfg), storm.KeyArgs{Key: "词 model.v1"}
	acl, err := stormwire.ParseACL("u:alice:rw,o::r")
	check(t, err)
	large := strings.Repeat("0123456789", 100_000)
	check(t, n.client.CreateBlob(t.Context(), key.Key, storm.SettableBlobMeta{ACL: acl}, strings.NewReader(large)))
	first := call(n, storm.GetBlobMeta, key)
	refused[*storm.KeyAlreadyExistsException](n, storm.BeginCreateBlob, storm.BlobMetaArgs{Key: key.Key}, "already exists")

	cancelled := storm.SessionArgs{Session: call(n, storm.BeginUpdateBlob, key)}
	call(n, storm.UploadBlobChunk, storm.BlobChunkArgs{Session: cancelled.Session, Chunk: []byte("half")})
	call(n, storm.CancelBlobUpload, cancelled)
	refused[*thrift.ApplicationError](n, storm.FinishBlobUpload, cancelled, "never issued")
	if n.read(key.Key) != large {
		t.Error("a cancelled update changed the blob")
	}

	check(t, n.client.UpdateBlob(t.Context(), key.Key, strings.NewReader("")))
	call(n, storm.SetBlobMeta, storm.BlobMetaArgs{Key: key.Key, Meta: storm.SettableBlobMeta{ACL: acl[:1]}})
	if copies := call(n, storm.UpdateBlobReplication, storm.ReplicationArgs{Key: key.Key, Replication: 3}); copies != 1 {
		t.Errorf("one Nimbus has %d copies", copies)
	}
	n.stop()
	n = start(t, cfg)
	second := call(n, storm.GetBlobMeta, key)
	if got := fmt.Sprint(first.Settable, second.Settable); got != "{[{2 alice 3} {1  1} {1  7}] 0} {[{2 alice 3} {1  7}] 3}" {
		t.Errorf("the settings are %s", got)
	}
	if second.Version == first.Version || n.read(key.Key) != "" || !call(n, storm.IsRemoteBlobExists, storm.BlobKeyArgs{BlobKey: key.Key}) {
		t.Error("the update is lost")
	}

	call(n, storm.DeleteBlob, key)
	type missing = *storm.KeyNotFoundException
	refused[missing](n, storm.DeleteBlob, key, "no blob")
	refused[missing](n, storm.GetBlobMeta, key, "no blob")
	refused[missing](n, storm.BeginUpdateBlob, key, "no blob")
	refused[missing](n, storm.GetBlobReplication, key, "no blob")
	refused[missing](n, storm.SetBlobMeta, storm.BlobMetaArgs{Key: key.Key}, "no blob")
	refused[missing](n, storm.UpdateBlobReplication, storm.ReplicationArgs{Key: key.Key, Replication: 1}, "no blob")
	if call(n, storm.IsRemoteBlobExists, storm.BlobKeyArgs{BlobKey: key.Key}) || len(n.keys())+len(n.files()) > 0 {
		t.Errorf("left %q and %q", n.keys(), n.files())
	}
}

func TestBadBlobsAreRefused(t *testing.T) {
	n := start(t, newCluster(t))
	for _, key := range []string{"", "..", "a/b", "a\x00", "a\n", "\xff", "𠀀", strings.Repeat("k", 251)} {
		refused[*thrift.ApplicationError](n, storm.BeginCreateBlob, storm.BlobMetaArgs{Key: key}, "not a valid key")
	}
	with := func(acl ...storm.AccessControl) storm.BlobMetaArgs {
		return storm.BlobMetaArgs{Key: "k", Meta: storm.SettableBlobMeta{ACL: acl}}
	}
	bob := storm.AccessControl{Type: storm.UserAccess, Name: "bob"}
	refused[*storm.AuthorizationException](n, storm.BeginCreateBlob, with(bob, bob), "twice")
	refused[*thrift.ApplicationError](n, storm.BeginCreateBlob, with(storm.AccessControl{Type: 9}), "type 9")
	refused[*storm.AuthorizationException](n, storm.BeginCreateBlob, storm.BlobMetaArgs{Key: "a-stormjar.jar"}, "belong to topologies")
	refused[*thrift.ApplicationError](n, storm.FinishBlobUpload, storm.SessionArgs{Session: call(n, storm.BeginFileUpload, thrift.Void{})}, "is a jar")

	// Of three that create one key at once, only the one with other content fails.
	var sessions []storm.SessionArgs
	for _, content := range []string{"same", "same", "other"} {
		session := call(n, storm.BeginCreateBlob, with())
		call(n, storm.UploadBlobChunk, storm.BlobChunkArgs{Session: session, Chunk: []byte(content)})
		sessions = append(sessions, storm.SessionArgs{Session: session})
	}
	call(n, storm.FinishBlobUpload, sessions[0])
	call(n, storm.FinishBlobUpload, sessions[1])
	refused[*thrift.ApplicationError](n, storm.FinishBlobUpload, sessions[2], "already exists")
	if n.read("k") != "same" {
		t.Error("the blob was replaced")
	}
}

func TestTopologiesFollowTheirBlobs(t *testing.T) {
	n := start(t, newCluster(t))
	n.join()
	own, shared := "dep-lib-"+uuid.NewString()+".jar", "dep-org-lib-1.0.jar"
	for _, key := range []string{"model", own, shared} {
		n.create(key, "first")
	}
	args := n.submission("wc")
	args.Topology.DependencyJars, args.Topology.DependencyArtifacts = []string{own}, []string{shared}
	for options, cause := range map[string]string{
		`{"localname": "../x"}`: "without folders", `{"localname": "resources"}`: "other than",
		`{"localname": "` + shared + `"}`: "both called", `{"uncompress": "maybe"}`: "uncompress",
	} {
		args.JSONConf = `{"topology.blobstore.map": {"model": ` + options + `}}`
		refused[*storm.InvalidTopologyException](n, storm.SubmitTopology, args, cause)
	}
	args.JSONConf = `{"topology.blobstore.map": {"model": {"localname": "./weights", "uncompress": true}}}`
	call(n, storm.SubmitTopology, args)
	before := n.awaitWork(0)
	top := before.Topologies[0]
	if want := (gale.File{Blob: gale.Blob{Key: "model", Version: top.Files[0].Blob.Version}, LocalName: "weights", Uncompress: true}); top.Files[2] != want || !top.Files[0].Dependency {
		t.Errorf("the files are %+v", top.Files)
	}

	check(t, n.client.UpdateBlob(t.Context(), "model", strings.NewReader("second")))
	after := n.awaitWork(before.Digest).Topologies[0]
	if after.Files[2].Blob.Version != call(n, storm.GetBlobMeta, storm.KeyArgs{Key: "model"}).Version || after.Directive.Assignment.Epoch != 1 {
		t.Errorf("after the update the work is %+v", after)
	}
	for _, key := range []string{"model", own, top.Jar.Key} {
		refused[*thrift.ApplicationError](n, storm.DeleteBlob, storm.KeyArgs{Key: key}, `in use by the topology "wc"`)
	}
	refused[*storm.AuthorizationException](n, storm.BeginUpdateBlob, storm.KeyArgs{Key: top.Jar.Key}, "belong to topologies")
	for _, file := range []string{top.Conf.Key, "/any/nimbus/stormdist/" + top.ID + "/stormconf.ser"} {
		session := storm.IDArgs{ID: call(n, storm.BeginFileDownload, storm.FileArgs{File: file})}
		if string(call(n, storm.DownloadChunk, session)) != n.read(top.Conf.Key) || len(call(n, storm.DownloadChunk, session)) > 0 {
			t.Errorf("%s came back changed", file)
		}
	}
	refused[*thrift.ApplicationError](n, storm.BeginFileDownload, storm.FileArgs{File: conf.EmbeddedStore.Get(n.cfg)}, "no blob")

	call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: "wc", Options: atOnce})
	if got := n.keys(); !slices.Equal(got, []string{shared, "model"}) {
		t.Errorf("the kill left %q", got)
	}
}

func ownDisk(t *testing.T) conf.Config { return conf.Config{conf.StormLocalDir.Name: t.TempDir()} }

func (n *running) untilCopies(name string, copies int32) {
	n.t.Helper()
	until(n.t, fmt.Sprint(copies, " copies of ", name), func() bool {
		s, err := storm.GetTopologySummaryByName.Call(n.t.Context(), n.client, storm.NameArgs{Name: name})
		return err == nil && s.ReplicationCount == copies
	})
}

func TestSubmitWaitsForItsCopies(t *testing.T) {
	cfg := newCluster(t)
	first := start(t, cfg)
	args := first.submission("impatient")
	args.JSONConf = `{"topology.min.replication.count": 2, "topology.max.replication.wait.time.sec": 1}`
	call(first, storm.SubmitTopology, args)
	if !first.logged("too few copies") {
		t.Error("no word of the missing copy")
	}

	args.Name, args.JSONConf = "patient", `{"topology.min.replication.count": 3, "topology.max.replication.wait.time.sec": -1}`
	done := make(chan error, 1)
	go func() {
		_, err := storm.SubmitTopology.Call(t.Context(), first.client, args)
		done <- err
	}()
	second := start(t, cfg, ownDisk(t))
	until(t, "the standby to hold the waiting jar", func() bool { return strings.Contains(fmt.Sprint(second.files()), "data_patient-") })
	// The wait holds up nothing else.
	call(first, storm.Deactivate, storm.NameArgs{Name: "impatient"})
	if len(done) > 0 {
		t.Fatal("two copies were enough")
	}
	start(t, cfg, ownDisk(t))
	check(t, <-done)
	if s := call(first, storm.GetTopologySummaryByName, storm.NameArgs{Name: "patient"}); s.ReplicationCount != 3 {
		t.Errorf("the submit returned with %d copies", s.ReplicationCount)
	}
}

func TestALeaderWithAnEmptyDiskRecovers(t *testing.T) {
	cfg := newCluster(t)
	first := start(t, cfg)
	first.create("model", "content")
	call(first, storm.SubmitTopology, first.submission("wc"))
	first.stop()

	empty := start(t, cfg, ownDisk(t))
	s := call(empty, storm.GetTopologySummaryByName, storm.NameArgs{Name: "wc"})
	if page := call(empty, storm.GetTopologyPageInfo, storm.TopologyPageArgs{ID: s.ID}); !strings.HasPrefix(page.SchedStatus, "broken") {
		t.Errorf("without its blobs the topology is %q", page.SchedStatus)
	}
	start(t, cfg)
	empty.join()
	empty.untilCopies("wc", 2)
	until(t, "the topology to be placed", func() bool { return len(empty.awaitWork(0).Topologies) == 1 })
	until(t, "the blob to be copied", func() bool { return call(empty, storm.GetBlobReplication, storm.KeyArgs{Key: "model"}) == 2 })
	if empty.read("model") != "content" {
		t.Error("the blob came back changed")
	}
}

func TestShortLivedTopologiesLeaveNothingOnAnyNimbus(t *testing.T) {
	cfg := conf.Merge(newCluster(t), conf.Config{conf.NimbusMonitorFreqSecs.Name: 1, conf.NimbusBlobstoreExpirationSecs.Name: 5})
	all := []*running{start(t, cfg), start(t, cfg, ownDisk(t)), start(t, cfg, ownDisk(t))}
	n := all[0]
	abandoned := call(n, storm.BeginCreateBlob, storm.BlobMetaArgs{Key: "abandoned"})
	for range 10 {
		args := n.submission("brief")
		args.Topology.DependencyJars = []string{"dep-lib-" + uuid.NewString() + ".jar"}
		n.create(args.Topology.DependencyJars[0], "classes")
		call(n, storm.SubmitTopology, args)
		call(n, storm.KillTopologyWithOpts, storm.KillArgs{Name: "brief", Options: atOnce})
	}
	nodes := openStore(t, cfg)
	until(t, "all traces to go", func() bool {
		_, err := os.Stat(abandoned)
		left := slices.Concat(all[0].files(), all[1].files(), all[2].files())
		for _, parent := range []string{"/blobstore", "/blobstoremaxkeysequencenumber", "/gale/blobs"} {
			children, err := nodes.Children(t.Context(), parent)
			check(t, err)
			left = append(left, children...)
		}
		return len(left) == 0 && errors.Is(err, fs.ErrNotExist)
	})
}
