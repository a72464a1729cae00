package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gale/gale/worker/workertest"
)

func dirWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, content := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, content); err != nil {
		t.Fatal(err)
	}
	return dir
}

func results(dir string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return slices.Sorted(slices.Values(lines))
}

func TestVisits(t *testing.T) {
	from, to := dirWith(t, map[string]string{
		"a.log":     "\uFEFF2026-01-31T12:00:07Z /\r\n2026-01-31T12:01:02Z /\r\n\r\n2026-01-31T12:00:59Z /about",
		"b.log":     "2026-01-31T20:00:30+08:00 /\nnoon /\n2026-01-31T12:00:31Z /" + strings.Repeat("x", 2*maxLineBytes) + "\n9999-01-01T00:00:00Z /\n",
		"old/c.log": "2026-01-31T12:00:07Z /\n",
	}), t.TempDir()
	got := workertest.Run(t, visits(from, to, false, 3), workertest.Workers(2))
	if want := []string{"2026-01-31T12:00:00Z\t/\t2\n", "2026-01-31T12:00:00Z\t/about\t1\n", "2026-01-31T12:01:00Z\t/\t1\n"}; !slices.Equal(results(to), want) {
		t.Errorf("%q", results(to))
	}
	var positions []string
	for _, letter := range got.DeadLetters {
		if letter.Component == "logs" {
			positions = append(positions, letter.Positions...)
		}
	}
	if len(got.DeadLetters) != 3 || !slices.Equal(positions, []string{"b.log at byte 28", "b.log at byte 35"}) {
		t.Errorf("%.100v", got.DeadLetters)
	}
}

func TestASecondRunKeepsTheFirstOnesResults(t *testing.T) {
	to := t.TempDir()
	for _, day := range []string{"30", "31"} {
		workertest.Run(t, visits(dirWith(t, map[string]string{"a.log": "2026-01-" + day + "T12:00:07Z /\n"}), to, false, 1))
	}
	if want := []string{"2026-01-30T12:00:00Z\t/\t1\n", "2026-01-31T12:00:00Z\t/\t1\n"}; !slices.Equal(results(to), want) {
		t.Errorf("%q", results(to))
	}
}

func TestALineFromTheFutureMakesNoOtherLate(t *testing.T) {
	const minutes = 4000
	var log strings.Builder
	for second := range 60 * minutes {
		fmt.Fprintln(&log, time.Unix(int64(second)+600, 0).UTC().Format(time.RFC3339), "/")
	}
	to := t.TempDir()
	from := dirWith(t, map[string]string{"a.log": "2162-01-01T00:00:00Z /\n" + log.String(), "b.log": log.String()})
	got := workertest.Run(t, visits(from, to, false, 1))
	lines := results(to)
	full := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasSuffix(line, "\t120\n") })
	if len(full) != minutes || len(lines) != minutes+1 || len(got.DeadLetters) > 0 {
		t.Errorf("%d of %d minutes are whole, with %d dead letters", len(full), len(lines), len(got.DeadLetters))
	}
}
