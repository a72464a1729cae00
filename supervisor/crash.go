package supervisor

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
)

const (
	// searchedLog is how far back, in bytes, the start of a crash report is looked for. The stacks of all threads may follow it.
	searchedLog  = 4 << 20
	maxLastWords = 4 << 10
	// maxJavaFrames is how many calls of each exception are kept, so that its causes fit too.
	maxJavaFrames = 8
)

// A crash is what a worker's logs say of its end.
type crash struct {
	lastWords string
	// hasCause says that their first line is the cause.
	hasCause bool
	// component is the one whose code has failed, or empty if that is not known.
	component string
}

func (n *node) readCrash(w record) (c crash) {
	dir := artifacts.Dir(n.cfg, w.Work.ID, w.Port)
	log := readEnd(filepath.Join(dir, artifacts.Stderr), w.LogStart)
	if w.isStock() {
		var stderr []byte
		if w.StderrStart != nil {
			stderr = readEnd(filepath.Join(dir, artifacts.JVMStderr), *w.StderrStart)
		}
		c = javaCrash(log, stderr, w.Work.Tasks)
	} else {
		c = goCrash(log)
	}
	if model.IsSystem(c.component) || !slices.ContainsFunc(w.Work.Tasks, func(t model.ComponentTasks) bool { return t.Component == c.component }) {
		c.component = ""
	}
	c.lastWords = conf.MaskedText(strings.ToValidUTF8(c.lastWords, "\ufffd"))
	return c
}

// readEnd returns the end of what a log has got since it had a size.
func readEnd(path string, start int64) []byte {
	f, err := logfile.OpenUntrusted(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	if size < start {
		start = 0 // the log was rotated
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, max(start, size-searchedLog), searchedLog))
	return text
}

// lastLines returns whole lines of up to a number of bytes.
func lastLines(text []byte, most int) string {
	if len(text) > most {
		text = text[len(text)-most:]
		text = text[bytes.IndexByte(text[:len(text)-1], '\n')+1:]
	}
	return string(text)
}

var (
	goReport = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)
	// These befall whichever goroutine happens to run.
	goSharedCause = regexp.MustCompile(`^fatal error: .*(out of memory|cannot allocate|thread exhaustion|deadlock)`)
	goHeader      = regexp.MustCompile(`(?m)^goroutine \d+ .*`)
	// The label is that which each task gives its goroutine, and so those that it starts.
	goLabel = regexp.MustCompile(`[{ ]"?component"?: ("(?:[^"\\]|\\.)*"|[^\s",}]+)`)
)

// goCrash returns the start of a crash report, which holds the cause, or else the log's end.
func goCrash(log []byte) crash {
	reports := goReport.FindAllIndex(log, -1)
	if reports == nil {
		return crash{lastWords: lastLines(log, maxLastWords)}
	}
	report := log[reports[len(reports)-1][0]:]
	c := crash{lastWords: string(report[:min(len(report), maxLastWords)]), hasCause: true}
	// The goroutine that has failed comes first.
	if label := goLabel.FindSubmatch(goHeader.Find(report)); label != nil && !goSharedCause.Match(report) {
		unquoted, _ := strconv.Unquote(string(label[1]))
		c.component = cmp.Or(unquoted, string(label[1]))
	}
	return c
}

var (
	// javaDeath finds the records with which Storm and JStorm give up a worker. The first has the cause.
	javaDeath = regexp.MustCompile(`(?m)^.*\bERROR\b.*(?:Async loop died|Error on initialization|Received error in thread|Halting process).*\n`)
	// javaRecord finds the start of the next record, which has the date near its front.
	javaRecord = regexp.MustCompile(`(?m)^(?:time=|\[\w+ +)?\d{4}-\d\d-\d\d[ T]\d\d:`)
	// javaThreads finds the dump of all threads that Storm logs when its shutdown takes long.
	javaThreads  = regexp.MustCompile(`(?m)^.*Forcing Halt`)
	javaExecutor = regexp.MustCompile(`-executor\[(\d+)`)
)

// javaCrash returns the exception that has ended a JVM, or else the ends of its log and its stderr.
func javaCrash(log, stderr []byte, tasks []model.ComponentTasks) (c crash) {
	at := javaDeath.FindIndex(log)
	if at == nil {
		return crash{lastWords: lastLines(before(log, javaThreads), maxLastWords/2) + lastLines(stderr, maxLastWords/2)}
	}
	head, exception := log[at[0]:at[1]], before(log[at[1]:], javaRecord)
	if executor := javaExecutor.FindSubmatch(head); executor != nil {
		task, _ := strconv.ParseInt(string(executor[1]), 10, 32) // One that is too large is nobody's.
		c.component = model.ComponentOf(tasks, int32(task))
	}
	text := cmp.Or(withFewerFrames(string(exception)), string(head))
	c.lastWords, c.hasCause = text[:min(len(text), 2*maxLastWords)], true
	return c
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
