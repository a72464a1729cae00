package workertest

import (
	"maps"

	"github.com/gale/gale/topology"
)

type row struct {
	stream [2]string
	values []topology.Value
}

func rowOf(in topology.Tuple) row { return row{[2]string{in.Component(), in.Stream()}, in.Values()} }

// newRecorder returns the one task that fills a Result.
func newRecorder(result *Result, exactlyOnce bool) topology.Bolt {
	r := &recorder{result: result}
	if exactlyOnce {
		return r
	}
	return topology.BoltFunc(func(in topology.Tuple, _ *topology.Collector) error {
		r.record(rowOf(in))
		return nil
	})
}

// recorder is a topology.Committer.
type recorder struct {
	result     *Result
	checkpoint int64
	open       []row
}

func (r *recorder) Execute(in topology.Tuple, _ *topology.Collector) error {
	r.open = append(r.open, rowOf(in))
	return nil
}

func (r *recorder) record(rows ...row) {
	for _, row := range rows {
		r.result.emitted[row.stream] = append(r.result.emitted[row.stream], row.values)
	}
}

func (r *recorder) Begin(checkpoint int64) error {
	r.checkpoint, r.open = checkpoint, nil
	return nil
}

func (r *recorder) Prepare() (topology.Value, error) {
	if len(r.open) == 0 {
		return topology.Value{}, nil
	}
	r.result.prepared[r.checkpoint] = r.open
	return topology.Int64(r.checkpoint), nil
}

func (r *recorder) Commit(transaction topology.Value) error {
	r.record(r.result.prepared[transaction.Int64()]...)
	delete(r.result.prepared, transaction.Int64())
	return nil
}

func (r *recorder) Abort(after, through int64) error {
	maps.DeleteFunc(r.result.prepared, func(checkpoint int64, _ []row) bool { return after < checkpoint && checkpoint <= through })
	return nil
}
