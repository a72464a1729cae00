package logview

import (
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
	"github.com/gale/gale/internal/thrift/gale"
)

func TestASearchFindsTextAcrossTheSplitOfALongLine(t *testing.T) {
	s := newViewer(t)
	const text = "Straddle 风暴 \"a\"\\\n\u2028end"
	for lead := maxLine - 90; lead <= maxLine; lead++ {
		var record strings.Builder
		slog.New(slog.NewTextHandler(&record, nil)).Info(strings.Repeat("x", lead) + text)
		for log, wanted := range map[string]string{record.String(): text, strings.Repeat("x", lead) + "STRADDLE风暴😀\n": "straddle风暴😀"} {
			s.write("worker.log", log)
			if found := s.lines("search=" + url.QueryEscape(wanted)).Lines; len(found) != 1 || !strings.Contains(strings.ToLower(found[0]), strings.ToLower(wanted)) {
				t.Fatalf("after %d bytes, %q is found in %d lines", lead, wanted, len(found))
			}
			if strings.ContainsRune(strings.Join(s.lines("").Lines, ""), utf8.RuneError) {
				t.Fatalf("after %d bytes, a character is split", lead)
			}
		}
	}
	for lead := maxLine - 20; lead <= maxLine; lead++ {
		s.write("worker.log", strings.Repeat("x", lead)+" db.password=hush\n")
		if found := s.lines("search=password=hus"); len(found.Lines) > 0 {
			t.Fatalf("after %d bytes, a search confirms a guess at the password", lead)
		}
	}
}

func TestTheLastLinesAreAllGivenOrSaidToBeMissing(t *testing.T) {
	s := newViewer(t)
	wide, huge := strings.Repeat(strings.Repeat("x", 12_000)+"\n", 114), strings.Repeat("x", 25*maxLine-1)+"\n"
	for _, c := range []struct {
		log, query string
		pieces     int
		short      string
	}{
		{wide, "last=5000", 114, ""},
		{wide, "last=113", 113, ""},
		{"a\nb\n" + huge + "c\n", "last=3", 27, ""},
		{"a\nb\nunfinished", "last=1", 1, ""},
		{"a\nb\n", "last=0", 0, ""},
		{"\n\n", "last=9", 2, ""},
		{wide, "last=5000&bytes=24002", 2, "hold 2 whole lines"},
		{wide, "last=2&bytes=24002", 2, ""},
		{huge, fmt.Sprint("last=1&bytes=", 3*maxLine), 2, "up to 48 KiB"},
		{strings.Repeat("\n", maxTailLines+1), "last=200000", maxTailLines, "up to 100000 lines"},
	} {
		s.write("worker.log", c.log)
		if got := s.lines(c.query); len(got.Lines) != c.pieces || !strings.Contains(got.Short, c.short) || (got.Short == "") != (c.short == "") {
			t.Errorf("%s of %.20q: got %d pieces and %q, want %d and %q", c.query, c.log, len(got.Lines), got.Short, c.pieces, c.short)
		}
	}
	s.write("worker.log", "new\n")
	s.write("worker.log.1.gz", "")
	client, _ := s.serve(gale.TopologyLogs{ID: "t-1", Complete: true, Workers: []gale.LogSource{{Host: "127.0.0.1", Port: 6700}}})
	a, err := client.Read(t.Context(), "t-1", Query{Files: artifacts.Logs(), Last: 2})
	s.check(err)
	if len(a.Notes) != 1 || !strings.Contains(a.Notes[0], "has earlier lines: it was rotated") {
		t.Errorf("got %+v", a)
	}
}

func TestAFollowedSearchIsNotCutToTheFirstCount(t *testing.T) {
	s := newViewer(t)
	s.write("worker.log", "hit\nhit\n")
	if c := s.lines("search=hit&last=0&cursor=" + fromStart); len(c.Lines) != 2 {
		t.Errorf("got %+v", c)
	}
}

func TestPrintedDatesDoNotMoveLines(t *testing.T) {
	s := newViewer(t)
	begun := time.Date(2026, 1, 2, 3, 0, 0, 0, time.Local)
	for name, log := range map[string]struct {
		text string
		secs int
	}{
		artifacts.Stderr:    {"2026-01-02 03:00:00.000 a\n2040-01-01 00:00:00.000 b\n2026-01-02 03:00:01.000 c\n2026-01-02 03:00:09.000 h\n", 9},
		artifacts.Stdout:    {`{"time":"2001-01-01T00:00:00Z","level":"INFO"} d` + "\n2040-01-01 00:00:00.000 e\nf\n", 5},
		artifacts.JVMStderr: {"2001-01-01 00:00:00 g\n", 6},
	} {
		s.write(name, log.text)
		s.check(os.Chtimes(filepath.Join(s.dir, name), begun, begun.Add(time.Duration(log.secs)*time.Second)))
	}
	client, _ := s.serve(gale.TopologyLogs{ID: "t-1", Complete: true, Workers: []gale.LogSource{{Host: "127.0.0.1", Port: 6700}}})
	a, err := client.Read(t.Context(), "t-1", Query{Files: artifacts.Logs(), Last: 9})
	s.check(err)
	var order string
	for _, line := range a.Lines {
		order += line.Text[len(line.Text)-1:]
	}
	if order != "abcdefgh" {
		t.Errorf("the order is %s", order)
	}
}
