// Package shell is the parent's side of Storm's multilang protocol, and of its batched form: a [Spout] and a [Bolt]
// that run a child process. Start reading at bolt.go, which explains the bolt's writer and reader.
package shell

import (
	"fmt"
	"unsafe"

	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/topology"
)

// tupleOf views an emit's values as the API's, which have the same layout.
func tupleOf(emit *shellwire.Message) []topology.Value {
	return *(*[]topology.Value)(unsafe.Pointer(&emit.Tuple))
}

// explainEmit adds the tuple to the error of an emit that breaks the rules.
func explainEmit(emit *shellwire.Message, err error) error {
	return fmt.Errorf("the child has emitted %.200v: %w", topology.List(tupleOf(emit)...), err)
}
