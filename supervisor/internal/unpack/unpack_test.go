package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func tarOf(entries ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, entry := range entries {
		if entry.Typeflag == 0 {
			entry.Size = 5
		}
		_ = w.WriteHeader(&entry)
		_, _ = w.Write([]byte("hello")[:entry.Size])
	}
	_ = w.Close()
	return b.Bytes()
}

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data)
	_ = w.Close()
	return b.Bytes()
}

func unpacked(t *testing.T, archive []byte) (string, error) {
	file, target := filepath.Join(t.TempDir(), "blob"), filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(file, archive, 0o600); err != nil {
		t.Fatal(err)
	}
	return target, To(target, file)
}

func TestEachKindOfBlob(t *testing.T) {
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	_, _ = w.AddFS(fstest.MapFS{"a/b": {Data: []byte("hello")}}), w.Close()
	linked := tarOf(tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./a/b"},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./a/b"}, tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "hard"})
	for kind, c := range map[string]struct {
		blob []byte
		path string
	}{
		"zip": {zipped.Bytes(), "a/b"}, "tar": {linked, "a/b"}, "tgz": {gzipped(linked), "soft"},
		"gz": {gzipped([]byte("hello")), ""}, "plain": {[]byte("hello"), ""},
	} {
		target, err := unpacked(t, c.blob)
		if got, _ := os.ReadFile(filepath.Join(target, c.path)); string(got) != "hello" || err != nil {
			t.Errorf("%s: got %q, %v", kind, got, err)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	outside := t.TempDir()
	for _, c := range []struct {
		blob []byte
		want string
	}{
		{tarOf(tar.Header{Name: "../x"}), "escapes"},
		{tarOf(tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: outside}, tar.Header{Name: "l/x"}), `entry "l/x"`},
		{tarOf(tar.Header{Name: "p", Typeflag: tar.TypeFifo}), "special file"},
		{tarOf(tar.Header{Name: "x"})[:514], "unexpected EOF"},
		{[]byte("PK\x03\x04 cut short"), "zip"},
	} {
		if _, err := unpacked(t, c.blob); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("%v was written outside", written)
	}
	x := &extractor{limit: 9}
	err := x.into(filepath.Join(outside, "big"), func() error { return x.tar(bytes.NewReader(tarOf(tar.Header{Name: "a"}, tar.Header{Name: "b"}))) })
	if !strings.Contains(fmt.Sprint(err), `entry "b": the archive expands past 9 bytes`) {
		t.Errorf("got %v", err)
	}
}
