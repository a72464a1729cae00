package liveview

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/thrift/gale"
)

func report(port, uptime int32, emitted int64) gale.WorkerReport {
	return gale.WorkerReport{Worker: gale.WorkerID{Port: port}, Stats: &gale.WorkerStats{UptimeSecs: uptime, Tasks: []gale.TaskStats{{
		Task: port, Component: "words",
		Outputs: []gale.OutputStats{{Emitted: emitted, Acked: 5, Failed: 1, TimedOut: 2}},
		Latency: gale.Histogram{Count: 2, SumNanos: 2_469_134},
	}}}}
}

func TestRatesGoByEachWorkersClock(t *testing.T) {
	var m rateTracker
	for _, step := range []struct {
		what    string
		reports []gale.WorkerReport
		want    string
	}{
		{"first", []gale.WorkerReport{report(1, 2, 200), {}}, "words 1 200 100 0 0 5 3 1.23ms"},
		{"seen twice", []gale.WorkerReport{report(1, 2, 200), report(2, 1, 7)}, "words 2 207 107 0 0 10 6 1.23ms"},
		{"one missed", []gale.WorkerReport{report(1, 4, 800)}, "words 1 800 300 0 0 5 3 1.23ms"},
		{"restarted", []gale.WorkerReport{report(1, 1, 50)}, "words 1 50 50 0 0 5 3 1.23ms"},
	} {
		_, rows, _ := strings.Cut(formatTable(m.measure(step.reports)), "\n")
		if got := strings.Join(strings.Fields(rows), " "); got != step.want {
			t.Errorf("%s: got %q, want %q", step.what, got, step.want)
		}
	}
}

func TestTableStaysBelowTheTextOnATerminalOnly(t *testing.T) {
	const erase = "\r\x1b[2A\x1b[J"
	for size, want := range map[int]string{
		0: "one\nlong row\nb\nc\nlog\ntwo\nlong row\nb\nc\nthree\nlong row\nb\nc\n",
		3: "one\nlo\nb\n" + erase + "log\ntwo\nlo\nb\n" + erase + "three\nlo\nb\n",
	} {
		var out strings.Builder
		s := NewScreen(&out, &out)
		s.size = func() (int, int) { return size, size }
		const table = "long row\nb\nc\n"
		_ = s.update("one\n", table)
		_, _ = s.Write([]byte("log\n"))
		_ = s.update("two\n", table)
		_ = s.update("three\n", table)
		if out.String() != want {
			t.Errorf("at size %d got %q, want %q", size, out.String(), want)
		}
	}
}

func TestOutputComesInWholeLinesAndIsBounded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out")
	var content string
	var offset int64
	for _, step := range []struct{ added, want string }{
		{"one\ntw", "one\n"},
		{"", ""},
		{"o\n", "two\n"},
		{"three\n" + strings.Repeat("x", maxOutput), "three\n[1048576 more bytes are in " + file + "]\n"},
		{"four\n", "four\n"},
	} {
		content += step.added
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got string
		got, offset = readNewLines(file, offset)
		if got != step.want {
			t.Errorf("got %.200q, want %q", got, step.want)
		}
	}
}
