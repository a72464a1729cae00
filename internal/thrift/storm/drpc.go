package storm

import "github.com/gale/gale/internal/thrift"

// Execute is the DistributedRPC service: it calls a function, and waits for the result.
var Execute = thrift.NewMethod[ExecuteArgs, string]("execute", (*DRPCExecutionException)(nil), (*AuthorizationException)(nil))

// The DistributedRPCInvocations service, which topologies call.
var (
	// FetchRequest takes a waiting request, or returns one with an empty id at once.
	FetchRequest = thrift.NewMethod[FunctionArgs, DRPCRequest]("fetchRequest", (*AuthorizationException)(nil))
	// Result answers a request.
	Result = thrift.NewMethod[ResultArgs, thrift.Void]("result", (*AuthorizationException)(nil))
	// FailRequest fails a request.
	FailRequest = thrift.NewMethod[FailRequestArgs, thrift.Void]("failRequest", (*AuthorizationException)(nil))
	// FailRequestV2 fails a request with an exception of the topology's choice.
	FailRequestV2 = thrift.NewMethod[FailRequestV2Args, thrift.Void]("failRequestV2", (*AuthorizationException)(nil))
)

// ExecuteArgs is a call of a function.
type ExecuteArgs struct {
	FunctionName string `thrift:"1"`
	FuncArgs     string `thrift:"2"`
}

// FunctionArgs names a function.
type FunctionArgs struct {
	FunctionName string `thrift:"1"`
}

// ResultArgs is the answer to a request.
type ResultArgs struct {
	ID     string `thrift:"1"`
	Result string `thrift:"2"`
}

// FailRequestArgs names a request.
type FailRequestArgs struct {
	ID string `thrift:"1"`
}

// FailRequestV2Args names a request, and says why it has failed.
type FailRequestV2Args struct {
	ID string                  `thrift:"1"`
	E  *DRPCExecutionException `thrift:"2"`
}

// DRPCRequest is a call, as a topology gets it.
type DRPCRequest struct {
	FuncArgs  string `thrift:"1,required"`
	RequestID string `thrift:"2,required"`
}

// DRPCExecutionException says why a call has no result.
type DRPCExecutionException struct {
	Msg  string             `thrift:"1,required"`
	Type *DRPCExceptionType `thrift:"2,optional"`
}

func (e *DRPCExecutionException) Error() string { return e.Msg }

// DRPCExceptionType is the kind of a [DRPCExecutionException].
type DRPCExceptionType int32

// The kinds.
const (
	DRPCInternalError DRPCExceptionType = iota
	DRPCServerShutdown
	DRPCServerTimeout
	DRPCFailedRequest
)
