package topology

import (
	"fmt"
	"time"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
)

// callback is a timer that fires, or a window that closes.
type callback struct {
	run func() error
	// describe returns the callback's name, and the record for its dead letter.
	describe func() (name string, record Value)
}

// call runs a callback, and returns its error or panic. It returns nil if the callback has failed so often that it
// has become a dead letter.
func (t *Task) call(c callback) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = flow.PanicError(recovered)
		}
		if err == nil {
			t.info().Callbacks.NoteSuccess()
			return
		}
		name, record := c.describe()
		err = t.info().HandleCallbackFailure(name, value.Value(record), err)
	}()
	return c.run()
}

func (k Key) list() Value {
	fields := make([]Value, k.Len())
	for i := range fields {
		fields[i] = k.Value(i)
	}
	return List(fields...)
}

func (w Window) describe(sum any) (name string, record Value) {
	start, end := w.Start.Format(time.RFC3339Nano), w.End.Format(time.RFC3339Nano)
	return fmt.Sprintf("the window of the key %q from %s", w.Key, start), Map(
		String("key"), w.Key.list(), String("start"), String(start), String("end"), String(end),
		String("count"), Int64(w.Count), String("value"), String(fmt.Sprintf("%+v", sum)))
}
