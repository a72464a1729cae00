package conf

import "math"

// Keys: Distributed RPC.
var (
	// DRPCServers lists the hosts that run `gale drpc`. Clients call any one of them, and DRPC spouts take requests
	// from all.
	DRPCServers = optionalKey("drpc.servers", listOf(text))
	// DRPCPort is the Thrift port on which a DRPC server takes calls from clients.
	DRPCPort = key("drpc.port", 3772, port)
	// DRPCInvocationsPort is the Thrift port on which topologies fetch requests from a DRPC server and return results.
	DRPCInvocationsPort = key("drpc.invocations.port", 3773, port)
	// DRPCHTTPPort is the port on which a DRPC server takes calls over HTTP. A value below 1 turns HTTP off.
	DRPCHTTPPort = key("drpc.http.port", 3774, between(math.MinInt32, math.MaxUint16))
	// DRPCRequestTimeoutSecs is how long a request may wait for its result before it fails with a time-out.
	DRPCRequestTimeoutSecs = seconds(key("drpc.request.timeout.secs", 600, atLeast(1)))
	// DRPCMaxBufferSize is the size of the largest request or result, in bytes.
	DRPCMaxBufferSize = key("drpc.max_buffer_size", 1<<20, atLeast(1))
	// DRPCQueueSize limits the requests for one function that may wait for a spout to fetch them. The limit is this
	// value plus drpc.worker.threads, and further requests are refused.
	DRPCQueueSize = key("drpc.queue.size", 128, atLeast(0))
	// DRPCWorkerThreads is added to drpc.queue.size, because on Storm each of these threads holds one more request. It
	// has no other effect.
	DRPCWorkerThreads = key("drpc.worker.threads", 64, atLeast(1))
)
