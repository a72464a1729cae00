package logs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/internal/observe/logview"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// reply is one answer of the log viewers.
type reply struct {
	logview.Result
	err error
}

// script gives its replies in order. It records each query with its cursor and its time, and all that is printed.
type script struct {
	replies []reply
	start   time.Time
	events  []string
}

func (s *script) Read(_ context.Context, _ string, q logview.Query) (logview.Result, error) {
	s.events = append(s.events, fmt.Sprintf("read %q at %v", q.Cursors["file"], time.Since(s.start)))
	next := s.replies[0]
	s.replies = s.replies[1:]
	return next.Result, next.err
}

func (s *script) show(notes []string, lines []logview.Line) error {
	for _, note := range notes {
		s.events = append(s.events, "note: "+note)
	}
	for _, line := range lines {
		s.events = append(s.events, line.Text)
	}
	return nil
}

// line returns an answer with one line, whose text is also the next cursor.
func line(text string) logview.Result {
	return logview.Result{Lines: []logview.Line{{Text: text}}, Cursors: map[string]string{"file": text}}
}

func TestFollow(t *testing.T) {
	more := func(a logview.Result) logview.Result {
		a.More = true
		return a
	}
	killed := func(a logview.Result) logview.Result {
		a.Topology.EndedSecs = 1
		return a
	}
	away, gone := reply{err: errors.New("away")}, reply{err: &storm.NotAliveException{}}
	for name, c := range map[string]struct {
		replies []reply
		want    string
	}{
		"it waits only when there is no more": {
			[]reply{{Result: more(line("a"))}, {Result: line("b")}, gone},
			`read "" at 0s|a|read "a" at 0s|b|read "b" at 500ms`,
		},
		"a killed topology is read to its end": {
			[]reply{{Result: more(killed(line("a")))}, {Result: killed(line("b"))}},
			`read "" at 0s|a|read "a" at 0s|b`,
		},
		"the first failure is final": {[]reply{away}, `read "" at 0s|error: away`},
		"each later outage is noted once, and keeps the cursor": {
			[]reply{{Result: line("a")}, away, away, {Result: line("b")}, away, gone},
			`read "" at 0s|a|read "a" at 500ms|note: away|read "a" at 1s|read "a" at 1.5s|b|read "b" at 2s|note: away|read "b" at 2.5s`,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &script{replies: c.replies, start: time.Now()}
			if err := Follow(t.Context(), s, "t-1", logview.Query{}, s.show); err != nil {
				s.events = append(s.events, "error: "+err.Error())
			}
			if got := strings.Join(s.events, "|"); got != c.want {
				t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
			}
		})
	}
}

func TestReadPrintsWhatItHasBeforeItFails(t *testing.T) {
	answer := line("a")
	answer.Failures = []string{"no log viewer answers"}
	answer.Topology = gale.TopologyLogs{Name: "t", Workers: []gale.LogSource{{Host: "new", Port: 1}, {Host: "old", Port: 1, Former: true}}}
	s := &script{replies: []reply{{Result: answer}}}
	err := Read(t.Context(), s, "t-1", logview.Query{Worker: "old:1"}, s.show)
	want := []string{"note: t has left old:1; its workers are now [new:1]", "a"}
	if !slices.Equal(s.events[1:], want) || fmt.Sprint(err) != "no log viewer answers" {
		t.Errorf("got %q and %v", s.events, err)
	}
}
