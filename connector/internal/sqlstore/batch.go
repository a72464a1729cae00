package sqlstore

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/topology"
)

// batch is the content of one row of gale_staged. It includes its target, because the topology may be updated with
// other settings before the batch is committed.
//
// Format 1 is a MessagePack map, whose rows hold the MySQL driver's parameters. Later formats begin with their number,
// so that a release which does not know a format fails instead of losing rows.
type batch struct {
	Target Target
	Rows   []row
	// format is set by decodeBatch.
	format int
}

const batchFormat = 2

func (b batch) encode() ([]byte, error) {
	content := bytes.NewBuffer([]byte{batchFormat})
	err := msgpack.NewEncoder(content).Encode(b)
	return content.Bytes(), err
}

// decodeBatch reads a batch of any format. Its memory is bounded by the content's length, which the server limits.
func decodeBatch(content []byte) (b batch, err error) {
	const firstMap = 0x80
	// The library allocates each list at its declared length. Skipping over the data first proves that the lengths are
	// true.
	whole := func(data []byte, into any) error {
		if err := msgpack.NewDecoder(bytes.NewReader(data)).Skip(); err != nil {
			return err
		}
		return msgpack.Unmarshal(data, into)
	}
	switch {
	case len(content) == 0:
		err = errors.New("it is empty")
	case content[0] == batchFormat:
		b.format = batchFormat
		err = whole(content[1:], &b)
	case content[0] < firstMap:
		err = fmt.Errorf("it has format %d, which needs a later release of gale", content[0])
	default:
		var old firstFormat
		if err = whole(content, &old); err == nil {
			b, err = old.batch()
		}
	}
	misfits := func(r row) bool { return len(r.Values) != len(b.Target.Columns) || r.Delete && !b.Target.Deletes }
	if err == nil && (len(b.Target.Columns) == 0 || slices.ContainsFunc(b.Rows, misfits)) {
		err = errors.New("its rows do not fit its columns")
	}
	return b, err
}

type firstFormat struct {
	Table        string
	Columns, Sum []string
	Rows         [][]any
}

func (f firstFormat) batch() (batch, error) {
	b := batch{Target: Target{Table: f.Table, Columns: f.Columns, Sum: f.Sum}, format: 1}
	for _, parameters := range f.Rows {
		values := make([]topology.Value, len(parameters))
		for i, parameter := range parameters {
			switch p := parameter.(type) {
			case nil:
			case bool:
				values[i] = topology.Bool(p)
			case int8, int16, int32, int64:
				values[i] = topology.Int64(reflect.ValueOf(p).Int())
			case float64:
				values[i] = topology.Float64(p)
			case []byte:
				values[i] = topology.Bytes(p)
			case string:
				values[i] = topology.String(p)
			default:
				return b, fmt.Errorf("it has a value of the type %T", p)
			}
		}
		b.Rows = append(b.Rows, row{Values: values})
	}
	return b, nil
}
