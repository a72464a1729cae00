package managed

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/topology"
)

// The actions that are objects, by their field "do".
const (
	doEmit       = "emit"
	doReject     = "reject"
	doFail       = "fail"
	doCallback   = "callback"
	doReached    = "reached"
	doPartitions = "partitions"
)

var errUnfinished = errors.New("the child has not finished its tuple")

func streamOf(action fields) string { return cmp.Or(action.text("stream"), model.DefaultStream) }

func errUnknownAction(action value.Value) error {
	return fmt.Errorf("the child has sent the action %.200v, which is unknown or out of place", topology.Value(action))
}

// tuplesOf ranges over the tuples in an action that is a list. A stream of one field has a tuple for each value.
func tuplesOf(list value.Value, info *taskinfo.Info) iter.Seq[[]value.Value] {
	width := len(list.Items())
	if width > 1 && len(info.OutputFields(model.DefaultStream)) == 1 {
		width = 1
	}
	return slices.Chunk(list.Items(), max(width, 1))
}

// transientError is an exception that tells of an outage. See flow.IsTransient.
type transientError struct{ error }

func (transientError) Temporary() bool { return true }

// errorOf returns the exception that an action describes.
func errorOf(action fields) error {
	err := errors.New(cmp.Or(action.text("error"), "the child has failed the tuple"))
	if action.flag("transient") {
		return transientError{err}
	}
	return err
}
