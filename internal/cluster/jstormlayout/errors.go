package jstormlayout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/jstormwire"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// JStorm stores an error of the user's code with these values.
const (
	errorLevel     = "fatal"
	errorCode      = 700
	errorsKept     = 3
	errorRecent    = 10 * time.Minute
	lastErrorsNode = "last_error"
)

// ReportError implements [cluster.ErrorLayout]. JStorm stores errors by task, so its copy goes under the component's first.
func (l *Layout) ReportError(ctx context.Context, id, component string, report storm.ErrorInfo) error {
	if err := l.storm.ReportError(ctx, id, component, report); err != nil {
		return err
	}
	r, err := l.records.Get(ctx, id)
	tasks := model.TaskIDs(r.Tasks)[component]
	if errors.Is(err, store.ErrNotFound) || err == nil && len(tasks) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	dir, recent := fmt.Sprintf("%s/%s/%d", errorsRoot, id, tasks[0]), int32(errorRecent.Seconds())
	err = cmp.Or(
		l.put(ctx, fmt.Sprint(dir, "/", report.ErrorTimeSecs), jstormwire.TaskError{
			Error: report.Error, Level: errorLevel, Code: errorCode, TimSecs: report.ErrorTimeSecs, DurationSecs: recent,
		}),
		l.put(ctx, errorsRoot+"/"+id+"/"+lastErrorsNode, jstormwire.LastErrors{recent: fmt.Sprint(report.ErrorTimeSecs)}))
	names, listErr := l.root.Children(ctx, dir)
	for err = cmp.Or(err, listErr); err == nil && len(names) > errorsKept; names = names[1:] {
		err = l.root.Delete(ctx, dir+"/"+names[0])
	}
	return err
}

// Errors implements [cluster.ErrorLayout]. It includes the errors that stock workers have stored in JStorm's nodes.
func (l *Layout) Errors(ctx context.Context, id, component string) ([]storm.ErrorInfo, error) {
	reports, err := l.storm.Errors(ctx, id, component)
	if err != nil {
		return reports, err
	}
	r, err := l.records.Get(ctx, id)
	if err != nil {
		return reports, err
	}
	byTask, err := l.TaskErrors(ctx, id, func(task int32) bool { return model.ComponentOf(r.Tasks, task) == component })
	for _, task := range slices.Sorted(maps.Keys(byTask)) {
		for _, e := range byTask[task] {
			if !slices.ContainsFunc(reports, func(known storm.ErrorInfo) bool { return known.Error == e.Error && known.ErrorTimeSecs == e.TimSecs }) {
				reports = append(reports, storm.ErrorInfo{Error: e.Error, ErrorTimeSecs: e.TimSecs})
			}
		}
	}
	slices.SortStableFunc(reports, func(a, b storm.ErrorInfo) int { return cmp.Compare(b.ErrorTimeSecs, a.ErrorTimeSecs) })
	return reports[:min(len(reports), cluster.ErrorsKept)], err
}

// LastError implements [cluster.ErrorLayout].
func (l *Layout) LastError(ctx context.Context, id, component string) ([]storm.ErrorInfo, error) {
	reports, err := l.Errors(ctx, id, component)
	return reports[:min(len(reports), 1)], err
}

// TaskErrors returns the errors in JStorm's nodes by task, oldest first. wanted may be nil for all tasks.
func (l *Layout) TaskErrors(ctx context.Context, id string, wanted func(task int32) bool) (map[int32][]jstormwire.TaskError, error) {
	all, root := map[int32][]jstormwire.TaskError{}, errorsRoot+"/"+id+"/"
	tasks, err := l.root.Children(ctx, errorsRoot+"/"+id)
	for ; err == nil && len(tasks) > 0; tasks = tasks[1:] {
		var task int32
		if _, notTask := fmt.Sscan(tasks[0], &task); notTask != nil || wanted != nil && !wanted(task) {
			continue
		}
		var times []string
		times, err = l.root.Children(ctx, root+tasks[0])
		for _, name := range times {
			// An error that has been deleted since, or is damaged, is skipped.
			if e := new(jstormwire.TaskError); l.get(ctx, root+tasks[0]+"/"+name, e) == nil {
				e.Error = conf.MaskedText(e.Error)
				all[task] = append(all[task], *e)
			}
		}
	}
	return all, err
}

// HasRecentError reports whether a topology has an error that JStorm would still show as recent.
func (l *Layout) HasRecentError(ctx context.Context, id string, now time.Time) bool {
	var last jstormwire.LastErrors
	if l.get(ctx, errorsRoot+"/"+id+"/"+lastErrorsNode, &last) != nil {
		return false
	}
	for duration, text := range last {
		var secs int64
		if _, err := fmt.Sscan(text, &secs); err == nil && now.Unix() < secs+int64(duration) {
			return true
		}
	}
	return false
}
