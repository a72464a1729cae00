package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// AwaitRequest is a long poll on a DRPC server's invocations port. It returns true once the function has a request, or
// false after some seconds. It does not take the request, so none is lost if the caller has gone.
var AwaitRequest = thrift.NewMethod[storm.FunctionArgs, bool](service + "awaitRequest")
