package historystore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/ui/internal/alert"
)

var (
	shop = Series{Topology: "shop"}
	// start is the beginning of a step of both rings.
	start = time.Now().Truncate(time.Hour)
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Dir {
	f := Open(dir, slog.New(slog.DiscardHandler))
	t.Cleanup(f.Close)
	return f
}

func wantNotice(t *testing.T, f *Dir, want string) {
	t.Helper()
	if got := strings.Join(f.Notices(), " "); !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("the notices are %q, want %q", got, want)
	}
}

func record(c *Charts, after time.Duration, rate float64, all ...Series) {
	points := map[Series]Point{}
	for _, series := range all {
		var p Point
		p.Set(EmitRate, rate)
		points[series] = p
	}
	c.Add(points, false, start.Add(after))
	c.Flush(start.Add(after))
}

// rates writes "-" for each gap after the first point.
func rates(c *Charts, series Series, span, now time.Duration) string {
	var words []string
	for _, p := range c.Points(series, start.Add(now-span), start.Add(now), start.Add(now)) {
		word := "-"
		if rate, known := p.Get(EmitRate); known {
			word = fmt.Sprint(rate)
		}
		if word != "-" || len(words) > 0 && words[len(words)-1] != "-" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func TestPointsOutlastTheProcessForAWeek(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	c := NewCharts(first, 128<<20)
	for secs, rate := range []float64{0: 1, 10: 3, 30: 5, 120: 7} {
		if rate > 0 {
			record(c, time.Duration(secs)*time.Second, rate, shop)
		}
	}
	first.Close()
	c = NewCharts(open(t, dir), 128<<20)
	record(c, 6*time.Minute, 9, shop)
	for _, want := range []struct {
		span, now time.Duration
		rates     string
	}{
		{10 * time.Minute, 6 * time.Minute, "2 5 - 7 - 9"},
		{time.Hour, time.Hour, "2 5 - 7 - 9"},
		{24 * time.Hour, time.Hour, "4 9"},
		{Retention, Retention - time.Hour, "6.5"},
		{Retention, Retention + time.Hour, ""},
	} {
		if got := rates(c, shop, want.span, want.now); got != want.rates {
			t.Errorf("%+v: got %q", want, got)
		}
	}
	if got := rates(c, Series{Owner: "another", Topology: "shop"}, time.Hour, time.Hour); got != "" {
		t.Errorf("another owner gets %s", got)
	}
	c.Flush(start.Add(Retention + time.Hour))
	if left, _ := os.ReadDir(filepath.Join(dir, seriesDir)); len(left) > 0 {
		t.Errorf("after a week these are left: %v", left)
	}
}

func TestAChartHasNoGapWhereMemoryEnds(t *testing.T) {
	c := NewCharts(open(t, t.TempDir()), 128<<20)
	for after := time.Duration(0); after <= 15*time.Minute; after += 10 * time.Second {
		record(c, after, 1, shop)
	}
	points := c.Points(shop, start, start.Add(10*time.Minute), start.Add(15*time.Minute))
	if points[0].Time != uint32(start.Unix()) || slices.ContainsFunc(points, func(p Point) bool { return p.known == 0 }) {
		t.Errorf("the points are %v", points)
	}
}

func TestSeriesStayWithinTheLimit(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	c := NewCharts(f, reservedBytes+2*seriesBytes)
	for step := time.Duration(0); step < 2*Retention; step += 55 * time.Minute {
		record(c, step, 1, Series{Topology: "shop", Component: "a"}, Series{Topology: "shop", Component: "b"}, shop)
	}
	wantNotice(t, f, "raise gale.ui.history.max.mb")
	if _, kept := c.files.written[fileOf(shop)]; !kept {
		t.Error("components have taken the room of their topology")
	}
	// A series that has ended gives way.
	record(c, 2*Retention+time.Hour, 1, Series{Topology: "next"})
	wantNotice(t, f, "")
	var total int64
	files, _ := os.ReadDir(filepath.Join(dir, seriesDir))
	for _, file := range files {
		info, err := file.Info()
		check(t, err)
		total += info.Size()
	}
	if len(files) != 2 || total > 2*seriesBytes {
		t.Errorf("%d files have %d bytes", len(files), total)
	}
}

func event(topology, text string) Entry {
	return Entry{Time: start, Topology: topology, Event: &gale.Event{Text: text}}
}

func TestDamageLosesOnlyWhatItHits(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	c := NewCharts(f, 128<<20)
	for i := range 3 {
		record(c, time.Duration(i)*30*time.Second, float64(i), shop)
	}
	OpenJournal(f, start).Add(start, event("shop", "one"), event("shop", "two"))
	f.Save("state", []int{1, 2})
	f.Close()
	for file, damage := range map[string]func([]byte) []byte{
		journalFile: func(data []byte) []byte { return data[:len(data)-1] },
		"state":     func([]byte) []byte { return []byte(`[1, "x"]`) },
		fileOf(shop): func(data []byte) []byte {
			data[int(start.Unix()/fineSecs+1)%fineRecords*recordBytes+9]++
			return data
		},
	} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, file), damage(data), 0o600))
	}

	f = open(t, dir)
	OpenJournal(f, start).Add(start, event("shop", "three"))
	entries := OpenJournal(f, start).Entries()
	if len(entries) != 2 || entries[0].Event.Text != "one" || entries[1].Event.Text != "three" {
		t.Errorf("the journal has %+v", entries)
	}
	if got, state := rates(NewCharts(f, 128<<20), shop, time.Hour, time.Hour), Load[[]int](f, "state"); got != "0 - 2" || state != nil {
		t.Errorf("the chart is %s, and the state %v", got, state)
	}
	wantNotice(t, f, "a file was damaged")
}

