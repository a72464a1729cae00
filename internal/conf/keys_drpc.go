package conf

import "math"

// Keys of distributed RPC.
var (
	// DRPCServers are the hosts that clients call, and that spouts take requests from.
	DRPCServers = optionalKey("drpc.servers", listOf(text))
	// DRPCPort is their port for clients.
	DRPCPort = key("drpc.port", 3772, port)
	// DRPCInvocationsPort is their port for topologies.
	DRPCInvocationsPort = key("drpc.invocations.port", 3773, port)
	// DRPCHTTPPort is their port for HTTP. Below 1, there is none.
	DRPCHTTPPort = key("drpc.http.port", 3774, between(math.MinInt32, math.MaxUint16))
	// DRPCRequestTimeoutSecs is how long a request may wait for its result.
	DRPCRequestTimeoutSecs = seconds(key("drpc.request.timeout.secs", 600, atLeast(1)))
	// DRPCMaxBufferSize is the size in bytes of the largest request or result.
	DRPCMaxBufferSize = key("drpc.max_buffer_size", 1<<20, atLeast(1))
	// DRPCQueueSize, added to DRPCWorkerThreads, is how many requests for one function may wait for a spout.
	DRPCQueueSize = key("drpc.queue.size", 128, atLeast(0))
	// DRPCWorkerThreads has no other effect. On Storm, each of those threads holds one more request.
	DRPCWorkerThreads = key("drpc.worker.threads", 64, atLeast(1))
)
