package cluster

import (
	"context"
	"strings"

	"github.com/gale/gale/internal/thrift/storm"
)

// ErrorsKept is the number of errors that are kept for each component.
const ErrorsKept = 10

const maxErrorSize = 16 << 10

// ErrorStore stores the errors that components and workers report.
type ErrorStore struct {
	nodes  nodes
	layout ErrorLayout
}

// Report stores an error of a component, cut to 16 KiB, and drops all but the newest [ErrorsKept].
func (s *ErrorStore) Report(ctx context.Context, topologyID, component string, report storm.ErrorInfo) error {
	report.Error = strings.ToValidUTF8(report.Error[:min(len(report.Error), maxErrorSize)], "\uFFFD")
	return s.layout.ReportError(ctx, topologyID, component, report)
}

// Reachable reports whether the store answers. It tells an outage from the refusal of one report.
func (s *ErrorStore) Reachable(ctx context.Context) bool {
	_, err := s.nodes.Children(ctx, nimbusesRoot)
	return err == nil
}

// Of returns a component's errors, newest first.
func (s *ErrorStore) Of(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	return s.layout.Errors(ctx, topologyID, component)
}

// Last is like [ErrorStore.Of], but returns at most one error.
func (s *ErrorStore) Last(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	return s.layout.LastError(ctx, topologyID, component)
}

// WorkerErrorPrefix starts the text of every error that a supervisor reports about a worker's process, whether or
// not it can name the component at fault. The worker's address follows.
const WorkerErrorPrefix = "the worker on "

// untraced ends the first line of an error that belongs to a whole worker. Errors are stored only by component, so
// such an error is stored under some component of the worker, and this mark says that it is not that component's.
const untraced = " (not traced to a component)"

// WorkerErrors takes the place of a component's id where the errors of whole workers are listed apart.
const WorkerErrors = "__system"

// AsWorkerError marks the text of an error as belonging to a whole worker.
func AsWorkerError(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return first + untraced + text[len(first):]
}

// IsWorkerError reports whether a text has the mark of [AsWorkerError].
func IsWorkerError(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	return strings.HasSuffix(first, untraced)
}
