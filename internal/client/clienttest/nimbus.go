// Package clienttest has a fake Nimbus for the tests of the client packages.
package clienttest

import (
	"context"

	"github.com/gale/gale/internal/thrift"
)

// Nimbus is a [thrift.Caller] that calls its handlers directly. It uses no socket, so it works under synctest's clock.
// It refuses a method without a handler as unknown, as Storm's Nimbus refuses gale's own methods.
type Nimbus map[string]func(args, result any) error

// Invoke implements [thrift.Caller].
func (n Nimbus) Invoke(_ context.Context, method thrift.Signature, args, result any) error {
	handler, known := n[method.Name]
	if !known {
		return &thrift.ApplicationError{Kind: thrift.UnknownMethod, Message: "unknown method " + method.Name}
	}
	return handler(args, result)
}

// Handle sets the handler of a method.
func Handle[A, R any](n Nimbus, method thrift.Method[A, R], handler func(A) (R, error)) {
	n[method.Name] = func(args, result any) (err error) {
		*result.(*R), err = handler(*args.(*A))
		return err
	}
}

// Answer makes a method always return the same result.
func Answer[A, R any](n Nimbus, method thrift.Method[A, R], result R) {
	Handle(n, method, func(A) (R, error) { return result, nil })
}
