package blobs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestBlobsLieWhereStormPutsThem(t *testing.T) {
	const key = "wc-1-1700000000-stormjar.jar"
	dir := t.TempDir()
	s := must(NewStore(dir))
	if err := s.Put(key, strings.NewReader("content")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"30/data_" + key, "93/meta_" + key} {
		if _, err := os.Stat(filepath.Join(dir, "blobs", path, "data")); err != nil {
			t.Error(err)
		}
	}
	if err := s.Delete(key); err != nil || len(must(os.ReadDir(s.dir))) > 0 {
		t.Error("something is left", err)
	}
}

func TestDownloadOutlivesItsBlobButNotIdleness(t *testing.T) {
	s, now := must(NewStore(t.TempDir())), time.Now()
	d := NewDownloads(s, time.Minute)
	defer d.Close()
	if err := s.Put("k", strings.NewReader("123456789")); err != nil {
		t.Fatal(err)
	}
	begun := must(d.Begin("k", now))
	if err := s.Delete("k"); err != nil {
		t.Fatal(err)
	}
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
	must(earlier.Begin(now))
	must(in.Begin(now))
	if err := in.Finish(must(in.Begin(now)), now); err != nil {
		t.Fatal(err)
	}
	for i, after := range []time.Duration{time.Minute, 11 * time.Minute, 61 * time.Minute} {
		if err, left := in.Expire(now.Add(after)), len(must(os.ReadDir(dir))); err != nil || left != []int{3, 2, 0}[i] {
			t.Errorf("after %s, %d files are left: %v", after, left, err)
		}
	}
}

func TestInboxLimits(t *testing.T) {
	in, now := must(NewInbox(t.TempDir(), conf.Config{conf.NimbusMaxUploadMB.Name: 1})), time.Now()
	upload := func(size int) (string, error) {
		location := must(in.Begin(now))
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
