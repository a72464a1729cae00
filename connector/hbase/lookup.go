package hbase

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

// Lookup is the settings of [AddLookup].
type Lookup struct {
	Table `yaml:",inline"`
	// Columns are those to read, each as a name and a type, such as "visits bigint".
	// The types are string, binary, boolean, int, bigint, float and double. A counter is a bigint.
	Columns []string `yaml:"columns"`
	// Fields are those that the bolt emits: any of the columns, and of the input.
	Fields []string `yaml:"fields"`
}

// AddLookup adds a bolt that reads a row for each tuple, and emits one with its cells. Those that are missing are null.
func AddLookup(t *topology.Topology, id string, l Lookup) *topology.BoltSpec {
	o := sink.Options{Emits: l.Fields, Invalid: cmp.Or(l.validate(), connector.Required("columns", len(l.Columns) > 0))}
	kinds := map[string]string{}
	for _, column := range l.Columns {
		words := strings.Fields(column)
		if len(words) != 2 || !slices.Contains(allKinds, strings.ToLower(words[1])) {
			o.Invalid = fmt.Errorf("a column is a name and one of the types %q, not %q", allKinds, column)
			break
		}
		kinds[words[0]] = strings.ToLower(words[1])
	}
	return sink.Add(t, id, o, func(task *topology.Task) (sink.Store[*question], error) {
		opened, err := l.open(task)
		return &reader{opened, kinds}, err
	})
}

var allKinds = []string{"string", "binary", "boolean", "int", "bigint", "float", "double"}

type question struct {
	key   string
	cells map[string]topology.Value
}

type reader struct {
	*table
	// kinds has the type of each column.
	kinds map[string]string
}

func (r *reader) Encode(in topology.Tuple) (*question, int, error) {
	key, err := r.key(in)
	return &question{key: key}, len(key), err
}

func (r *reader) Write(ctx context.Context, questions []*question, faults []error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	calls, columns := make([]hrpc.Call, len(questions)), hrpc.Families(map[string][]string{r.Family: slices.Collect(maps.Keys(r.kinds))})
	for i, q := range questions {
		if calls[i], err = hrpc.NewGetStr(ctx, r.Name, q.key, columns); err != nil {
			return err
		}
	}
	for i, result := range r.send(ctx, calls) {
		faults[i], questions[i].cells = result.Error, map[string]topology.Value{}
		found, _ := result.Msg.(*pb.GetResponse)
		for _, cell := range found.GetResult().GetCell() {
			name := string(cell.Qualifier)
			v, fits := fromBytes(cell.Value, r.kinds[name])
			if questions[i].cells[name] = v; !fits {
				faults[i] = sink.Rejected(fmt.Errorf("the column %q has %d bytes, which are no %s", name, len(cell.Value), r.kinds[name]))
			}
		}
	}
	return nil
}

func fromBytes(b []byte, kind string) (_ topology.Value, fits bool) {
	switch {
	case kind == "string":
		return topology.String(string(b)), true
	case kind == "binary":
		return topology.Bytes(b), true
	case kind == "boolean" && len(b) == 1:
		return topology.Bool(b[0] != 0), true
	case kind == "int" && len(b) == 4:
		return topology.Int32(int32(binary.BigEndian.Uint32(b))), true
	case kind == "bigint" && len(b) == 8:
		return topology.Int64(int64(binary.BigEndian.Uint64(b))), true
	case kind == "float" && len(b) == 4:
		return topology.Float32(math.Float32frombits(binary.BigEndian.Uint32(b))), true
	case kind == "double" && len(b) == 8:
		return topology.Float64(math.Float64frombits(binary.BigEndian.Uint64(b))), true
	}
	return topology.Value{}, false
}

func (r *reader) Answer(q *question, field string) (topology.Value, bool) {
	return q.cells[field], r.kinds[field] != ""
}
