package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/worker/workertest"
)

func TestFindsTwinsInDeepDirectories(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"a": {Data: []byte("same")}, "x/y/z/b": {Data: []byte("same")}, "x/c": {Data: []byte("other")},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := workertest.Run(t, duplicates([]string{root}), workertest.Workers(2))
	var names []string
	for _, path := range slices.Concat(got.Emitted("match")...) {
		names = append(names, filepath.Base(path.String()))
	}
	slices.Sort(names)
	if !slices.Equal(names, []string{"a", "b"}) || got.Acked != 1 || got.Metric("digest", "bytes") != 13 {
		t.Errorf("twins %q, %d acked, %v bytes", names, got.Acked, got.Metric("digest", "bytes"))
	}
}
