package shellchild

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

type object = shellwire.Object

// parent writes messages to the parent process. Any goroutine may use it.
type parent struct {
	mu  sync.Mutex
	out io.Writer
}

// write drops its error: a parent that has gone also closes our input, which ends the run.
func (p *parent) write(message []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = p.out.Write(message)
}

// send is for messages without tuple values, whose encoding cannot fail.
func (p *parent) send(m object) {
	message, _ := shellwire.JSON{}.Append(nil, shellwire.ValueOf(m))
	p.write(message)
}

func (p *parent) sync() { p.send(object{"command": shellwire.Sync}) }

func (p *parent) report(text string) { p.send(object{"command": shellwire.Error, "msg": text}) }

// encodeEmit adds a tuple to the other parts of an emit.
func encodeEmit(t topology.Tuple, m object) (message []byte, err error) {
	values := flow.Tuple(t).Values()
	m["command"], m["stream"], m["tuple"], m["need_task_ids"] = shellwire.Emit, t.Stream(), shellwire.List(values...), false
	if slices.ContainsFunc(values, holdsBytes) {
		err = errors.New("JSON has no bytes: emit a string, such as Base64, in their place")
	} else {
		message, err = shellwire.JSON{}.Append(nil, shellwire.ValueOf(m))
	}
	if err != nil {
		return nil, fmt.Errorf("a tuple on the stream %q cannot leave a shell component: %w", t.Stream(), err)
	}
	return message, nil
}

func holdsBytes(v value.Value) bool {
	kind := v.Kind()
	return kind == value.KindBytes || (kind == value.KindList || kind == value.KindMap) && slices.ContainsFunc(v.Items(), holdsBytes)
}
