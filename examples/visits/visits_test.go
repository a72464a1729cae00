package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/worker/workertest"
)

func TestVisits(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	if err := os.CopyFS(from, fstest.MapFS{
		"a.log": {Data: []byte("\uFEFF2026-01-31T12:00:07Z /\r\n2026-01-31T12:01:02Z /\r\n\r\n2026-01-31T12:00:59Z /about")},
		"b.log": {Data: []byte("2026-01-31T20:00:30+08:00 /\nnoon /\n")},
	}); err != nil {
		t.Fatal(err)
	}
	got := workertest.Run(t, visits(from, to, false, 3), workertest.Workers(2))
	var lines []string
	paths, _ := filepath.Glob(filepath.Join(to, "[^.]*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	slices.Sort(lines)
	if want := []string{"2026-01-31T12:00:00Z\t/\t2\n", "2026-01-31T12:00:00Z\t/about\t1\n", "2026-01-31T12:01:00Z\t/\t1\n"}; !slices.Equal(lines, want) {
		t.Errorf("%q", lines)
	}
	if len(got.Errors) != 1 || !strings.Contains(got.Errors[0], "b.log: the line at byte 28 is left out") {
		t.Error(got.Errors)
	}
}
