package leader

import (
	"cmp"
	"context"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/thrift/storm"
)

// errorsOf returns the errors by component, newest first. Those of whole workers come under [cluster.WorkerErrors].
func (t *Term) errorsOf(ctx context.Context, top *topology, onlyLast bool) (map[string][]storm.ErrorInfo, error) {
	ofWorker := func(e storm.ErrorInfo) bool { return cluster.IsWorkerError(e.Error) }
	all := map[string][]storm.ErrorInfo{}
	for _, run := range top.Record.Tasks {
		var errs []storm.ErrorInfo
		var err error
		if onlyLast {
			errs, err = t.State.Errors.Last(ctx, top.ID, run.Component)
		}
		if !onlyLast || slices.ContainsFunc(errs, ofWorker) {
			errs, err = t.State.Errors.Of(ctx, top.ID, run.Component)
		}
		if err != nil {
			return nil, err
		}
		all[run.Component] = nil
		for _, e := range errs {
			key := run.Component
			if ofWorker(e) {
				key = cluster.WorkerErrors
			}
			all[key] = append(all[key], e)
		}
	}
	slices.SortStableFunc(all[cluster.WorkerErrors], func(a, b storm.ErrorInfo) int { return cmp.Compare(b.ErrorTimeSecs, a.ErrorTimeSecs) })
	if onlyLast {
		for key, errs := range all {
			all[key] = errs[:min(len(errs), 1)]
		}
	}
	return all, nil
}
