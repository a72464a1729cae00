// Package crash finds the cause of a worker's end in its logs. [ReadTail] reads what the worker has logged,
// and [FromGoLog] and [FromJavaLog] extract a [Report] from that.
package crash

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/logfile"
)

const (
	// maxSearched is how far back, in bytes, the start of a crash report is looked for. The stacks of all threads may follow it.
	maxSearched = 4 << 20
	// MaxExcerpt is the size, in bytes, of an excerpt. A Java exception with its causes gets twice as much.
	MaxExcerpt = 4 << 10
	// maxJavaFrames is how many stack frames of each exception are kept, so that its causes fit too.
	maxJavaFrames = 8
)

// A Report is what a worker's logs say about its end. The zero value says nothing.
type Report struct {
	// Excerpt is the panic or exception that ended the worker, or else the tail of its log.
	Excerpt string
	// HasCause says that the excerpt's first line is the cause.
	HasCause bool
	// Component is the component whose code failed, or empty if that is not known.
	Component string
}

// Sanitized returns a report that is fit to be stored, since a worker can write anything to its log.
// The excerpt is valid UTF-8 with secrets masked, and the component is one of the user's, or empty.
func (r Report) Sanitized(tasks []model.ComponentTasks) Report {
	if model.IsSystem(r.Component) || !slices.ContainsFunc(tasks, func(t model.ComponentTasks) bool { return t.Component == r.Component }) {
		r.Component = ""
	}
	r.Excerpt = conf.MaskedText(strings.ToValidUTF8(r.Excerpt, "\ufffd"))
	return r
}

// ReadTail returns the end of what has been written to a log since it had the size start.
func ReadTail(path string, start int64) []byte {
	f, err := logfile.OpenUntrusted(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	if size < start {
		start = 0 // The log has been rotated.
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, max(start, size-maxSearched), maxSearched))
	return text
}

// lastLines returns as many whole lines from the end of text as fit into maxBytes.
func lastLines(text []byte, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[len(text)-maxBytes:]
		text = text[bytes.IndexByte(text[:len(text)-1], '\n')+1:]
	}
	return string(text)
}

var (
	goReport = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)
	// goSharedCause matches the errors that hit whichever goroutine happens to run, and so point to no component.
	goSharedCause = regexp.MustCompile(`^fatal error: .*(out of memory|cannot allocate|thread exhaustion|deadlock)`)
	goHeader      = regexp.MustCompile(`(?m)^goroutine \d+ .*`)
	// goLabel matches the profiler label that each task sets on its goroutine, and that the goroutines it starts inherit.
	goLabel = regexp.MustCompile(`[{ ]"?component"?: ("(?:[^"\\]|\\.)*"|[^\s",}]+)`)
)

// FromGoLog returns the start of the last panic or fatal error in a Go program's log, or else the log's tail.
func FromGoLog(log []byte) Report {
	starts := goReport.FindAllIndex(log, -1)
	if starts == nil {
		return Report{Excerpt: lastLines(log, MaxExcerpt)}
	}
	text := log[starts[len(starts)-1][0]:]
	r := Report{Excerpt: string(text[:min(len(text), MaxExcerpt)]), HasCause: true}
	// The goroutine that failed is printed first.
	if label := goLabel.FindSubmatch(goHeader.Find(text)); label != nil && !goSharedCause.Match(text) {
		unquoted, _ := strconv.Unquote(string(label[1]))
		r.Component = cmp.Or(unquoted, string(label[1]))
	}
	return r
}

var (
	// javaFatal matches the log records with which a stock worker halts. The first of them has the cause.
	javaFatal = regexp.MustCompile(`(?m)^.*\bERROR\b.*(?:Async loop died|Error on initialization|Received error in thread|Halting process).*\n`)
	// javaRecord matches the start of a log record, which has the date near its front.
	javaRecord = regexp.MustCompile(`(?m)^(?:time=|\[\w+ +)?\d{4}-\d\d-\d\d[ T]\d\d:`)
	// javaThreads matches the start of the thread dump that Storm logs when its shutdown takes long.
	javaThreads  = regexp.MustCompile(`(?m)^.*Forcing Halt`)
	javaExecutor = regexp.MustCompile(`-executor\[(\d+)`)
)

// FromJavaLog returns the exception that ended a stock worker, or else the tails of its log and its stderr.
func FromJavaLog(log, stderr []byte, tasks []model.ComponentTasks) Report {
	at := javaFatal.FindIndex(log)
	if at == nil {
		return Report{Excerpt: lastLines(before(log, javaThreads), MaxExcerpt/2) + lastLines(stderr, MaxExcerpt/2)}
	}
	head, exception := log[at[0]:at[1]], before(log[at[1]:], javaRecord)
	text := cmp.Or(withFewerFrames(string(exception)), string(head))
	r := Report{Excerpt: text[:min(len(text), 2*MaxExcerpt)], HasCause: true}
	if executor := javaExecutor.FindSubmatch(head); executor != nil {
		task, _ := strconv.ParseInt(string(executor[1]), 10, 32) // A number that is too large belongs to no component.
		r.Component = model.ComponentOf(tasks, int32(task))
	}
	return r
}

func before(text []byte, pattern *regexp.Regexp) []byte {
	if at := pattern.FindIndex(text); at != nil {
		return text[:at[0]]
	}
	return text
}

func withFewerFrames(exception string) string {
	var kept strings.Builder
	frames := 0
	for line := range strings.Lines(exception) {
		frames++
		if !strings.HasPrefix(strings.TrimLeft(line, "\t"), "at ") {
			frames = 0
		}
		if frames <= maxJavaFrames {
			kept.WriteString(line)
		} else if frames == maxJavaFrames+1 {
			kept.WriteString("\t...\n")
		}
	}
	return kept.String()
}
