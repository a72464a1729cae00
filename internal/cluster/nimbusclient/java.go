package nimbusclient

import (
	"context"
	"errors"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

// IsUnknown reports whether a call has failed because the peer has no such method.
func IsUnknown(err error) bool {
	failure, ok := errors.AsType[*thrift.ApplicationError](err)
	return ok && failure.Kind == thrift.UnknownMethod
}

// IsJava reports whether a Nimbus answers, and is not gale's.
func IsJava(ctx context.Context, nimbus thrift.Caller) bool {
	_, err := gale.GetPlatforms.Call(ctx, nimbus, thrift.Void{})
	return IsUnknown(err)
}
