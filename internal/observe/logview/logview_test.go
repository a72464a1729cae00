package logview

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gale/gale/internal/conf"
)

type viewer struct {
	t         *testing.T
	mux       *http.ServeMux
	logs, dir string
}

func newViewer(t *testing.T) viewer {
	s := viewer{t: t, mux: http.NewServeMux(), logs: t.TempDir()}
	s.dir = filepath.Join(s.logs, "workers-artifacts", "t-1", "6700")
	s.check(os.MkdirAll(s.dir, 0o700))
	AddRoutes(s.mux, conf.Config{conf.StormLogDir.Name: s.logs}, nil)
	return s
}

func (s viewer) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s viewer) write(name, text string) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s viewer) get(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func (s viewer) lines(query string) (c Chunk) {
	s.check(json.Unmarshal(s.get(linesRoute+"?file=t-1/6700/worker.log&"+query).Body.Bytes(), &c))
	return c
}

func TestFollowingLosesAndRepeatsNothing(t *testing.T) {
	s := newViewer(t)
	rapid.Check(t, func(t *rapid.T) {
		s.check(os.RemoveAll(filepath.Join(s.dir, "worker.log")))
		content, got, cursor := "", []string{}, s.lines("").Cursor
		for _, piece := range append(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "风", "\n", "\r\n"}), 0, 12).Draw(t, "pieces"), "\n") {
			content += piece
			s.write("worker.log", content)
			c := s.lines("cursor=" + cursor)
			got, cursor = append(got, c.Lines...), c.Cursor
			if c.Gap {
				t.Fatal("a gap was reported")
			}
		}
		if want := strings.ReplaceAll(content, "\r", ""); strings.Join(got, "\n")+"\n" != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestRotationAndLimits(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "one\ntwo\nthree\n")
	first := s.lines("last=2")
	s.write("worker.log", "another file that is longer\n")
	if next := s.lines("cursor=" + first.Cursor); fmt.Sprint(first.Lines, next.Lines, next.Gap) != "[two three] [another file that is longer] true" {
		t.Errorf("got %v, then %v", first, next)
	}
	s.write("worker.log", strings.Repeat("x", 2*maxChunk))
	if c := s.lines("cursor=" + fromStart); len(c.Lines) != maxChunk/maxLine || !c.More {
		t.Errorf("an endless line came in %d parts, with more: %v", len(c.Lines), c.More)
	}
}

func TestSearchReadsRotatedFilesFromTheNewest(t *testing.T) {
	s := newViewer(t)
	for i := 1; i <= 2; i++ {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		fmt.Fprintf(w, "miss\nHit %d\n", i)
		s.check(w.Close())
		s.write(fmt.Sprintf("worker.log.%d.gz", i), packed.String())
	}
	s.write("worker.log.out.1.gz", "another log's")
	s.write("worker.log", "hit 3\nmiss\n")
	for query, want := range map[string]string{"last=9": "[Hit 1 Hit 2 hit 3] false", "last=2": "[Hit 2 hit 3] true"} {
		if c := s.lines("search=HIT&" + query); fmt.Sprint(c.Lines, c.Gap) != want {
			t.Errorf("%s: got %v, want %s", query, c, want)
		}
	}
}

func TestSecretsInLogsAreMaskedOnEveryRoute(t *testing.T) {
	s := newViewer(t)
	// The password lies where a long line is cut in two.
	const entry = "db.password=hush, "
	filler := strings.Repeat("x", maxLine-len(entry)) + ", "
	log := "started\n" + filler + entry + "workers=2\n"
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, log)
	s.check(w.Close())
	s.write("worker.log.1.gz", packed.String())
	s.write("worker.log", log)

	const file = "?file=t-1/6700/worker.log"
	for _, path := range []string{
		linesRoute + file, linesRoute + file + "&search=password", "/log" + file, "/download" + file,
		fmt.Sprint("/log", file, "&length=4&start=", strings.Index(log, "hush")),
	} {
		if got := s.get(path).Body.String(); strings.Contains(got, "sh, ") || !strings.Contains(got, "db.password=*****, ") {
			t.Errorf("%s ends in %q", path, got[max(len(got)-100, 0):])
		}
	}
	if found := s.lines("search=password=hu"); len(found.Lines) > 0 {
		t.Error("a search confirms a guess at the password")
	}
	rotated, err := gzip.NewReader(s.get("/download" + file + ".1.gz").Body)
	s.check(err)
	if got, err := io.ReadAll(rotated); err != nil || string(got) != strings.Replace(log, "hush", conf.Hidden, 1) {
		t.Errorf("the rotated log ends in %q, %v", got[max(len(got)-100, 0):], err)
	}
}

func TestOnlyLogsAreServedAndOnlyAsText(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "<script>1</script>")
	s.write("heap-1.pprof", "")
	s.write("../../../nimbus.log", "started")
	s.write("../../../storm.yaml", "private")
	s.check(os.Symlink(filepath.Join(s.logs, "storm.yaml"), filepath.Join(s.dir, "link")))
	s.check(syscall.Mkfifo(filepath.Join(s.dir, "pipe"), 0o600))
	for path, want := range map[string]string{
		"/api/v1/log?file=t-1%2F6700%2Fworker.log":       "text/plain; charset=utf-8 <script>1</script>",
		"/log?file=t-1/6700/worker.log&start=1&length=6": "text/plain; charset=utf-8 script",
		"/api/v1/download?file=t-1/6700/worker.log":      "application/octet-stream <script>1</script>",
		"/api/v1/daemonlog?file=nimbus.log":              "text/plain; charset=utf-8 started",
		"/api/v1/listLogs?topoId=t-1":                    `application/json;charset=utf-8 ["t-1/6700/worker.log"]`,
		"/api/v1/dumps/t-1/host:6700":                    `application/json;charset=utf-8 ["heap-1.pprof"]`,
	} {
		if w := s.get(path); w.Header().Get("Content-Type")+" "+w.Body.String() != want {
			t.Errorf("%s gives %v %q, want %s", path, w.Header(), w.Body, want)
		}
	}
	for _, path := range []string{
		"/log?file=t-1/../../storm.yaml", "/log?file=t-1/6700/link", "/log?file=t-1/6700/pipe", "/daemonlog?file=storm.yaml",
		"/dumps/t-1/h:6700/..%2F..%2F..%2Fstorm.yaml", "/log?file=t-1/6700/worker.log&start=-1", filesRoute + "?dir=..",
	} {
		if w := s.get(path); w.Code < http.StatusBadRequest || strings.Contains(w.Body.String(), "private") {
			t.Errorf("%s gives %d %q", path, w.Code, w.Body)
		}
	}
}

func TestLinesKeepTheirOrderAndTheirStackTraces(t *testing.T) {
	at := func(secs int, layout string) string {
		return time.Date(2026, 1, 2, 3, 4, secs, 0, time.Local).Format(layout)
	}
	lines := slices.Concat(
		timedLines("go", "", Chunk{Lines: []string{"time=" + at(1, time.RFC3339) + " a", at(4, "2006/01/02 15:04:05") + " d", "\tat e", `{"time":"` + at(0, time.RFC3339) + `"} f`}}),
		timedLines("java", "", Chunk{Lines: []string{at(2, "2006-01-02 15:04:05.000") + " b", "\tat c", at(5, time.DateTime) + " g"}}))
	slices.SortStableFunc(lines, func(a, b Line) int { return a.Time.Compare(b.Time) })
	var order string
	for _, line := range lines {
		order += line.Text[len(line.Text)-1:]
	}
	if order != "abcdefg" {
		t.Errorf("the order is %s", order)
	}
}
