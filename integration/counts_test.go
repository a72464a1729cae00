package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gale/gale/integration/internal/fixture"
	"github.com/gale/gale/internal/thrift/storm"
)

const wordcount = "./examples/wordcount"

// writeText writes at least size bytes of text with a language's spread of words,
// and returns its path and the result of a plain sequential count.
func writeText(t *testing.T, size int) (path string, counts map[string]int) {
	random := rand.New(rand.NewPCG(1, 2))
	ranks := rand.NewZipf(random, 1.1, 1, 50_000)
	stems := []string{"the", "Gale,", "风暴", "süß", "😀"}
	gaps := []string{" ", " ", " ", " ", " ", " ", " ", "  ", "\t", "\u00a0", "\r\n", "\n\n"}
	block := make([]byte, 0, 1<<20)
	for len(block) < min(size, 1<<20) {
		rank := ranks.Uint64()
		block = strconv.AppendUint(append(block, stems[rank%uint64(len(stems))]...), rank, 36)
		block = append(block, gaps[random.IntN(len(gaps))]...)
	}
	// Counting one block is enough, and far quicker under the race detector.
	copies := (size + len(block) - 1) / len(block)
	counts = map[string]int{}
	for word := range strings.FieldsSeq(string(block)) {
		counts[word] += copies
	}
	path = filepath.Join(t.TempDir(), "some text.txt")
	fixture.Check(t, os.WriteFile(path, bytes.Repeat(block, copies), 0o644))
	return path, counts
}

// readCounts returns the last count of each word in dir's files, and how many files there are.
func readCounts(t *testing.T, dir string) (counts map[string]int, files int) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "counts-*.tsv"))
	fixture.Check(t, err)
	counts, owner := map[string]int{}, map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		fixture.Check(t, err)
		for line := range strings.Lines(string(text[:bytes.LastIndexByte(text, '\n')+1])) {
			word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if other := owner[word]; other != "" && other != path {
				t.Fatalf("%q was counted by two tasks", word)
			}
			counts[word], err = strconv.Atoi(count)
			fixture.Check(t, err)
			owner[word] = path
		}
	}
	return counts, len(paths)
}

func checkCounts(t *testing.T, dir string, want map[string]int) {
	t.Helper()
	got, _ := readCounts(t, dir)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("counts (-want +got):\n%.2000s", diff)
	}
}

// untilCounted waits until every count task of the example has written its file.
func (c *testCluster) untilCounted(name, dir string) {
	c.t.Helper()
	info, err := storm.GetTopologyInfoByName.Call(c.t.Context(), c.client, storm.NameArgs{Name: name})
	fixture.Check(c.t, err)
	for _, e := range info.Executors {
		for task := e.ExecutorInfo.TaskStart; e.ComponentID == "count" && task <= e.ExecutorInfo.TaskEnd; task++ {
			untilExists(c.t, filepath.Join(dir, fmt.Sprintf("counts-%d.tsv", task)))
		}
	}
}

func untilExists(t *testing.T, path string) {
	t.Helper()
	fixture.Until(t, path+" exists", func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func TestWordCountOf100MBEqualsASequentialCount(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		fixture.Build(t, wordcount)
		withCluster(t, func(c *testCluster) {
			text, want := writeText(t, 100_000_000)
			out := t.TempDir()
			c.run("submit", "-c", mode, wordcount, "words", "-out", out, text)
			c.untilWorkerOnEach()
			c.untilCounted("words", out)
			checkCounts(t, out, want)
		})
	})
}

func TestGoRunCountsInOneProcess(t *testing.T) {
	text, want := writeText(t, 100_000)
	out := t.TempDir()
	cmd := exec.Command("go", "run", wordcount, "-out", out, text)
	cmd.Dir = fixture.Root(t)
	fixture.Run(t, cmd)
	checkCounts(t, out, want)
}
