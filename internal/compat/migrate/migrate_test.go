package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormlayout"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/jstorm"
	"github.com/gale/gale/internal/thrift/storm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantFile(t *testing.T, file, want string) {
	t.Helper()
	if got, err := os.ReadFile(file); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", file, got, err, want)
	}
}

func storeWith(t *testing.T, paths ...string) store.Store {
	nodes, err := store.Open(t.Context(), conf.Config{conf.EmbeddedStore.Name: filepath.Join(t.TempDir(), "db")}, slog.Default())
	check(t, err)
	t.Cleanup(func() { check(t, nodes.Close()) })
	for _, path := range paths {
		check(t, nodes.Put(t.Context(), path, []byte("x")))
	}
	return nodes
}

func TestNoBackupOfTheWrongRoot(t *testing.T) {
	_, err := Backup(t.Context(), storeWith(t), nil, filepath.Join(t.TempDir(), "backup.zip"))
	wantError(t, err, "holds no cluster")
}

func TestNoRestoreUnderANimbus(t *testing.T) {
	for _, path := range []string{"/leader-lock/first", jstormlayout.MasterPath, "/gale/storm/leader-lock/first"} {
		wantError(t, layouts.RequireVacant(t.Context(), storeWith(t, path)), "a Nimbus runs")
	}
}

func TestRestoreReplacesNoBlob(t *testing.T) {
	dir, archive := t.TempDir(), fstest.MapFS{"same": {Data: []byte("to be")}, "other": {Data: []byte("or not")}}
	data := filepath.Join(dir, stormwire.BlobDirectory("data_words"), "data")
	check(t, restoreBlob(archive, "same", savedBlob{"words", 5000, []byte("first")}, dir))
	check(t, restoreBlob(archive, "same", savedBlob{"words", 9000, []byte("second")}, dir))
	wantError(t, restoreBlob(archive, "other", savedBlob{Key: "words"}, dir), "has other content")
	wantFile(t, data, "to be")
	wantFile(t, filepath.Join(dir, stormwire.BlobDirectory("meta_words"), "data"), "first")
	if info, err := os.Stat(data); err != nil || info.ModTime().UnixMilli() != 5000 {
		t.Errorf("the file's time is not its first version: %v", err)
	}
}

func TestImportReplacesNoJar(t *testing.T) {
	im, needsJava := Import{JarDir: t.TempDir()}, errors.New("it needs Java")
	old := fetchedTopology{TopologyInfo: storm.TopologyInfo{Name: "words"}, jar: filepath.Join(t.TempDir(), "jar")}
	check(t, os.WriteFile(old.jar, []byte("first"), 0o644))
	wantError(t, im.saveJarForRebuild(old, needsJava), "its jar is now")
	check(t, os.WriteFile(old.jar, []byte("second"), 0o644))
	wantError(t, im.saveJarForRebuild(old, needsJava), "its jar is not saved")
	wantFile(t, filepath.Join(im.JarDir, "words.imported.jar"), "first")
}

func TestStandbysMustHaveTheUsersBlobs(t *testing.T) {
	const sequences = "/blobstoremaxkeysequencenumber/"
	state := cluster.New(storeWith(t, sequences+"words", "/blobstore/words/host:6627-1", sequences+"deleted",
		sequences+"dead-stormjar.jar", "/blobstore/dead-stormjar.jar/host:6627-1"))
	keys, err := neededBlobs(t.Context(), state, []cluster.Topology{{ID: "live"}})
	if got := fmt.Sprint(keys, err); got != "[words live-stormjar.jar live-stormcode.ser live-stormconf.ser] <nil>" {
		t.Errorf("a standby needs %s", got)
	}
	s := Status{Nimbuses: []Nimbus{{Implementation: implJava, Leads: true}, {Implementation: implGale}, {Address: "late", Implementation: implGale, Lacking: 1}}}
	if next := s.next(); !strings.HasPrefix(next, "wait until late") {
		t.Errorf("the next step is: %s", next)
	}
}

func TestAStandbyNeedsEachBlobThatJStormStillHas(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	nimbus := &thrift.Server{Logger: slog.New(slog.DiscardHandler)}
	thrift.Handle(nimbus, jstorm.GetBlobMeta, func(_ context.Context, a storm.KeyArgs) (meta jstorm.ReadableBlobMeta, err error) {
		if a.Key == "lost" {
			err = &storm.KeyNotFoundException{Msg: a.Key}
		}
		return meta, err
	})
	go func() { _ = nimbus.Serve(t.Context(), listener) }()

	nodes := storeWith(t)
	check(t, nodes.Put(t.Context(), jstormlayout.MasterPath, []byte(listener.Addr().String())))
	for _, key := range []string{"lost", "notes", stormwire.LibraryKey("t-1-1", "a.jar"), stormwire.JarKey("killed-1-1")} {
		check(t, errors.Join(nodes.Put(t.Context(), "/blobstoremaxkeysequencenumber/"+key, nil), nodes.Put(t.Context(), "/blobstore/"+key+"/host:8627-1", nil)))
	}
	state, err := layouts.Open(t.Context(), nodes, conf.Config{conf.Dialect.Name: conf.JStormDialect})
	check(t, err)
	if keys, err := neededBlobs(t.Context(), state, nil); err != nil || !slices.Equal(keys, []string{"notes", stormwire.LibraryKey("t-1-1", "a.jar")}) {
		t.Errorf("%q, %v", keys, err)
	}
}
