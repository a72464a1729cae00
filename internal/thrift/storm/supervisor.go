package storm

import "github.com/gale/gale/internal/thrift"

// The methods of Nimbus that Storm's supervisors and workers call.
var (
	GetSupervisorAssignments       = nimbusMethod[NodeArgs, SupervisorAssignments]("getSupervisorAssignments", unauthorized)
	SendSupervisorWorkerHeartbeats = nimbusMethod[HeartbeatsArgs, thrift.Void]("sendSupervisorWorkerHeartbeats", unauthorized)
	// SendSupervisorWorkerHeartbeat is how a worker tells Nimbus that it lives, while its supervisor is away.
	SendSupervisorWorkerHeartbeat = nimbusMethod[HeartbeatArgs, thrift.Void]("sendSupervisorWorkerHeartbeat", unauthorized, notAlive)
	ProcessWorkerMetrics          = nimbusMethod[MetricsArgs, thrift.Void]("processWorkerMetrics")
)

// The methods of a supervisor.
var (
	SendSupervisorAssignments  = thrift.NewMethod[AssignmentsArgs, thrift.Void]("sendSupervisorAssignments", unauthorized)
	GetLocalAssignmentForStorm = thrift.NewMethod[IDArgs, Assignment]("getLocalAssignmentForStorm", notAlive, unauthorized)
	// SendLocalWorkerHeartbeat shares its name on the wire with [SendSupervisorWorkerHeartbeat].
	SendLocalWorkerHeartbeat = thrift.NewMethod[HeartbeatArgs, thrift.Void]("sendSupervisorWorkerHeartbeat", unauthorized)
)

// NodeArgs give a supervisor's id.
type NodeArgs struct {
	Node string `thrift:"1"`
}

// AssignmentsArgs are the arguments of [SendSupervisorAssignments].
type AssignmentsArgs struct {
	Assignments SupervisorAssignments `thrift:"1"`
}

// HeartbeatArgs hold one worker's heartbeat.
type HeartbeatArgs struct {
	Heartbeat SupervisorWorkerHeartbeat `thrift:"1"`
}

// HeartbeatsArgs are the arguments of [SendSupervisorWorkerHeartbeats].
type HeartbeatsArgs struct {
	Heartbeats SupervisorWorkerHeartbeats `thrift:"1"`
}

// MetricsArgs are the arguments of [ProcessWorkerMetrics].
type MetricsArgs struct {
	Metrics WorkerMetrics `thrift:"1"`
}

// SupervisorAssignments hold, by id, each topology that has a slot on one node.
type SupervisorAssignments struct {
	StormAssignment map[string]Assignment `thrift:"1,optional"`
}

// SupervisorWorkerHeartbeat says that these executors live.
type SupervisorWorkerHeartbeat struct {
	StormID   string         `thrift:"1,required"`
	Executors []ExecutorInfo `thrift:"2,required"`
	TimeSecs  thrift.Widened `thrift:"3,required"`
}

// SupervisorWorkerHeartbeats are the latest heartbeats of one node's workers.
type SupervisorWorkerHeartbeats struct {
	SupervisorID     string                      `thrift:"1,required"`
	WorkerHeartbeats []SupervisorWorkerHeartbeat `thrift:"2,required"`
}

// WorkerMetrics are what a supervisor has measured of one worker.
type WorkerMetrics struct {
	TopologyID string           `thrift:"1,required"`
	Port       int32            `thrift:"2,required"`
	Hostname   string           `thrift:"3,required"`
	MetricList WorkerMetricList `thrift:"4,required"`
}

// WorkerMetricList wraps the points of [WorkerMetrics].
type WorkerMetricList struct {
	Metrics []WorkerMetricPoint `thrift:"1"`
}

// WorkerMetricPoint is one measurement. Timestamp is in Unix milliseconds.
type WorkerMetricPoint struct {
	MetricName  string  `thrift:"1,required"`
	Timestamp   int64   `thrift:"2,required"`
	MetricValue float64 `thrift:"3,required"`
	ComponentID string  `thrift:"4,required"`
	ExecutorID  string  `thrift:"5,required"`
	StreamID    string  `thrift:"6,required"`
}
