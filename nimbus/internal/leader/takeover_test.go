package leader

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/nimbus/internal/blobs"
)

func TestABlobThatStormHasMadeAnewCounts(t *testing.T) {
	inCluster(t, func(t *testing.T, w *testCluster) {
		// Each time, Storm's directory has one file, and its sequence is 1.
		takeOver := func(content string, age time.Duration, want string) {
			t.Helper()
			dir := filepath.Join(w.dir, "blobs", stormwire.BlobDirectory("data_words"))
			check(t, os.RemoveAll(dir))
			check(t, os.MkdirAll(dir, 0o755))
			check(t, os.WriteFile(filepath.Join(dir, "data"), []byte(content), 0o644))
			check(t, os.Chtimes(filepath.Join(dir, "data"), time.Time{}, time.Now().Add(-age)))
			check(t, w.deps.State.Blobs.PutSequence(t.Context(), gale.BlobEntry{Blob: gale.Blob{Key: "words"}, Sequence: 1}))
			w.restart()
			if entry, err := w.Blobs.Entry("words"); err != nil || entry.Version != blobs.Version([]byte(want)) {
				t.Errorf("after %q, the blob is not %q: %v", content, want, err)
			}
		}
		takeOver("first", time.Minute, "first")
		takeOver("a stale copy", time.Hour, "first")
		takeOver("made anew", 0, "made anew")
	})
}
