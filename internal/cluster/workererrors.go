package cluster

import "strings"

// Storm's layout has errors by component only. So one of a whole worker is stored under some
// component, and says in its text that it is not that one's.
const untraced = " (not traced to a component)"

// WorkerErrors takes the place of a component's id where such errors are listed apart.
const WorkerErrors = "__system"

// AsWorkerError marks the text of an error as that of a whole worker.
func AsWorkerError(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return first + untraced + text[len(first):]
}

// IsWorkerError reports whether a text has the mark of [AsWorkerError].
func IsWorkerError(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	return strings.HasSuffix(first, untraced)
}
