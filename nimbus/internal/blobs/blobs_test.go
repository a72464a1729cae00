package blobs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func put(t *testing.T, s *Store, key, content string) gale.Blob {
	t.Helper()
	blob := gale.Blob{Key: key, Version: Version([]byte(content))}
	err := s.Put(blob, func(io.Writer) error { return io.ErrUnexpectedEOF })
	if err == nil || s.Has(blob) {
		t.Fatal("a failed write was kept")
	}
	err = s.Put(blob, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	if err := errors.Join(err, s.Expose(gale.BlobEntry{Blob: blob})); err != nil {
		t.Fatal(err)
	}
	return blob
}

func none(string) []int64 { return nil }

func TestBlobsLieWhereStormPutsThem(t *testing.T) {
	const key = "wc-1-1700000000-stormjar.jar"
	dir := t.TempDir()
	s := must(OpenStore(dir, "cluster"))
	defer s.Close()
	put(t, s, key, "old")
	put(t, s, key, "new")
	must(os.Stat(filepath.Join(dir, "blobs/93/meta_"+key, "data")))
	if got := must(os.ReadFile(filepath.Join(dir, "blobs/30/data_"+key, "data"))); string(got) != "new" {
		t.Errorf("Storm would read %q", got)
	}
	if err := s.Trim(key, none); err != nil || len(must(os.ReadDir(s.dir))) > 0 {
		t.Error("something is left", err)
	}
}

func TestAStoreGuardsItsFiles(t *testing.T) {
	dir := t.TempDir()
	s := must(OpenStore(dir, "right"))
	blob := put(t, s, "k", "content")
	if damaged := (gale.Blob{Key: "k", Version: 1}); s.Put(damaged, func(io.Writer) error { return nil }) == nil {
		t.Error("content of another version was stored")
	}
	if _, err := OpenStore(dir, "right"); err == nil {
		t.Error("two stores share a folder")
	}
	must(0, s.Close())
	wrong := must(OpenStore(dir, "wrong"))
	defer wrong.Close()
	if err := wrong.Trim("k", none); err != nil || !s.Has(blob) {
		t.Error("another cluster has removed the blob", err)
	}
}

func TestDownloadOutlivesItsBlobButNotIdleness(t *testing.T) {
	s, now := must(OpenStore(t.TempDir(), "cluster")), time.Now()
	defer s.Close()
	d := NewDownloads(s, time.Minute)
	defer d.Close()
	begun := must(d.Begin(put(t, s, "k", "123456789"), now))
	must(0, s.Trim("k", none))
	const crc32cCheckValue = 0xe3069283
	if got := must(d.Chunk(begun.Session, now)); string(got) != "123456789" || begun.Version != crc32cCheckValue {
		t.Errorf("got %q, version %x", got, begun.Version)
	}
	d.Expire(now.Add(2 * time.Minute))
	if _, err := d.Chunk(begun.Session, now); err == nil {
		t.Error("the session has not expired")
	}
}

func TestInboxExpires(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	in, earlier := must(NewInbox(dir, nil)), must(NewInbox(dir, nil))
	must(earlier.Begin(nil, now))
	must(in.Begin(&Target{Key: "abandoned"}, now))
	if err := in.Finish(must(in.Begin(nil, now)), now); err != nil {
		t.Fatal(err)
	}
	for i, after := range []time.Duration{time.Minute, 11 * time.Minute, 61 * time.Minute} {
		if err, left := in.Expire(now.Add(after)), len(must(os.ReadDir(dir))); err != nil || left != []int{3, 2, 0}[i] {
			t.Errorf("after %s, %d files are left: %v", after, left, err)
		}
	}
}

func TestInboxOutlivesItsFolder(t *testing.T) {
	dir := t.TempDir() + "/inbox"
	in := must(NewInbox(dir, nil))
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if err := in.Append(must(in.Begin(nil, time.Now())), []byte("jar"), time.Now()); err != nil {
		t.Error(err)
	}
}

func TestInboxLimits(t *testing.T) {
	in, now := must(NewInbox(t.TempDir(), conf.Config{conf.NimbusMaxUploadMB.Name: 1})), time.Now()
	upload := func(size int) (string, error) {
		location := must(in.Begin(nil, now))
		return location, errors.Join(in.Append(location, make([]byte, size), now), in.Finish(location, now))
	}
	if _, err := upload(1<<20 + 1); err == nil || !strings.Contains(err.Error(), conf.NimbusMaxUploadMB.Name) {
		t.Errorf("a large jar: %v", err)
	}
	var last string
	for range roomInJars {
		last = must(upload(1 << 20))
	}
	if _, err := upload(1); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("a full inbox: %v", err)
	}
	must(in.Take(last, now))
	if _, err := upload(1); err != nil {
		t.Errorf("a submitted jar did not make room: %v", err)
	}
}
