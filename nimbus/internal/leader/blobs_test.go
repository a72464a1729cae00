package leader

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/leader/blobservice"
)

func (w *testCluster) store(target blobs.Target, content string) error {
	upload := blobs.Upload{Path: filepath.Join(w.dir, "upload"), Version: blobs.Version([]byte(content))}
	check(w.t, os.WriteFile(upload.Path, []byte(content), 0o600))
	return w.Blobs.Store(target, upload)
}

func TestAnInterruptedUpdateLeavesOneWholeVersion(t *testing.T) {
	for writes := range int64(3) {
		inCluster(t, func(t *testing.T, w *testCluster) {
			check(t, w.store(blobs.Target{Key: "model-1", Create: new(storm.SettableBlobMeta)}, "old"))
			w.nodes.writesLeft.Store(writes)
			want := "new"
			if w.store(blobs.Target{Key: "model-1"}, want) != nil {
				want = "old"
			}
			w.restart()
			entry, err := w.Blobs.Entry("model-1")
			check(t, err)
			if got, err := w.deps.Blobs.Read(entry.Blob); string(got) != want || (want == "old") != (writes == 0) {
				t.Errorf("after %d writes the blob is %q, want %q: %v", writes, got, want, err)
			}
			if files, _ := filepath.Glob(filepath.Join(w.dir, "blobs/*/data_model-1/cluster.*")); len(files) != 1 {
				t.Errorf("its versions are %q", files)
			}
		})
	}
}

func TestTheJarOfASubmitThatNeverCameExpires(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		for _, key := range []string{"dep-own-" + uuid.NewString() + ".jar", "dep-shared-1.0.jar"} {
			check(t, w.store(blobs.Target{Key: key, Create: new(storm.SettableBlobMeta)}, "classes"))
		}
		w.pass(3590)
		if len(w.Blobs.List("").Keys) != 2 {
			t.Error("it has expired early")
		}
		w.pass(20)
		if !slices.Equal(w.Blobs.List("").Keys, []string{"dep-shared-1.0.jar"}) {
			t.Errorf("left %q", w.Blobs.List("").Keys)
		}
	})
}

func TestListingPagesThroughAllKeys(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		// Only the catalog in memory matters here.
		w.nodes.writesLeft.Store(0)
		for i := range blobservice.KeysPerPage + 1 {
			_ = w.catalog.Commit(t.Context(), gale.BlobEntry{Blob: gale.Blob{Key: fmt.Sprintf("%05d", i)}})
		}
		first := w.Blobs.List("")
		second := w.Blobs.List(first.Session)
		if last := w.Blobs.List(second.Session); len(first.Keys) != blobservice.KeysPerPage || fmt.Sprint(second.Keys, last.Keys) != "[02000] []" {
			t.Errorf("%d keys are followed by %q and %q", len(first.Keys), second.Keys, last.Keys)
		}
	})
}
