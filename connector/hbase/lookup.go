package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Lookup has the settings of [AddLookup].
type Lookup struct {
	Table `yaml:",inline"`
	// Columns lists the columns to read, each as a name and a type, such as "visits bigint". The types are string,
	// binary, boolean, int, bigint, float, double, decimal and timestamp. A counter is a bigint.
	Columns []string `yaml:"columns"`
	// Fields lists the fields that the bolt emits. Each is one of Columns, or else a field of the input.
	Fields []string `yaml:"fields"`
}

// AddLookup adds a bolt that reads a row for each tuple, and emits a tuple with its cells. A missing cell is null. If a
// field of the row key is null, all cells are null.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	o := sink.Options{Reads: connector.ParseTemplate(l.Row).Fields(), Emits: l.Fields, Invalid: cmp.Or(l.validate(), connector.Required("columns", len(l.Columns) > 0))}
	kinds := map[string]string{}
	for _, column := range l.Columns {
		words := strings.Fields(column)
		if len(words) != 2 || !slices.Contains(allKinds, strings.ToLower(words[1])) {
			o.Invalid = fmt.Errorf("a column is a name and one of the types %q, not %q", allKinds, column)
			break
		}
		kinds[words[0]] = strings.ToLower(words[1])
	}
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*lookupRow], error) {
		opened, err := l.open(task)
		return &reader{opened, kinds}, err
	})
}

type lookupRow struct {
	key   string
	cells map[string]topology.Value
}

type reader struct {
	*table
	// kinds has the type of each column.
	kinds map[string]string
}

func (r *reader) Encode(in topology.Tuple) (*lookupRow, int, error) {
	key, err := r.key(in)
	if errors.Is(err, connector.ErrNull) {
		return &lookupRow{}, 0, nil
	}
	return &lookupRow{key: key}, len(key), err
}

func (r *reader) Write(ctx context.Context, lookups []*lookupRow, rowErrs []error) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	var calls []hrpc.Call
	var indexes []int
	columns := hrpc.Families(map[string][]string{r.Family: slices.Collect(maps.Keys(r.kinds))})
	for i, q := range lookups {
		if q.key == "" {
			continue
		}
		call, err := hrpc.NewGetStr(ctx, r.Name, q.key, columns)
		if err != nil {
			return err
		}
		calls, indexes = append(calls, call), append(indexes, i)
	}
	for n, result := range r.send(ctx, calls) {
		i := indexes[n]
		rowErrs[i], lookups[i].cells = result.Error, map[string]topology.Value{}
		found, _ := result.Msg.(*pb.GetResponse)
		for _, cell := range found.GetResult().GetCell() {
			name := string(cell.Qualifier)
			v, fits := fromBytes(cell.Value, r.kinds[name])
			lookups[i].cells[name] = v
			if !fits {
				rowErrs[i] = sink.Rejected(fmt.Errorf("the column %q has %d bytes, which are no %s", name, len(cell.Value), r.kinds[name]))
			}
		}
	}
	return nil
}

func (r *reader) Result(q *lookupRow, field string) (topology.Value, bool) {
	return q.cells[field], r.kinds[field] != ""
}
