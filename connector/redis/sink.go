package redis

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/sink"
	"github.com/gale/gale/topology"
)

type writer struct {
	*connection
	write, delete command
	deleting      connector.Deleting
}

func (w *writer) Encode(in topology.Tuple) (*call, int, error) {
	deletes, err := w.deleting.Deletes(in)
	if err != nil {
		return nil, 0, err
	}
	command := w.write
	if deletes {
		command = w.delete
	}
	c, bytes, err := command.fill(in)
	if errors.Is(err, connector.ErrNull) {
		return nil, 0, fmt.Errorf("%w, and Redis has no null; give it a value, or set delete_when_null if it marks a tombstone", err)
	} else if err != nil {
		return nil, 0, err
	}
	c.deletes = deletes
	return c, bytes, nil
}

func (w *writer) Write(ctx context.Context, calls []*call, rowErrs []error) error {
	err := w.send(ctx, calls, rowErrs)
	if err == nil {
		w.keepOrder(calls, rowErrs)
	}
	return err
}

// Accumulates implements [sink.Accumulator].
func (w *writer) Accumulates() bool { return !w.write.overwrites }

var errRetryInOrder = errors.New("an earlier command for the same key has failed, so this one follows it again")

// keepOrder fails each call that has succeeded after a failed call of the same key, if the retry of the earlier call
// would undo it. Both are then sent again in order. For example, a server that is out of memory refuses a SET, and
// accepts the DEL after it.
//
// A command that adds, such as INCR, is repeated only after a delete, which removes its first effect. A script may add
// or overwrite, so it is repeated after an outage, but not after an error that another tuple may have caused.
func (w *writer) keepOrder(calls []*call, rowErrs []error) {
	// repeats has the keys with a call to retry. The value says whether all later calls of the key must be repeated
	// too.
	repeats := map[string]bool{}
	for i, c := range calls {
		repeating, waits := repeats[c.key]
		switch rowErr := rowErrs[i]; {
		case sink.IsRejected(rowErr):
		case rowErr != nil:
			repeats[c.key] = repeating || c.deletes || w.write.overwrites || w.write.isScript && isOutage(rowErr)
		case repeating || waits && c.deletes:
			repeats[c.key], rowErrs[i] = true, errRetryInOrder
		}
	}
}
