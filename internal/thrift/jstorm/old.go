package jstorm

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods whose types differ in JStorm 0.9.6. They suit 0.9.5 too.
var (
	GetClusterInfo096        = thrift.NewMethod[thrift.Void, ClusterSummary096](GetClusterInfo.Name)
	GetTopologyInfo096       = thrift.NewMethod[storm.IDArgs, TopologyInfo096](GetTopologyInfo.Name, notAlive)
	GetTopologyInfoByName096 = thrift.NewMethod[storm.NameArgs, TopologyInfo096](GetTopologyInfoByName.Name, notAlive)
	GetSupervisorWorkers096  = thrift.NewMethod[HostArgs, SupervisorWorkers096](GetSupervisorWorkers.Name, notAlive)
	GetTopologyMetric096     = thrift.NewMethod[storm.IDArgs, TopologyMetricInfo096]("getTopologyMetric", notAlive)
	// Rebalance096 has only the wait and the number of workers.
	Rebalance096 = thrift.NewMethod[storm.RebalanceArgs, thrift.Void](Rebalance.Name, notAlive, invalid)
)

// The methods whose types differ again in JStorm 0.9.4.
var (
	GetClusterInfo094       = thrift.NewMethod[thrift.Void, ClusterSummary094](GetClusterInfo.Name)
	GetTopologyInfo094      = thrift.NewMethod[storm.IDArgs, TopologyInfo094](GetTopologyInfo.Name, notAlive)
	GetSupervisorWorkers094 = thrift.NewMethod[HostArgs, SupervisorWorkers094](GetSupervisorWorkers.Name, notAlive)
)

// ClusterSummary096 describes the cluster.
type ClusterSummary096 struct {
	Supervisors      []SupervisorSummary `thrift:"1,required"`
	NimbusUptimeSecs int32               `thrift:"2,required"`
	Topologies       []TopologySummary   `thrift:"3,required"`
	Version          string              `thrift:"4,optional"`
}

// TopologyInfo096 describes a topology's parts.
type TopologyInfo096 struct {
	ID         string             `thrift:"1,required"`
	Name       string             `thrift:"2,required"`
	UptimeSecs int32              `thrift:"3,required"`
	Workers    []WorkerSummary096 `thrift:"4,required"`
	Status     string             `thrift:"5,required"`
	Tasks      []TaskSummary096   `thrift:"6,required"`
}

// WorkerSummary096 describes a worker.
type WorkerSummary096 struct {
	Port     int32            `thrift:"1,required"`
	Topology string           `thrift:"2,required"`
	Tasks    []TaskSummary096 `thrift:"3,required"`
}

// TaskSummary096 describes a task.
type TaskSummary096 struct {
	TaskID        int32       `thrift:"1,required"`
	ComponentID   string      `thrift:"2,required"`
	Host          string      `thrift:"3,required"`
	Port          int32       `thrift:"4,required"`
	UptimeSecs    int32       `thrift:"5,required"`
	Errors        []ErrorInfo `thrift:"6,required"`
	ComponentType string      `thrift:"8,optional"`
	Status        string      `thrift:"9,optional"`
}

// SupervisorWorkers096 describes a supervisor and its workers.
type SupervisorWorkers096 struct {
	Supervisor SupervisorSummary  `thrift:"1,required"`
	Workers    []WorkerSummary096 `thrift:"2,required"`
}

// TopologyMetricInfo096 has no metrics, since no worker of 0.9 runs.
type TopologyMetricInfo096 struct {
	TopologyID string `thrift:"1,required"`
}

// ClusterSummary094 describes the cluster. The maps are by group of users, and empty.
type ClusterSummary094 struct {
	Supervisors         []SupervisorSummary094                `thrift:"1,required"`
	NimbusUptimeSecs    int32                                 `thrift:"2,required"`
	Topologies          []TopologySummary094                  `thrift:"3,required"`
	GroupToTopology     map[string]map[string]map[int32]int32 `thrift:"4,required"`
	GroupToResource     map[string]map[int32]int32            `thrift:"5,required"`
	GroupToUsedResource map[string]map[int32]int32            `thrift:"6,required"`
	IsGroupModel        bool                                  `thrift:"7,required"`
}

// SupervisorSummary094 describes a supervisor, with its slots of each resource.
type SupervisorSummary094 struct {
	Host           string `thrift:"1,required"`
	SupervisorID   string `thrift:"2,required"`
	UptimeSecs     int32  `thrift:"3,required"`
	NumWorkers     int32  `thrift:"4,required"`
	NumUsedWorkers int32  `thrift:"5,required"`
	NumCPU         int32  `thrift:"6,required"`
	NumUsedCPU     int32  `thrift:"7,required"`
	NumMem         int32  `thrift:"8,required"`
	NumUsedMem     int32  `thrift:"9,required"`
	NumDisk        int32  `thrift:"10,required"`
	NumUsedDisk    int32  `thrift:"11,required"`
}

// TopologySummary094 describes a topology.
type TopologySummary094 struct {
	ID         string `thrift:"1,required"`
	Name       string `thrift:"2,required"`
	Status     string `thrift:"3,required"`
	UptimeSecs int32  `thrift:"4,required"`
	NumTasks   int32  `thrift:"5,required"`
	NumWorkers int32  `thrift:"6,required"`
	NumCPU     int32  `thrift:"7,required"`
	NumMem     int32  `thrift:"8,required"`
	NumDisk    int32  `thrift:"9,required"`
	Group      string `thrift:"10,required"`
}

// TopologyInfo094 describes a topology's tasks.
type TopologyInfo094 struct {
	ID         string           `thrift:"1,required"`
	Name       string           `thrift:"2,required"`
	UptimeSecs int32            `thrift:"3,required"`
	Tasks      []TaskSummary094 `thrift:"4,required"`
	Status     string           `thrift:"5,required"`
}

// TaskSummary094 describes a task.
type TaskSummary094 struct {
	TaskID      int32       `thrift:"1,required"`
	ComponentID string      `thrift:"2,required"`
	Host        string      `thrift:"3,required"`
	CPU         int32       `thrift:"4,required"`
	Mem         int32       `thrift:"5,required"`
	Disk        string      `thrift:"6,required"`
	Port        int32       `thrift:"7,required"`
	UptimeSecs  int32       `thrift:"8,required"`
	Errors      []ErrorInfo `thrift:"9,required"`
}

// WorkerSummary094 describes a worker.
type WorkerSummary094 struct {
	Port     int32            `thrift:"1,required"`
	Topology string           `thrift:"2,required"`
	Tasks    []TaskSummary094 `thrift:"3,required"`
}

// SupervisorWorkers094 describes a supervisor and its workers.
type SupervisorWorkers094 struct {
	Supervisor SupervisorSummary094 `thrift:"1,required"`
	Workers    []WorkerSummary094   `thrift:"2,required"`
}
