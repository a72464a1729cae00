package logview

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

// stampSlack is how far a line's time stamp may lie outside the period in which the index says it was written.
const stampSlack = 2 * time.Second

// splitContext is how much of the previous piece is shown with a match that begins there.
const splitContext = 1 << 10

// A piece is a line, or a part of a line that is longer than maxLine.
type piece struct {
	// raw is the text as in the file, and plain is the text with its escapes resolved. Neither is masked.
	raw, plain []byte
	// record says that slog wrote the line. quoted says that the piece begins within quotes.
	record, quoted bool
}

// A scanner reads a log piece by piece, resolves slog's escapes, and determines the time of each line.
type scanner struct {
	*bufio.Scanner
	piece
	// before is the piece that the present one continues, if any.
	before piece
	index  logfile.Index
	// printed says that the log is a program's standard output or error, so that a date in it is data and no time
	// stamp.
	printed bool
	// end is the offset after the present piece.
	end int64
	// cut says that the line continues in the next piece, and quotedNext that it does so within quotes.
	cut, quotedNext bool
	// head is the start of the latest line that may have a time stamp, and headEnd the offset after that line.
	head    []byte
	headEnd int64
}

// newScanner reads a log from an offset on. If whole is set, it does not return a last line that lacks its line break.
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

func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) >= maxLine && bytes.IndexByte(data[:maxLine], '\n') < 0 {
		cut := cutOf(data[:maxLine])
		return cut, data[:cut], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// cutOf returns the length of a long line's first piece, so that no character and no escape is split.
func cutOf(start []byte) int {
	// A cut between the entries of a printed configuration leaves each secret with its name.
	if comma := bytes.LastIndex(start, []byte(", ")); comma >= len(start)/2 {
		return comma + len(", ")
	}
	const longestEscape = len(`\U0010ffff`)
	if slash := bytes.LastIndexByte(start, '\\'); slash > len(start)-longestEscape {
		if run := slash + 1 - len(bytes.TrimRight(start[:slash], `\`)); run%2 == 1 {
			return slash
		}
	}
	for at := len(start) - 1; at > len(start)-utf8.UTFMax; at-- {
		if utf8.RuneStart(start[at]) && !utf8.FullRune(start[at:]) {
			return at
		}
	}
	return len(start)
}

func (s *scanner) take(line []byte, advance int) {
	s.end += int64(advance)
	s.before = s.piece
	if !s.cut {
		s.before = piece{}
		s.record = isRecord(line)
		s.quotedNext = false
		if !s.printed && mayHaveStamp(line) {
			s.head = append(s.head[:0], line[:min(len(line), headSize)]...)
			s.headEnd = s.end
		}
	}
	s.quoted, s.cut = s.quotedNext, advance == len(line)
	if s.cut {
		line = bytes.Clone(line) // The next scan reuses the buffer.
	}
	s.raw, s.plain = line, line
	if s.record && (s.cut || bytes.IndexByte(line, '\\') >= 0) {
		s.plain, s.quotedNext = unescape(string(line), s.quoted)
	}
}

// masked returns the piece with its escapes resolved and its secrets hidden. Some secrets are recognized by their
// quotes, so it masks both before and after unescaping.
func (p piece) masked() string {
	text := conf.MaskedText(string(p.raw))
	if !p.record || !strings.Contains(text, `\`) {
		return text
	}
	plain, _ := unescape(text, p.quoted)
	return conf.MaskedText(string(plain))
}

// match looks for a lower-case text that ends in the present piece, and returns the masked line to show.
func (s *scanner) match(wanted []byte) (line string, found bool) {
	// A match within a secret would confirm a guess at it, so the masked text must match too.
	holds := func(line string) bool { return strings.Contains(strings.ToLower(line), string(wanted)) }
	lower := bytes.ToLower(s.plain)
	before := bytes.ToLower(s.before.plain)
	reach := len(wanted) - 1
	if len(before) > 0 && bytes.Contains(slices.Concat(before[max(len(before)-reach, 0):], lower[:min(reach, len(lower))]), wanted) {
		start := s.before.masked()
		joined := conf.MaskedText(start + s.masked())
		from := min(max(len(start)-reach-splitContext, 0), len(joined))
		for from > 0 && from < len(joined) && !utf8.RuneStart(joined[from]) {
			from--
		}
		if holds(joined[from:]) {
			return joined[from:], true
		}
	}
	if !bytes.Contains(lower, wanted) {
		return "", false
	}
	line = s.masked()
	return line, holds(line)
}

// isPrinted reports whether a file, rotated or not, holds standard output or error, and so is not written by a logging
// library.
func isPrinted(name string) bool {
	return strings.HasPrefix(name, artifacts.Stdout) || strings.HasPrefix(name, artifacts.JVMStderr)
}

// time returns the present line's time stamp, or that of an earlier line which was written together with it, such as
// the first line of a stack trace. Without either, it returns the latest time at which the line can have been written.
func (s *scanner) time() (_ time.Time, stamped bool) {
	after, by := s.index.WrittenBetween(s.end)
	_, headBy := s.index.WrittenBetween(s.headEnd)
	// A date that disagrees with the index is data, or is in another time zone, and is not used.
	stamp := timeOf(string(s.head))
	if !stamp.IsZero() && headBy.Equal(by) && stamp.After(after.Add(-stampSlack)) && stamp.Before(by.Add(stampSlack)) {
		return stamp, true
	}
	return by, false
}

// isRecord recognizes the lines of slog's text and JSON handlers, which escape what they quote.
func isRecord(line []byte) bool {
	return bytes.HasPrefix(line, []byte("time=")) && bytes.Contains(line, []byte(" level=")) ||
		bytes.HasPrefix(line, []byte(`{"time":"`)) && bytes.Contains(line, []byte(`,"level":"`))
}

// unescape resolves the escapes within quotes, and leaves invalid ones as they are.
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

// mayHaveStamp is a quick test that accepts most of the lines that timeOf can parse.
func mayHaveStamp(line []byte) bool {
	const javaDate = "Mon Jan 02 15:04"
	return bytes.HasPrefix(line, []byte("time=")) || bytes.HasPrefix(line, []byte(`{"time":"`)) ||
		len(line) > len(javaDate) && line[len(javaDate)-3] == ':' && line[len(javaDate)] == ':'
}

// timeOf parses the time stamp at the start of a line from slog, package log, Storm's Log4j or the event log.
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
