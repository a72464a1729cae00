package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/topology"
	"github.com/gale/gale/worker/workertest"
)

func TestSplit(t *testing.T) {
	got := workertest.RunBolt(t, wordCount(text{}, ""), "split", workertest.From("lines", topology.String(" to be\tor ")))
	if words := fmt.Sprint(got.Emitted("split")); words != "[[to] [be] [or]]" {
		t.Error(words)
	}
}

func TestCountsFilesAsPeopleSaveThem(t *testing.T) {
	in, out := t.TempDir(), t.TempDir()
	for name, content := range map[string]string{
		"plain": "a b\na", "bom-crlf": "\uFEFFa b\r\n\r\n雨\r\n", "utf-16": "\xff\xfea\x00 \x00b\x00", "empty": "",
	} {
		if err := os.WriteFile(filepath.Join(in, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	workertest.Run(t, wordCount(text{paths: []string{in}}, out), workertest.Workers(2))

	var rows []string
	tables, _ := filepath.Glob(filepath.Join(out, "*.tsv"))
	for _, table := range tables {
		data, _ := os.ReadFile(table)
		rows = slices.AppendSeq(rows, strings.Lines(string(data)))
	}
	slices.Sort(rows)
	if want := []string{"a\t4\n", "b\t3\n", "雨\t1\n"}; !slices.Equal(rows, want) {
		t.Errorf("got %q, want %q", rows, want)
	}
}
