package logview

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/logfile"
)

// stampSlack is how far a line's own time stamp may lie outside the span in which it was written.
const stampSlack = 2 * time.Second

// A scanner reads the lines of a log as their writer meant them, and knows the time of each.
type scanner struct {
	*bufio.Scanner
	index logfile.Index
	// end is the offset after the present line.
	end int64
	// plain is that line without escapes, and not masked.
	plain []byte
	// cut says that the line goes on in the next one.
	cut bool
	// record says that the line is one of slog. quoted says that it begins in quotes, and quotedNext that it ends so.
	record, quoted, quotedNext bool
	// head is the start of the latest line that may have a time stamp, and headEnd the offset after that line.
	head    []byte
	headEnd int64
}

// newScanner reads from an offset on. With whole set, it leaves a last line that has no end yet.
func newScanner(log io.Reader, offset int64, index logfile.Index, whole bool) *scanner {
	s := &scanner{Scanner: bufio.NewScanner(log), index: index, end: offset}
	s.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := splitLines(data, atEOF && !whole)
		if advance > 0 {
			s.take(line, advance)
		}
		return advance, line, err
	})
	return s
}

func (s *scanner) take(line []byte, advance int) {
	s.end += int64(advance)
	if !s.cut {
		s.record, s.quotedNext = isRecord(line), false
		if mayHaveStamp(line) {
			s.head, s.headEnd = append(s.head[:0], line[:min(len(line), headSize)]...), s.end
		}
	}
	s.plain, s.quoted, s.cut = line, s.quotedNext, advance == len(line)
	if s.record && (s.cut || bytes.IndexByte(line, '\\') >= 0) {
		s.plain, s.quotedNext = unescape(string(line), s.quoted)
	}
}

// shown returns the present line without escapes and secrets. Some secrets are known by their quotes, so both forms are masked.
func (s *scanner) shown() string {
	text := conf.MaskedText(s.Text())
	if !s.record || !strings.Contains(text, `\`) {
		return text
	}
	plain, _ := unescape(text, s.quoted)
	return conf.MaskedText(string(plain))
}

// time returns the present line's stamp, or that of a line which was written with it, as the head of a stack trace is.
// Without one, it returns the latest time at which the line can have been written.
func (s *scanner) time() (_ time.Time, stamped bool) {
	after, by := s.index.Span(s.end)
	_, headBy := s.index.Span(s.headEnd)
	// A date that a program prints as data, or in another time zone, is no stamp.
	stamp := timeOf(string(s.head))
	if !stamp.IsZero() && headBy.Equal(by) && (after.IsZero() || stamp.After(after.Add(-stampSlack)) && stamp.Before(by.Add(stampSlack))) {
		return stamp, true
	}
	return by, false
}

// isRecord knows the lines of slog's two handlers, which escape what they quote.
func isRecord(line []byte) bool {
	return bytes.HasPrefix(line, []byte("time=")) && bytes.Contains(line, []byte(" level=")) ||
		bytes.HasPrefix(line, []byte(`{"time":"`)) && bytes.Contains(line, []byte(`,"level":"`))
}

// unescape resolves the escapes within quotes. What is no escape stays as it is.
func unescape(text string, quoted bool) (plain []byte, quotedAtEnd bool) {
	plain = make([]byte, 0, len(text))
	for text != "" {
		if quoted && text[0] == '\\' {
			r, isRune, rest, err := strconv.UnquoteChar(text, '"')
			if err == nil && (isRune || r < utf8.RuneSelf) {
				plain, text = utf8.AppendRune(plain, r), rest
				continue
			}
		}
		quoted = quoted != (text[0] == '"')
		plain, text = append(plain, text[0]), text[1:]
	}
	return plain, quoted
}

// mayHaveStamp is a quick test for most lines that timeOf knows.
func mayHaveStamp(line []byte) bool {
	const javaDate = "Mon Jan 02 15:04"
	return bytes.HasPrefix(line, []byte("time=")) || bytes.HasPrefix(line, []byte(`{"time":"`)) ||
		len(line) > len(javaDate) && line[len(javaDate)-3] == ':' && line[len(javaDate)] == ':'
}

// timeOf knows the starts of lines from slog, package log, Storm's Log4j and the event log.
func timeOf(line string) time.Time {
	line = strings.TrimPrefix(strings.TrimPrefix(line, "time="), `{"time":"`)
	if end := strings.IndexAny(line, ` "`); end > 0 {
		if at, err := time.Parse(time.RFC3339, line[:end]); err == nil {
			return at
		}
	}
	for _, layout := range []string{"2006-01-02 15:04:05.000", time.DateTime, "2006/01/02 15:04:05", "Mon Jan 02 15:04:05 MST 2006"} {
		if at, err := time.ParseInLocation(layout, line[:min(len(line), len(layout))], time.Local); err == nil {
			return at
		}
	}
	return time.Time{}
}
