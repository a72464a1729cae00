package logview

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

func TestSearchFindsTextAsItWasLogged(t *testing.T) {
	s := newViewer(t)
	var log bytes.Buffer
	long := strings.Repeat("  File \"deep.py\"\n", 2000) + `the "end"`
	for _, handler := range []slog.Handler{slog.NewTextHandler(&log, nil), slog.NewJSONHandler(&log, nil)} {
		slog.New(handler).Info(`said "hello" in C:\temp`, "path", `D:\new`, "error", errors.New("Traceback:\n\tline 7"), "conf", `{"db.password": "hush"}`)
	}
	slog.New(slog.NewTextHandler(&log, nil)).Info(long)
	log.WriteString(`2026-01-02 03:04:05.000 [INFO] Java has "E:\new"` + "\n")
	s.write("worker.log", log.String())
	for text, want := range map[string]int{
		`said "hello"`: 2, `c:\temp`: 2, `D:\new`: 2, "Traceback:\n\tline 7": 2, `"E:\new"`: 1, `the "end"`: 1, "hush": 0, `"db.password": "h`: 0,
	} {
		found := s.lines("search=" + url.QueryEscape(text))
		if len(found.Lines) != want || strings.Contains(fmt.Sprint(found.Lines), "hush") {
			t.Errorf("%q is found in %.300q, want %d lines", text, found.Lines, want)
		}
	}
}

func TestASearchGoesOnFromItsCursor(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "hit 1\nmiss\n")
	first := s.lines("search=hit")
	s.write("worker.log", "hit 1\nmiss\nhit 2\nmiss\n")
	if next := s.lines("search=hit&cursor=" + first.Cursor); fmt.Sprint(first.Lines, next.Lines) != "[hit 1] [hit 2]" {
		t.Errorf("got %v, then %v", first.Lines, next.Lines)
	}
}

func TestLinesWithoutAStampGetTheTimeOfTheirWriting(t *testing.T) {
	s := newViewer(t)
	begun, path := time.Date(2026, 1, 2, 3, 0, 0, 0, time.Local), filepath.Join(s.dir, artifacts.Stderr)
	indexer, content := logfile.Indexer{Log: path, File: filepath.Join(s.dir, artifacts.IndexOf(artifacts.Stderr))}, ""
	for i, text := range []string{
		"2026-01-02 03:00:09.000 an exception\n\tat its frame\n", "panic: later\n", "1999-01-01 00:00:00 is data\n", "before\n2026-01-02 03:00:35.000 a stamp\n",
	} {
		content += text
		s.write(artifacts.Stderr, content)
		at := begun.Add(time.Duration(i+1) * 10 * time.Second)
		s.check(errors.Join(os.Chtimes(path, at, at), indexer.Update(func(f func() error) error { return f() })))
	}
	for query, want := range map[string]string{"": "[9s 9s 20s 30s 35s 35s]", "search=frame": "[9s]", "search=panic": "[20s]"} {
		var got []time.Duration
		for _, at := range s.lines(query).Times {
			got = append(got, at.Sub(begun))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%q: the times are %v, want %s", query, got, want)
		}
	}

	// Earlier releases have written no index.
	s.write(artifacts.Stdout, "old\n")
	s.check(os.Chtimes(filepath.Join(s.dir, artifacts.Stdout), begun, begun))
	if got := s.get(linesRoute + "?file=t-1/6700/worker.log.out").Body.String(); !strings.Contains(got, begun.Format(time.RFC3339)) {
		t.Errorf("got %s", got)
	}
	if got := s.get(filesRoute + "?dir=t-1/6700").Body.String(); strings.Contains(got, ".times") {
		t.Errorf("the files are %s", got)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add("said \"hello\"\n\tC:\\temp \u2028 风")
	f.Add(`time=1 level=INFO msg="\`)
	info, err := os.Stat(".")
	if err != nil {
		f.Fatal(err)
	}
	scan := func(text string) (plain string, end int64) {
		s := newScanner(strings.NewReader(text), 0, logfile.ReadIndex(nil, info), false)
		for s.Scan() {
			new(Chunk).add(s, s.masked())
			plain += string(s.plain)
		}
		return plain, s.end
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, end := scan(text); end != int64(len(text)) {
			t.Errorf("%d bytes of %d were read", end, len(text))
		}
		var log strings.Builder
		slog.New(slog.NewTextHandler(&log, nil)).Info(text)
		if plain, _ := scan(log.String()); utf8.ValidString(text) && log.Len() < maxLine && !strings.Contains(plain, text) {
			t.Errorf("%q was logged, and %q is shown", text, plain)
		}
	})
}