func TestADirectoryThatCannotBeUsedLeavesMemory(t *testing.T) {
	taken, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	open(t, taken)
	check(t, os.WriteFile(file, nil, 0o600))
	for dir, want := range map[string]string{taken: "History is not kept: another gale ui uses", filepath.Join(file, "ui"): "History is not kept: mkdir"} {
		f := open(t, dir)
		c, j := NewCharts(f, 128<<20), OpenJournal(f, start)
		record(c, 0, 1, shop)
		j.Add(start, event("shop", "one"))
		f.Save("state", 1)
		wantNotice(t, f, want)
		if got := rates(c, shop, time.Hour, time.Minute); got != "1" || len(j.Entries()) != 1 {
			t.Errorf("memory has the chart %q and the entries %v", got, j.Entries())
		}
	}
	if files, _ := filepath.Glob(filepath.Join(taken, "*")); len(files) != 2 {
		t.Errorf("the second UI has written: %v", files)
	}
}

func TestTheJournalIsBoundedAndFair(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	j := OpenJournal(f, start)
	j.Add(start, event("quiet", "rebalanced"), Entry{Time: start, Topology: "noisy", Alert: &alert.Alert{}})
	for range 20 {
		j.Add(start, slices.Repeat([]Entry{event("noisy", strings.Repeat("x", 100_000))}, 10)...)
		info, err := os.Stat(filepath.Join(dir, journalFile))
		check(t, err)
		if info.Size() > maxJournalBytes {
			t.Fatalf("the file has %d bytes", info.Size())
		}
	}
	entries := OpenJournal(f, start).Entries()
	if len(entries) > 2+maxFileBytes/100_000 || entries[0].Topology != "quiet" || entries[1].Alert == nil {
		t.Errorf("%d entries are left, the first of %s", len(entries), entries[0].Topology)
	}
	j.Add(start.Add(Retention + time.Second))
	if len(j.Entries()) > 0 {
		t.Errorf("after a week %d are left", len(j.Entries()))
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(encodeEntry(event("shop", "one")))
	file, err := os.Create(filepath.Join(f.TempDir(), "ring"))
	if err != nil || rings[0].write(file, Point{Time: 1, known: 1}) != nil || file.Close() != nil {
		f.Fatal("cannot write a record", err)
	}
	seed, _ := os.ReadFile(file.Name())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseJournal(data)
		if len(trimEntries(entries, start)) > bytes.Count(data, []byte("\n")) {
			t.Error("there are more entries than lines")
		}
		for _, r := range rings {
			points, _ := r.read(data, 0, 1<<31)
			if _, err := json.Marshal(downsample(points, r.stepSecs)); err != nil {
				t.Error(err)
			}
		}
	})
}
