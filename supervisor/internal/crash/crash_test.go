package crash

import (
	"strings"
	"testing"

	"github.com/gale/gale/internal/model"
)

const labelled = `
goroutine 9 [running labels:{"component": "a \"b\"", "task": "3"}]:
main.f()

goroutine 10 [select labels:{"component": "other", "task": "4"}]:
`

func TestAGoCrashNamesOnlyTheComponentThatFailed(t *testing.T) {
	for log, want := range map[string]string{
		"chatter\npanic: boom\n" + labelled:                  `a "b"`,
		"fatal error: concurrent map writes\n" + labelled:    `a "b"`,
		"fatal error: runtime: out of memory\n" + labelled:   "",
		"panic: boom\n\ngoroutine 1 [running]:\n" + labelled: "",
		"a dump, and no crash\n" + labelled:                  "",
	} {
		if got := FromGoLog([]byte(log)).Component; got != want {
			t.Errorf("got %q, want %q, of\n%s", got, want, log)
		}
	}
}

const (
	javaThreadDump = "2026-01-02 03:04:09.000 o.a.s.u.Utils Thread-1 [WARN] Forcing Halt... \n\"main\"\n   java.lang.Thread.State: WAITING\n"
	javaException  = "2026-01-02 03:04:05.000 o.a.s.util Thread-4-sink-executor[3 3] [ERROR] Async loop died!\njava.lang.Error: outer\n"
)

func TestAJavaCrashIsItsException(t *testing.T) {
	tasks := []model.ComponentTasks{{Component: "counter", First: 1, Last: 2}, {Component: "sink", First: 3, Last: 3}}
	halt := "2026-01-02 03:04:06.000 o.a.s.util Thread-4-sink-executor[3 3] [ERROR] Halting process: Worker died\n"
	c := FromJavaLog([]byte(javaException+strings.Repeat("\tat a.b(c)\n", 1000)+"Caused by: inner\n"+halt+javaThreadDump), nil, tasks)
	if want := "java.lang.Error: outer\n" + strings.Repeat("\tat a.b(c)\n", maxJavaFrames) + "\t...\nCaused by: inner\n"; c != (Report{want, true, "sink"}) {
		t.Errorf("got %+v", c)
	}
	if c := FromJavaLog([]byte("a line\n"+javaThreadDump), []byte("on stderr\n"), tasks); c != (Report{Excerpt: "a line\non stderr\n"}) {
		t.Errorf("without an exception: %+v", c)
	}
}

func FuzzCrash(f *testing.F) {
	f.Add([]byte("panic: boom\n" + labelled))
	f.Add([]byte(javaException + javaThreadDump))
	f.Fuzz(func(t *testing.T, log []byte) {
		for _, c := range []Report{FromGoLog(log), FromJavaLog(log, log, nil)} {
			if len(c.Excerpt) > 2*MaxExcerpt {
				t.Errorf("the excerpt has %d bytes", len(c.Excerpt))
			}
		}
	})
}
