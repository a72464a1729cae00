package running

import (
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/worker/internal/task"
)

// These are the names under which gale's own functions appear in a stack.
var (
	taskRunFunc    = funcName((*task.Task).Run)
	parkFunc       = funcName(task.ParkFunc())
	catchPanicFunc = funcName(task.CatchPanicFunc())
	creditWaitFunc = funcName(flow.CreditWaitFunc())
)

func funcName(f any) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() }

// stack lists a goroutine's calls, the innermost first.
type stack []runtime.Frame

func (s stack) has(function string) bool {
	return slices.ContainsFunc(s, func(f runtime.Frame) bool { return f.Function == function })
}

// isTaskGoroutine tells a task's own goroutine from those that the task has started.
func (s stack) isTaskGoroutine() bool { return s.has(taskRunFunc) }

// isParked reports whether this is a task's own goroutine, and has nothing to do.
func (s stack) isParked() bool { return s.isTaskGoroutine() && s.has(parkFunc) }

func (s stack) isBackpressured() bool { return s.has(creditWaitFunc) }

// isWaiting reports whether the goroutine is blocked, in Go's scheduler or in a system call. Go gives no reference
// to the scheduler's function, so TestStacksShowWhatEachTaskDoes watches over its name.
func (s stack) isWaiting() bool {
	return s[0].Function == "runtime.gopark" || strings.HasPrefix(s[0].Function, "syscall.")
}

// lastCall names the innermost function that is not in Go's standard library, and the function that it has called.
func (s stack) lastCall() string {
	for i, f := range s {
		first, _, nested := strings.Cut(f.Function, "/")
		if isStandard := (!nested || !strings.Contains(first, ".")) && !strings.HasPrefix(f.Function, "main."); isStandard {
			continue
		}
		name := f.Function[strings.LastIndexByte(f.Function, '/')+1:]
		if i == 0 {
			return name
		}
		return fmt.Sprintf("%s, called by %s", s[i-1].Function, name)
	}
	return s[0].Function
}

// maxStackFrames bounds a stack in a report.
const maxStackFrames = 32

// String has the form of Go's own tracebacks.
func (s stack) String() string {
	var text strings.Builder
	for _, f := range s[:min(len(s), maxStackFrames)] {
		if f.Function == catchPanicFunc {
			break // The rest is the same for every task.
		}
		fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}

var labelledStack = regexp.MustCompile(`(?m)^\d+ @((?: 0x[0-9a-f]+)+)\n# labels: .*"` + task.IDLabel + `":"(\d+)"`)

// stacksByTask returns the stacks of each task, by its id. They include the goroutines that the task has started,
// since those inherit its pprof labels.
func stacksByTask() map[int][]stack {
	var text strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // A builder does not fail.
	stacks := map[int][]stack{}
	for _, match := range labelledStack.FindAllStringSubmatch(text.String(), -1) {
		var counters []uintptr
		for word := range strings.FieldsSeq(match[1]) {
			pc, _ := strconv.ParseUint(word, 0, 64)
			counters = append(counters, uintptr(pc))
		}
		var s stack
		for frames, more := runtime.CallersFrames(counters), true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			s = append(s, frame)
		}
		id, _ := strconv.Atoi(match[2])
		stacks[id] = append(stacks[id], s)
	}
	return stacks
}
