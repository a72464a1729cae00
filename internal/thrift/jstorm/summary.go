package jstorm

// ClusterSummary describes the cluster.
type ClusterSummary struct {
	Nimbus      NimbusSummary       `thrift:"1,required"`
	Supervisors []SupervisorSummary `thrift:"2,required"`
	Topologies  []TopologySummary   `thrift:"3,required"`
}

// NimbusSummary describes the Nimbuses, and counts the slots.
type NimbusSummary struct {
	NimbusMaster  NimbusStat   `thrift:"1,required"`
	NimbusSlaves  []NimbusStat `thrift:"2,required"`
	SupervisorNum int32        `thrift:"3,required"`
	TotalPortNum  int32        `thrift:"4,required"`
	UsedPortNum   int32        `thrift:"5,required"`
	FreePortNum   int32        `thrift:"6,required"`
	Version       string       `thrift:"7,required"`
}

// NimbusStat is one Nimbus, as host:port.
type NimbusStat struct {
	Host       string `thrift:"1,required"`
	UptimeSecs string `thrift:"2,required"`
}

// SupervisorSummary describes a supervisor. NumWorkers counts its slots.
type SupervisorSummary struct {
	Host           string `thrift:"1,required"`
	SupervisorID   string `thrift:"2,required"`
	UptimeSecs     int32  `thrift:"3,required"`
	NumWorkers     int32  `thrift:"4,required"`
	NumUsedWorkers int32  `thrift:"5,required"`
	Version        string `thrift:"6,optional"`
	BuildTs        string `thrift:"7,optional"`
	Port           int32  `thrift:"8,optional"`
}

// TopologySummary describes a topology. ErrorInfo is "Y" after a recent error. JStorm 0.9.6 requires it.
type TopologySummary struct {
	ID         string `thrift:"1,required"`
	Name       string `thrift:"2,required"`
	Status     string `thrift:"3,required"`
	UptimeSecs int32  `thrift:"4,required"`
	NumTasks   int32  `thrift:"5,required"`
	NumWorkers int32  `thrift:"6,required"`
	ErrorInfo  string `thrift:"7"`
}

// TopologyInfo describes a topology's parts.
type TopologyInfo struct {
	Topology   TopologySummary    `thrift:"1,required"`
	Components []ComponentSummary `thrift:"2,required"`
	Tasks      []TaskSummary      `thrift:"3,required"`
	Metrics    TopologyMetric     `thrift:"4,required"`
}

// ComponentSummary has the type spout or bolt.
type ComponentSummary struct {
	Name     string      `thrift:"1,required"`
	Parallel int32       `thrift:"2,required"`
	Type     string      `thrift:"3,required"`
	TaskIDs  []int32     `thrift:"4,required"`
	Errors   []ErrorInfo `thrift:"5,optional"`
}

// TaskSummary has the status Starting, ACTIVE or INACTIVE.
type TaskSummary struct {
	TaskID int32       `thrift:"1,required"`
	Uptime int32       `thrift:"2,required"`
	Status string      `thrift:"3,required"`
	Host   string      `thrift:"4,required"`
	Port   int32       `thrift:"5,required"`
	Errors []ErrorInfo `thrift:"6,optional"`
}

// ErrorInfo is one error. Clients before 2.2 skip its level and code.
type ErrorInfo struct {
	Error         string `thrift:"1,required"`
	ErrorTimeSecs int32  `thrift:"2,required"`
	ErrorLevel    string `thrift:"3,required"`
	ErrorCode     int32  `thrift:"4,required"`
}

// SupervisorWorkers describes a supervisor and its workers.
type SupervisorWorkers struct {
	Supervisor   SupervisorSummary     `thrift:"1,required"`
	Workers      []WorkerSummary       `thrift:"2,required"`
	WorkerMetric map[string]MetricInfo `thrift:"3,required"`
}

// WorkerSummary describes a worker.
type WorkerSummary struct {
	Port     int32           `thrift:"1,required"`
	Uptime   int32           `thrift:"2,required"`
	Topology string          `thrift:"3,required"`
	Tasks    []TaskComponent `thrift:"4,required"`
}

// TaskComponent is a task of a worker.
type TaskComponent struct {
	TaskID    int32  `thrift:"1,required"`
	Component string `thrift:"2,required"`
}
