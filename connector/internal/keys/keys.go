// Package keys fills the templates that stand for keys, ids and the words of commands.
package keys

import (
	"errors"
	"fmt"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// ErrNull is the error of a template with a null field.
var ErrNull = errors.New("is null")

// Fill refuses a null, since an empty text in its place would give unrelated tuples the same key.
func Fill(t connector.Template, in topology.Tuple) (string, error) {
	for i := 1; i < len(t); i += 2 {
		if in.Field(t[i]).IsNull() {
			return "", fmt.Errorf("the field %q %w", t[i], ErrNull)
		}
	}
	return t.Fill(in)
}
