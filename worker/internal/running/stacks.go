package running

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
)

// stack lists a goroutine's calls, from the innermost.
type stack []runtime.Frame

func (s stack) has(suffix string) bool {
	return slices.ContainsFunc(s, func(f runtime.Frame) bool { return strings.HasSuffix(f.Function, suffix) })
}

func (s stack) isTaskGoroutine() bool { return s.has("/task.(*Task).Run") }

func (s stack) isWaiting() bool {
	return s[0].Function == "runtime.gopark" || strings.HasPrefix(s[0].Function, "syscall.")
}

// lastCall names the innermost function that is not Go's own, and what that has called.
func (s stack) lastCall() string {
	for i, f := range s {
		first, _, nested := strings.Cut(f.Function, "/")
		if isGos := (!nested || !strings.Contains(first, ".")) && !strings.HasPrefix(f.Function, "main."); isGos {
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
		if strings.HasSuffix(f.Function, "/task.guard") {
			break // The rest is the same for every task.
		}
		fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
	}
	return text.String()
}

var labelledStack = regexp.MustCompile(`(?m)^\d+ @((?: 0x[0-9a-f]+)+)\n# labels: .*"task":"(\d+)"`)

// stacksByTask includes the goroutines that a task has started, since they inherit its labels.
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
