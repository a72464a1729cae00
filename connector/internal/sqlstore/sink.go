package sqlstore

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Sink has the settings of [AddSink].
type Sink struct {
	Dialect           Dialect
	Table             string
	Columns, Sum, Key []string
	connector.Batching
	connector.Deleting
	connector.Times
	// Invalid is an error in the dialect's own settings, or nil.
	Invalid error
}

// AddSink adds a bolt that upserts and deletes rows.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	_, badTimes := s.Parser()
	o := sink.Options{Batching: s.Batching, Invalid: cmp.Or(s.Invalid, connector.Required("table", s.Table != ""), badTimes)}
	o.Reads = slices.Concat(s.Columns, s.Fields())
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[row], error) {
		target, err := s.target(task)
		if err != nil {
			return nil, err
		}
		db, err := s.Dialect.Open(task)
		if err != nil {
			return nil, err
		}
		base := store{db, s.Dialect, target, s.Deleting}
		if sink.ExactlyOnce(task) {
			return &stagingWriter{store: base, task: task, statements: s.Dialect.Staging()}, nil
		}
		return &writer{store: base}, nil
	})
}

func (s Sink) target(task *topology.Task) (Target, error) {
	t := Target{s.Table, s.Columns, s.Sum, s.Key, s.Deleting != connector.Deleting{}, s.Times}
	if inputs := sink.InputFields(task); len(t.Columns) == 0 && len(inputs) > 0 {
		t.Columns = slices.DeleteFunc(slices.Clone(inputs[0]), func(field string) bool { return field == s.DeleteWhen })
	}
	if _, _, replays := connector.ReplayPeriod(task); replays && len(t.Sum) > 0 {
		return t, errors.New("a replay would add to the sums a second time; write whole values, such as those of windows")
	}
	for _, fields := range sink.InputFields(task) {
		if slices.ContainsFunc(t.Columns, func(name string) bool { return !slices.Contains(fields, name) }) {
			return t, fmt.Errorf("one input has the fields %q, and another only %q; list those to write in columns", t.Columns, fields)
		}
	}
	return t, cmp.Or(connector.Required("columns", len(t.Columns) > 0), t.requireColumns("sum", t.Sum), t.requireColumns("key", t.Key))
}

func (t Target) requireColumns(setting string, names []string) error {
	for _, name := range names {
		if !slices.Contains(t.Columns, name) {
			return fmt.Errorf("%s names %q, which is none of the columns %q", setting, name, t.Columns)
		}
	}
	return nil
}

// store has what writer and stagingWriter share.
type store struct {
	db       *sql.DB
	dialect  Dialect
	target   Target
	deleting connector.Deleting
}

func (s *store) Encode(in topology.Tuple) (r row, bytes int, err error) {
	r.Values, bytes = fields(in, s.target.Columns)
	r.Delete, err = s.deleting.Deletes(in)
	return r, bytes, err
}

func (s *store) Close() error { return s.db.Close() }

func fields(in topology.Tuple, names []string) (values []topology.Value, bytes int) {
	values = make([]topology.Value, len(names))
	for i, name := range names {
		values[i] = in.Field(name)
		bytes += values[i].Size()
	}
	return values, bytes
}
