package cluster

import (
	"cmp"
	"context"
	"slices"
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

// ByComponent returns a topology's errors by component, newest first, and only the last of each if onlyLast is set.
// The errors of whole workers are listed under [WorkerErrors].
func (s *ErrorStore) ByComponent(ctx context.Context, top Topology, onlyLast bool) (map[string][]storm.ErrorInfo, error) {
	ofWorker := func(e storm.ErrorInfo) bool { return IsWorkerError(e.Error) }
	all := map[string][]storm.ErrorInfo{}
	for _, run := range top.Record.Tasks {
		var errs []storm.ErrorInfo
		var err error
		if onlyLast {
			errs, err = s.Last(ctx, top.ID, run.Component)
		}
		if !onlyLast || slices.ContainsFunc(errs, ofWorker) {
			errs, err = s.Of(ctx, top.ID, run.Component)
		}
		if err != nil {
			return nil, err
		}
		all[run.Component] = nil
		for _, e := range errs {
			key := run.Component
			if ofWorker(e) {
				key = WorkerErrors
			}
			all[key] = append(all[key], e)
		}
	}
	slices.SortStableFunc(all[WorkerErrors], func(a, b storm.ErrorInfo) int { return cmp.Compare(b.ErrorTimeSecs, a.ErrorTimeSecs) })
	if onlyLast {
		for key, errs := range all {
			all[key] = errs[:min(len(errs), 1)]
		}
	}
	return all, nil
}

// WorkerErrorPrefix starts the text of every error that a supervisor reports about a worker's process, whether or
// not it can name the component that caused it. The worker's address follows.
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
