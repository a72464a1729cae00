package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

type reader struct {
	*connection
	command command
	binary  bool
}

func (r *reader) Encode(in topology.Tuple) (*call, int, error) {
	c, bytes, err := r.command.fill(in)
	if errors.Is(err, connector.ErrNull) {
		return &call{}, 0, nil
	}
	return c, bytes, err
}

func (r *reader) Write(ctx context.Context, calls []*call, rowErrs []error) error {
	err := r.send(ctx, calls, rowErrs)
	for i, c := range calls {
		rowErrs[i] = cmp.Or(rowErrs[i], classify(errorWithin(c.reply)))
	}
	return err
}

// errorWithin finds an error among the items of a reply, which would otherwise be emitted as a text.
func errorWithin(reply any) (err error) {
	switch reply := reply.(type) {
	case error:
		return reply
	case []any:
		for _, item := range reply {
			err = cmp.Or(err, errorWithin(item))
		}
	case map[any]any:
		for _, item := range reply {
			err = cmp.Or(err, errorWithin(item))
		}
	}
	return err
}

func (r *reader) Result(c *call, field string) (topology.Value, bool) {
	if field != "reply" {
		return topology.Value{}, false
	}
	return valueOf(c.reply, r.binary), true
}

func valueOf(reply any, binary bool) topology.Value {
	var items []topology.Value
	switch reply := reply.(type) {
	case nil:
		return topology.Value{}
	case int64:
		return topology.Int64(reply)
	case *big.Int:
		return topology.BigInt(reply)
	case float64:
		return topology.Float64(reply)
	case bool:
		return topology.Bool(reply)
	case []any:
		for _, item := range reply {
			items = append(items, valueOf(item, binary))
		}
		return topology.List(items...)
	case map[any]any:
		for _, key := range slices.SortedFunc(maps.Keys(reply), func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
			items = append(items, valueOf(key, false), valueOf(reply[key], binary))
		}
		return topology.Map(items...)
	}
	if binary {
		return topology.Bytes(fmt.Append(nil, reply))
	}
	return topology.String(fmt.Sprint(reply))
}
