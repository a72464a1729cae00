package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// AwaitRequest, on a DRPC server's port for topologies, spares them the polling.
// It returns true once a request for the function waits, or false after some
// seconds. It takes none, so a caller that has gone loses nothing.
var AwaitRequest = thrift.NewMethod[storm.FunctionArgs, bool](service + "awaitRequest")
